"""One party's columns as the fit uses them: standardised, whitened and rounded to integers."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from packfed.errors import InputError
from packfed.models.arrays import Matrix, Vector
from packfed.models.links import Link

_CELLS_AT_ONCE = 1 << 18
_DEPENDENT = 1e-11  # a direction whose variance is below this share of the largest holds no data


@dataclass(frozen=True)
class Design:
    """The fit's parameters weigh `columns`, which are uncorrelated, so that it needs few passes.

    With an intercept, its parameter and its column of ones come first.
    """

    columns: NDArray[np.int32]  # parameters by rows, in `unit`s
    unit: int  # a column's root mean square is at most about this, which depends on the rows alone
    to_standard: Matrix  # parameters to the coefficients of standardised columns
    from_standard: Matrix
    means: Vector
    deviations: Vector
    penalty: float  # of the mean loss: l2 over the rows
    intercept: bool

    @property
    def size(self) -> int:
        return int(self.columns.shape[0])

    @property
    def rows(self) -> int:
        return int(self.columns.shape[1])

    @property
    def norm_bound(self) -> int:
        """On a column's 2-norm; 1% covers rounding and the whitening's own error."""
        return math.ceil(1.01 * self.unit * math.sqrt(self.rows))

    def scores(self, parameters: Vector) -> Vector:
        parts = [parameters @ self.columns[:, part] for part in _parts(self.rows, self.size)]
        return np.concatenate(parts) / self.unit

    def means_with(self, values: Vector) -> Vector:
        """The mean over the rows of each column times `values`."""
        parts = [self.columns[:, part] @ values[part] for part in _parts(self.rows, self.size)]
        means: Vector = np.sum(parts, axis=0) / (self.unit * self.rows)
        return means

    def standardised(self, parameters: Vector) -> Vector:
        """The coefficients that the penalty weighs: all but the intercept."""
        return self.to_standard[self.intercept :] @ parameters

    def penalty_gradient(self, parameters: Vector) -> Vector:
        return self.penalty * self.standardised(parameters) @ self.to_standard[self.intercept :]

    def original(self, parameters: Vector) -> tuple[Vector, float]:
        """The coefficients and the intercept for the columns as they were given."""
        coefficients = self.standardised(parameters) / self.deviations
        constant = parameters[0] if self.intercept else 0.0
        return coefficients, float(constant - coefficients @ self.means)


def whiten(table: Matrix, link: Link, l2: float, *, intercept: bool) -> Design:
    """`table` is rows by columns. It is read in parts and never copied whole."""
    rows, width = table.shape
    parts = _parts(rows, width)
    low, high = table.min(axis=0).astype(float), table.max(axis=0).astype(float)
    if not np.isfinite([low, high]).all():
        raise InputError("a training column holds a value that is not a finite number")
    # Sums are taken over columns mapped into [-1, 1], so that no unit of measure overflows them.
    middle, half = low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, 1.0)
    shift = np.sum([((table[part] - middle) / half).sum(axis=0) for part in parts], axis=0) / rows
    means = middle + shift * half
    covariance = np.zeros((width, width))
    for part in parts:
        centred = (table[part] - means) / half
        covariance += centred.T @ centred / rows
    spread = np.where(high > low, np.sqrt(covariance.diagonal()), 1.0)
    deviations = spread * half

    variances, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
    kept = variances > _DEPENDENT * variances.max(initial=0)
    # The ridge stands for the penalty's share of the Hessian, at half the largest curvature.
    roots = np.sqrt(variances[kept] + 2 * l2 / (rows * link.largest_curvature))
    directions = directions[:, kept] * (high > low)[:, None]
    # The symmetric root is unique, unlike the eigenvectors: a resumed run finds the same one.
    to_standard, from_standard = np.eye(width + intercept), np.eye(width + intercept)
    own = slice(int(intercept), None)
    to_standard[own, own] = directions / roots @ directions.T
    from_standard[own, own] = directions * roots @ directions.T

    # A sum over the rows has 70 bits, which a column shares evenly with the residual's two factors.
    unit = 1 << max(16, (70 - rows.bit_length()) // 3)
    columns = np.full((width + intercept, rows), unit, np.int32)
    transform = unit * to_standard[own, own]
    for part in parts:
        columns[own, part] = np.rint(transform @ ((table[part] - means) / deviations).T)
    return Design(
        columns, unit, to_standard, from_standard, means, deviations, l2 / rows, intercept
    )


def _parts(rows: int, width: int) -> list[slice]:
    step = max(256, _CELLS_AT_ONCE // max(width, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]
