"""The tasks on one feature, which run wherever the table is kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed.errors import InputError
from packfed.models.spans import SPAN, Span
from packfed.tables import Ids, Table
from packfed.tables.encoding import Category, Number, Rows, take
from packfed.tables.numbers import candidate, settle
from packfed.tables.sheet import Sheet, Wanted, quote, unreadable
from packfed.tables.sources import read_sheet
from packfed.tables.suspects import column_warnings
from packfed.tables.text import as_levels

T = TypeVar("T")
Piece = NDArray[np.float64] | NDArray[np.int32]  # a span's numbers, or its levels' places


@dataclass(frozen=True)
class Feature:
    """How to read one column. Its `cells`, a lazy or pandas frame of it alone, are given apart."""

    source: str
    name: str
    categorical: bool = False
    marks: str = ""  # the decimal marks that the table's other columns show
    digest: str | None = None  # once it has been read

    def sheet(self, cells: Any) -> Sheet:
        try:
            frame = read_sheet(cells, Wanted()).cells
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            hint = (
                "the file must stay where it is, and a cluster's workers need it at the same path"
            )
            raise unreadable(f"cannot read {self.source}: {cause}", hint) from None
        return Sheet(self.source, [self.name], frame, decimal_mark=self.marks)

    def values(self, cells: Any) -> pl.Series:
        """As `Table.features` has them. A series has been read already."""
        if isinstance(cells, pl.Series):
            return cells
        sheet = self.sheet(cells)
        given = sheet.column(self.name)
        if self.categorical or (numbers := candidate(given)).mostly_words():
            values = as_levels(given).alias(self.name)
        else:
            [values], _ = settle(sheet, [numbers])
        if self.digest not in (None, _digest(values)):
            raise InputError(
                f"column {quote(self.name)} of {self.source} has changed since it was first read",
                "leave the table as it is until the run ends",
                public_cause="its table changed during the run",
            )
        return values


def marks_shown(feature: Feature, cells: Any) -> set[str]:
    numbers = candidate(feature.sheet(cells).column(feature.name))
    return set() if numbers.mostly_words() else numbers.marks()


def survey(feature: Feature, cells: Any, labels: Any) -> tuple[str, list[str]]:
    """Its digest, and the warnings about it."""
    values = feature.values(cells)
    return _digest(values), list(column_warnings({feature.name: values}, labels))


def of_rows(feature: Feature, cells: Any, function: Callable[[pl.Series], T], rows: Rows) -> T:
    return function(take(feature.values(cells), rows).alias(feature.name))


def pieces(feature: Feature, cells: Any, column: Number | Category, rows: Rows) -> list[Piece]:
    """These rows, span by span. A category stays one column until a span is wanted."""
    values = take(feature.values(cells), rows)
    if isinstance(column, Category):
        values = column.places(values).fill_null(-1).cast(pl.Int32)
    whole = values.to_numpy()
    return [whole[start : start + SPAN].copy() for start in range(0, len(whole), SPAN)]


def encoded(columns: Sequence[Number | Category], rows: int, *parts: Piece) -> Span:
    """One span of the encoded table, from each column's piece of it."""
    span = np.empty((sum(len(column.names) for column in columns), rows))
    places = iter(span)
    for column, piece in zip(columns, parts, strict=True):
        if isinstance(column, Category):
            found = column.indicators(piece)
        else:
            found = column.encode(pl.Series(piece, nan_to_null=True))
        for values in found:
            next(places)[:] = values
    return span


def _digest(values: pl.Series) -> str:
    no_ids = Ids(pl.Series(dtype=pl.String), pl.DataFrame())
    return Table("", no_ids, {"": values}).digest()
