"""Two small tables that stand in for a large one: a sample of its rows, and a sketch of all."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from packfed.models.arrays import Matrix, Vector
from packfed.models.design import Design, column_unit
from packfed.models.spans import Span, as_spans

_EMPTY = 1e-7  # a direction of less variance holds only the columns' rounding errors
_ROUNDS = 20


@dataclass(frozen=True)
class Small:
    """A small table, whitened anew. Its parameters are `root` times the large table's.

    Its columns are the parameters' axes after `turn`. That puts each direction in which it has no
    variance into a column of zeros, whose sum opens nothing.
    """

    design: Design
    turn: Matrix
    root: Matrix
    inverse_root: Matrix

    def scores(self, parameters: Vector) -> Vector:
        return self.design.scores(self.turn @ parameters)


def sample(design: Design, counted: NDArray[np.bool_], leverage: float) -> Small:
    """The first rows, one for each of `counted`, with this party's unusual ones set to the mean.

    No row keeps a leverage above `leverage`. The leverages of the rows on which any combination of
    the columns is not zero add up to at least 1, so every sum runs over `1 / leverage` rows or
    more. A rare level and an outlier thus drop out of the sample.
    """
    columns = design.spans.head(len(counted))[design.intercept :] / design.unit
    kept = counted.copy()
    for _ in range(_ROUNDS):
        if not kept.any():
            break
        columns -= (columns @ kept / kept.sum())[:, None]
        columns *= kept
        variances, directions = _principal(columns)
        whitened = (directions / np.sqrt(variances)).T @ columns
        unusual = 1 + np.einsum("ij,ij->j", whitened, whitened) > leverage * len(kept)
        if not unusual.any():
            return _small(design, whitened, variances, directions, design.intercept)
        kept &= ~unusual
    return _small(design, columns[:0], np.empty(0), np.empty((len(columns), 0)), design.intercept)


def sketch(design: Design, rows: int) -> Small:
    """Row `i` is the sum of rows `i`, `i + rows` and so on, where `rows` is a power of two.

    Columns that are dependent stay so, and others stay nearly as far from it as they were.
    """
    sums = np.zeros((design.size, rows))
    for cut, part in zip(design.spans.cuts, design.spans.map(partial(_fold, rows)), strict=True):
        sums[:, cut.start % rows :][:, : part.shape[1]] += part
    columns = sums[design.intercept :] * ((rows / design.rows) ** 0.5 / design.unit)
    variances, directions = _principal(columns)
    whitened = (directions / np.sqrt(variances)).T @ columns
    return _small(design, whitened, variances, directions, False)


def _fold(rows: int, span: Span) -> Matrix:
    sums = np.zeros((len(span), min(rows, span.shape[1])))
    for start in range(0, span.shape[1], rows):
        part = span[:, start : start + rows]
        sums[:, : part.shape[1]] += part
    return sums


def _principal(columns: Matrix) -> tuple[Vector, Matrix]:
    variances, directions = np.linalg.eigh(columns @ columns.T / columns.shape[1])
    return variances[variances > _EMPTY], directions[:, variances > _EMPTY]


def _small(
    design: Design, whitened: Matrix, variances: Vector, directions: Matrix, constant: bool
) -> Small:
    (count, rows), first = whitened.shape, int(design.intercept)
    unit = column_unit(rows)
    columns = np.zeros((design.size, rows), np.int32)
    columns[first : first + count] = np.rint(whitened * unit)
    turn, roots = np.zeros((design.size, design.size)), np.ones(design.size)
    turn[first : first + count, first:], roots[first : first + count] = directions.T, variances**0.5
    if constant:
        columns[0], turn[0, 0] = unit, 1.0
    root, inverse_root = turn.T * roots @ turn, turn.T / roots @ turn
    small = replace(
        design,
        spans=as_spans(columns.T),
        unit=unit,
        to_standard=design.to_standard @ inverse_root,
        from_standard=design.from_standard @ root,
    )
    return Small(small, turn, root, inverse_root)
