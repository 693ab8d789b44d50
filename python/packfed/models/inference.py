"""Standard errors, p-values and intervals for a fit with no penalty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from packfed.models.arrays import Matrix, Vector
from packfed.models.design import Design
from packfed.models.links import Link, ScaledOutcome

_FLAT = 1e-5  # of the Hessian's largest eigenvalue: smaller ones are lost in its rounding errors
_BLURRED = 0.02  # the share of a variance that may be rounding error: 1% of a standard error
_UNDETERMINED = 1e-4  # the share of a coefficient's direction that may be flat


@dataclass(frozen=True)
class Inference:
    """For each coefficient, in its original units; NaN where the data does not determine it."""

    standard_errors: Vector
    p_values: Vector
    lower: Vector  # the ends of the 95% interval
    upper: Vector


@dataclass(frozen=True)
class Dispersion:
    """For plain errors: the gradient's spread as a multiple of the Hessian."""

    multiple: float
    freedom: float | None  # degrees of freedom, where it is estimated


@dataclass(frozen=True)
class Moments:
    """A mean over the rows of a value times x x^T, and a bound on its rounding error's norm."""

    matrix: Matrix
    error: float = 0.0


@dataclass(frozen=True)
class Covariance:
    """`matrices` stacks it, its rounding error, and the projection on the flat directions."""

    matrices: Matrix
    freedom: float | None  # of Student's t; None for the normal distribution

    def block(self, part: slice) -> "Covariance":
        return Covariance(self.matrices[:, part, part], self.freedom)


def dispersion(link: Link, outcome: ScaledOutcome, loss: float, size: int) -> Dispersion:
    """From the mean loss and the number of parameters. A weight counts its row that many times."""
    if link.binary or link.counts:
        return Dispersion(1 / outcome.weight_unit, None)
    freedom = float(outcome.weights.sum()) * outcome.weight_unit - size
    if freedom <= 0:  # nothing is left to estimate it from
        return Dispersion(0.0, None)
    return Dispersion(2 * loss * len(outcome.weights) / freedom, freedom)


def covariance(hessian: Moments, spread: Moments | Dispersion, rows: int) -> Covariance:
    """`hessian` is the mean loss's. For the sandwich, `spread` is the mean squared gradient."""
    curvatures, directions = np.linalg.eigh(hessian.matrix)
    curved = curvatures > _FLAT * curvatures.max()
    inverse = directions[:, curved] / curvatures[curved] @ directions[:, curved].T
    flat = directions[:, ~curved] @ directions[:, ~curved].T
    unit_error = inverse @ inverse / rows
    if isinstance(spread, Dispersion):
        plain = spread.multiple * np.stack([inverse / rows, hessian.error * unit_error])
        return Covariance(np.stack([*plain, flat]), spread.freedom)
    sandwich = inverse @ spread.matrix @ inverse / rows
    return Covariance(np.stack([sandwich, spread.error * unit_error, flat]), None)


def infer(design: Design, parameters: Vector, own: Covariance, unit: float) -> Inference:
    """From this party's block of the covariance. `unit` is the scores'."""
    transform, freedom = design.to_standard[design.intercept :], own.freedom
    variances, rounding, flat = ((transform @ own.matrices) * transform).sum(axis=-1)
    determined = (flat < _UNDETERMINED * (transform**2).sum(axis=-1)) & (
        rounding < _BLURRED * variances
    )
    errors = np.sqrt(np.where(determined, variances, np.nan)) * unit / design.deviations
    return from_errors(design.original(parameters)[0] * unit, errors, freedom)


def from_errors(coefficients: Vector, errors: Vector, freedom: float | None) -> Inference:
    tail = -np.abs(coefficients / errors)
    p_values = 2 * (ndtr(tail) if freedom is None else stdtr(freedom, tail))
    margin = errors * (ndtri(0.975) if freedom is None else stdtrit(freedom, 0.975))
    return Inference(
        errors, p_values.astype(np.float64), coefficients - margin, coefficients + margin
    )
