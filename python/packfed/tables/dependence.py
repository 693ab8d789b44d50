"""Encoded columns that repeat one another, exactly or nearly."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed.tables.encoding import Encoding, Number
from packfed.tables.table import Table

# A column is determined once others leave this share of its variance. Rounding in the Gram matrix
# is near 1e-15, and a total of columns saved with six digits leaves about 1e-12.
_UNEXPLAINED = 1e-10
_MOST_PAIRS = 10


def determined(encoding: Encoding, table: Table, rows: NDArray[np.intp]) -> list[str]:
    """The columns that earlier ones and a constant determine."""
    if not (names := encoding.names):
        return []
    # Numbers are centred before they are squared; indicators, which are small, after.
    shift = np.array(
        [c.mean if isinstance(c, Number) and n == c.name else 0.0
         for c in encoding.columns for n in c.names]
    )  # fmt: skip
    gram, sums = table.moments(encoding, rows, shift)
    gram -= np.outer(sums, sums) / rows.size
    return [names[j] for j in determined_by_earlier(gram)]


def determined_by_earlier(gram: NDArray[np.float64]) -> list[int]:
    """By Cholesky's factorisation in order, which passes over a column with no pivot left."""
    factor, redundant = np.zeros_like(gram), []
    for j in range(len(gram)):
        left = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        if left[0] > _UNEXPLAINED * gram[j, j]:
            factor[j:, j] = left / np.sqrt(left[0])
        else:
            redundant.append(j)
    return redundant


def near_copies(
    encoding: Encoding, table: Table, rows: NDArray[np.intp], min_cell: int
) -> list[tuple[str, str, int]]:
    """Pairs of 0/1 columns that are equal, or opposite, in all but 1 to min_cell - 1 rows."""
    columns, is_flag = [], table.of_features(_is_flag)
    for column in encoding.columns:
        if isinstance(column, Number) and not is_flag[column.name]:
            column = column.without({column.name})
        if column.names:
            columns.append(column)
    flags = Encoding(columns=tuple(columns))
    if len(columns) < 2:
        return []
    both, _ = table.moments(flags, rows, np.zeros(len(flags.names)))
    differ = np.add.outer(np.diag(both), np.diag(both)) - 2 * both
    differ = np.triu(np.minimum(differ, rows.size - differ))
    pairs = np.argwhere((differ > 0) & (differ < min_cell))[:_MOST_PAIRS]
    return [(flags.names[i], flags.names[j], int(differ[i, j])) for i, j in pairs]


def _is_flag(cells: pl.Series) -> bool:
    if cells.dtype == pl.String or cells.has_nulls():
        return False
    return all(part.is_in([0.0, 1.0]).all() for part in (cells[:99], cells))
