"""One party's columns as the fit uses them: standardised, whitened and rounded to integers."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from packfed.errors import InputError
from packfed.models.arrays import Matrix, Vector
from packfed.models.links import Link
from packfed.models.spans import Span, Spans, as_spans, strips

_DEPENDENT = 1e-11  # a direction whose variance is below this share of the largest holds no data


@dataclass(frozen=True)
class Design:
    """The fit's parameters weigh columns that are uncorrelated, so that it needs few passes.

    With an intercept, its parameter and its column of ones come first.
    """

    spans: Spans  # of 32-bit integers, in `unit`s
    unit: int  # a column's root mean square is at most about this, which depends on the rows alone
    to_standard: Matrix  # parameters to the coefficients of standardised columns
    from_standard: Matrix
    means: Vector
    deviations: Vector
    penalty: float  # of the mean loss: l2 over the rows
    intercept: bool

    @cached_property
    def columns(self) -> NDArray[np.int32]:
        """Parameters by rows, all in memory."""
        return self.spans.head(self.rows)

    @property
    def size(self) -> int:
        return self.spans.shape[1]

    @property
    def rows(self) -> int:
        return len(self.spans)

    @property
    def norm_bound(self) -> int:
        """On a column's 2-norm; 1% covers rounding and the whitening's own error."""
        return math.ceil(1.01 * self.unit * math.sqrt(self.rows))

    def scores(self, parameters: Vector) -> Vector:
        """Read-only. The latest are kept, since a pass asks for the same ones several times."""
        if (key := parameters.tobytes()) not in self._latest:
            self._latest.clear()
            scores = np.concatenate(list(self.spans.map(partial(_scores, parameters / self.unit))))
            scores.flags.writeable = False
            self._latest[key] = scores
        return self._latest[key]

    @cached_property
    def _latest(self) -> dict[bytes, Vector]:
        return {}

    def means_with(self, values: Vector) -> Vector:
        """The mean over the rows of each column times `values`."""
        sums: Vector = np.sum(list(self.spans.map(_sums, values)), axis=0)
        return sums / (self.unit * self.rows)

    def rough_moments(self, weights: Vector) -> Matrix:
        """The mean of weight * x x^T over the rows x, to single precision."""
        scale = float(weights.max()) or 1.0
        total = sum(self.spans.map(_rough_moments, np.sqrt(weights / scale).astype(np.float32)))
        moments: Matrix = np.asarray(total) * (scale / (self.unit**2 * self.rows))
        return moments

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


class _Moments(NamedTuple):
    """Of one span. Sums are in units of each column's range, so that none overflows."""

    rows: int
    low: Vector
    high: Vector
    means: Vector
    products: Matrix  # about the means


def whiten(table: Matrix | Spans, link: Link, l2: float, *, intercept: bool) -> Design:
    """`table` is rows by columns. It is read twice, span by span, and never copied whole."""
    spans = as_spans(table)
    rows, width = spans.shape
    parts = spans.map(_moments)
    total = next(parts)
    for part in parts:
        total = _pooled(total, part)
    varies = total.high > total.low
    covariance = total.products / rows
    spread = np.where(varies, np.sqrt(covariance.diagonal()), 1.0)
    deviations = spread * _half_range(total.low, total.high)

    variances, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
    kept = variances > _DEPENDENT * variances.max(initial=0)
    # The ridge stands for the penalty's share of the Hessian, at half the largest curvature.
    roots = np.sqrt(variances[kept] + 2 * l2 / (rows * link.largest_curvature))
    directions = directions[:, kept] * varies[:, None]
    # The symmetric root is unique, unlike the eigenvectors: a resumed run finds the same one.
    to_standard, from_standard = np.eye(width + intercept), np.eye(width + intercept)
    own = slice(int(intercept), None)
    to_standard[own, own] = directions / roots @ directions.T
    from_standard[own, own] = directions * roots @ directions.T

    unit = column_unit(rows)
    transform = unit * to_standard[own, own]
    whitened = partial(_whitened, transform, total.means, deviations, unit * intercept)
    columns = spans.derive(whitened, width + intercept)
    return Design(
        columns, unit, to_standard, from_standard, total.means, deviations, l2 / rows, intercept
    )


def deviations_of(table: Matrix | Spans) -> Vector:
    """Each column's population deviation. Its squares must not overflow."""
    spans = as_spans(table)
    counts = np.array([cut.stop - cut.start for cut in spans.cuts]) / len(spans)
    means, variances = np.array(list(spans.map(_means_and_variances))).swapaxes(0, 1)
    deviations: Vector = np.sqrt(counts @ (variances + (means - counts @ means) ** 2))
    return deviations


def _means_and_variances(span: Span) -> Matrix:
    return np.array([(column.mean(), column.var()) for column in span]).reshape(-1, 2).T


def column_unit(rows: int) -> int:
    """A sum over the rows has 70 bits, which a column shares with the residual's two factors."""
    return 1 << max(16, (70 - rows.bit_length()) // 3)


def _half_range(low: Vector, high: Vector) -> Vector:
    return np.where(high > low, high / 2 - low / 2, 1.0)


def _moments(span: Span) -> _Moments:
    if span.dtype != np.float64 or span.strides[1] != span.itemsize:
        span = np.ascontiguousarray(span, np.float64)
    (width, rows), low, high = span.shape, span.min(axis=1), span.max(axis=1)
    if not np.isfinite([low, high]).all():
        raise InputError("a training column holds a value that is not a finite number")
    means = (span @ np.full(rows, 1 / rows)).clip(low, high)
    half, products = _half_range(low, high), np.zeros((width, width))
    for strip in strips(span):
        centred = span[:, strip] - means[:, None]
        centred /= half[:, None]
        products += centred @ centred.T
    return _Moments(rows, low, high, means, products)


def _pooled(first: _Moments, second: _Moments) -> _Moments:
    """Chan's formula, with each part's sums brought to the common range."""
    rows = first.rows + second.rows
    low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
    half, apart = _half_range(low, high), second.means - first.means
    products = np.outer(apart / half, apart / half) * (first.rows * second.rows / rows)
    for part in first, second:
        share = (part.high / 2 - part.low / 2) / half
        products += part.products * np.outer(share, share)
    return _Moments(rows, low, high, first.means + apart * (second.rows / rows), products)


def _whitened(
    transform: Matrix, means: Vector, deviations: Vector, constant: int, span: Span
) -> Span:
    first = int(constant > 0)
    columns = np.empty((first + len(span), span.shape[1]), np.int32)
    columns[:first] = constant
    for strip in strips(span):
        values = np.subtract(span[:, strip], means[:, None], order="C")
        values /= deviations[:, None]
        values = transform @ values
        columns[first:, strip] = np.rint(values, out=values)
    return columns


def _scores(parameters: Vector, span: Span) -> Vector:
    return np.concatenate([parameters @ span[:, strip] for strip in strips(span)])


def _sums(span: Span, values: Vector) -> Vector:
    sums: Vector = np.sum([span[:, strip] @ values[strip] for strip in strips(span)], axis=0)
    return sums


def _rough_moments(span: Span, roots: NDArray[np.float32]) -> Matrix:
    total = np.zeros((len(span), len(span)))
    for strip in strips(span):
        scaled = span[:, strip].astype(np.float32)
        scaled *= roots[strip]
        total += scaled @ scaled.T
    return total
