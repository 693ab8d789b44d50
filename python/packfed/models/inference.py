"""Standard errors, p-values and intervals for a fit with no penalty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from packfed.models.arrays import Matrix, Vector
from packfed.models.design import Design

_FLAT = 1e-5  # of the Hessian's largest eigenvalue: smaller ones are lost in its rounding errors
_UNDETERMINED = 1e-4  # the share of a coefficient's direction that may be flat


@dataclass(frozen=True)
class Inference:
    """For each coefficient, in its original units; NaN where the data does not determine it."""

    standard_errors: Vector
    p_values: Vector
    lower: Vector  # the ends of the 95% interval
    upper: Vector


def covariance(hessian: Matrix, spread: Matrix | float, rows: int) -> Matrix:
    """The parameters' covariance, stacked on the projection onto the directions that have none.

    `hessian` is the mean loss's. `spread` is the rows' mean squared gradient, for the sandwich
    estimate; or the number that this is taken to be a multiple of the Hessian by.
    """
    curvatures, directions = np.linalg.eigh(hessian)
    curved = curvatures > _FLAT * curvatures.max()
    inverse = directions[:, curved] / curvatures[curved] @ directions[:, curved].T
    estimate = inverse @ spread @ inverse if isinstance(spread, np.ndarray) else spread * inverse
    return np.stack([estimate / rows, directions[:, ~curved] @ directions[:, ~curved].T])


def infer(
    design: Design, parameters: Vector, block: Matrix, unit: float, freedom: int | None
) -> Inference:
    """From this party's block of `covariance`. With `freedom`, by Student's t; else normal."""
    transform = design.to_standard[design.intercept :]
    variances, flat = ((transform @ block) * transform).sum(axis=-1)
    determined = (flat < _UNDETERMINED * (transform**2).sum(axis=-1)) & (variances > 0)
    errors = np.sqrt(np.where(determined, variances, np.nan)) * unit / design.deviations
    coefficients = design.original(parameters)[0] * unit
    tail = -np.abs(coefficients / errors)
    p_values = 2 * (ndtr(tail) if freedom is None else stdtr(freedom, tail))
    margin = errors * (ndtri(0.975) if freedom is None else stdtrit(freedom, 0.975))
    return Inference(errors, p_values, coefficients - margin, coefficients + margin)
