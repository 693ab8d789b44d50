"""Cells under a header, whatever they were read from, and the errors that point into them."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

import polars as pl

from packfed.errors import InputError
from packfed.tables import limits
from packfed.tables.text import PADDING


def quote(value: object) -> str:
    """A cell or a name as a message shows it: on one line, short, with no control character."""
    text = str(value)
    shown = json.dumps(text if len(text) <= 60 else text[:57] + "...", ensure_ascii=False)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)


def quote_some(values: Iterable[object], most: int = 5) -> str:
    listed = list(values)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(quote, listed[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unreadable(message: str, hint: str | None = None) -> InputError:
    return InputError(message, hint, public_cause="its table cannot be read")


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).strip(PADDING).split())


def loose_name(name: str) -> str:
    """What is left of a name when case, spaces and underscores are ignored."""
    return re.sub(r"[ _]", "", tidy_name(name)).casefold()


class Wanted:
    """The columns that a reader is after: they show which row is the header."""

    def __init__(
        self, names: Iterable[str] = (), as_text: Iterable[str] = (), *, exact: bool = False
    ) -> None:
        self.exact = exact  # whether a text file's numbers must keep their digits
        self._as_text = set(map(loose_name, as_text))
        self._names = set(map(loose_name, names)) | self._as_text

    def as_text(self, name: str) -> bool:
        return loose_name(name) in self._as_text

    def header_in(self, rows: Sequence[Sequence[str]]) -> tuple[tuple[int, ...], int]:
        """The likeliest header among a table's first rows: (how well it fits, its position)."""
        filled = [sum(bool(cell.strip(PADDING)) for cell in row) for row in rows]
        usual = Counter(len(row) for row, n in zip(rows, filled, strict=True) if n > 1)
        fits = [
            (len(self._names.intersection(map(loose_name, row))), usual[len(row)], n > 1, n > 0)
            for row, n in zip(rows[: limits.TITLE_ROWS + 1], filled, strict=False)
        ]
        best = max(fits, default=(0, 0, False, False))
        return best, fits.index(best) if fits else 0


@dataclass
class Sheet:
    source: str  # the file, as messages name it
    header: list[str]  # "" where a column has no name
    cells: pl.DataFrame  # by position; text, or the types that the source gave
    first_row: int = 1  # as a spreadsheet numbers it
    separator: str | None = None  # of a text file
    decimal_mark: str | None = None  # shown by columns that were parsed on reading
    notes: list[str] = field(default_factory=list)
    workbook: bool = False  # where numbers among text come with a point, whatever the text has
    _kept: pl.Series | None = None  # the rows' positions before blank ones were dropped

    def __post_init__(self) -> None:
        self.header = [tidy_name(name) for name in self.header]
        # Rows are gathered several times faster from one chunk. A column at a time, to save memory.
        for position in range(self.cells.width):
            self.cells.replace_column(position, self.cells.to_series(position).rechunk())

    def drop_blank_rows(self) -> None:
        maybe = pl.int_range(self.cells.height, eager=True)
        for column in self.cells.iter_columns():
            cells = column.gather(maybe)
            if cells.dtype == pl.String:
                cells = cells.str.strip_chars(PADDING).replace("", None)
            maybe = maybe.filter(cells.is_null())
            if maybe.is_empty():
                return
        keep = pl.repeat(True, self.cells.height, eager=True).scatter(maybe, False)
        self.cells, self._kept = self.cells.filter(keep), keep.arg_true()

    def row_number(self, position: int) -> int:
        return self.first_row + (position if self._kept is None else int(self._kept[position]))

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            positions.setdefault(name, []).append(position)
        return positions

    def find(self, names: Sequence[str], named_by: str, *, public: bool) -> dict[str, str]:
        """The header's spelling of each name. Only `public` names may be told to a peer."""
        exact = {tidy_name(name) for name in names} & self._positions.keys()
        spare: dict[str, list[str]] = {}
        for other in self._positions:
            if other and other not in exact:
                spare.setdefault(loose_name(other), []).append(other)
        found = {}
        for name in dict.fromkeys(names):
            if tidy_name(name) in exact:
                found[name] = tidy_name(name)
            elif len(alike := spare.pop(loose_name(name), [])) == 1:
                found[name] = alike[0]
        if absent := [name for name in dict.fromkeys(names) if name not in found]:
            unclaimed = [other for other in self.header if other not in found.values()]
            near = get_close_matches(absent[0], unclaimed, n=1)
            lack = f"has no column {quote_some(absent)}, which {named_by}"
            raise InputError(
                f"{self.source} {lack}",
                f"did you mean {quote(near[0])}?"
                if near
                else f"its columns are {quote_some(self.header, 12) or 'none'}",
                public_cause=f"its table {lack if public else f'lacks a column that {named_by}'}",
            )
        return found

    def column(self, name: str) -> pl.Series:
        if len(positions := self._positions[name]) > 1:
            raise InputError(
                f"{self.source}: columns {positions[0] + 1} and {positions[1] + 1} "
                f"are both named {quote(name)}",
                "rename or remove one",
                public_cause="two of its columns have one name",
            )
        cells = self.cells.to_series(positions[0]).alias(name)
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise InputError(
                f"{self.source}: column {quote(name)} holds {cells.dtype.base_type()} values",
                "make it numbers or text, or list it under exclude in the job",
                public_cause="one of its columns holds neither numbers nor text",
            )
        if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
            cells = cells.cast(pl.String)
        if cells.dtype == pl.String and (cells.str.len_bytes() > limits.CELL_LENGTH).any():
            self.refuse(
                cells,
                cells.str.len_chars() > limits.CELL_LENGTH,
                f"is over the limit of {limits.CELL_LENGTH:,} characters",
                "look for a quote that is never closed, or exclude the column",
            )
        return cells

    def refuse(self, cells: pl.Series, faulty: pl.Series, fault: str, hint: str) -> None:
        """Raise for the first faulty cell, if there is one. Peers are told `fault`."""
        if not (positions := faulty.arg_true()).is_empty():
            value, count = cells[positions[0]], positions.len()
            raise InputError(
                f"{self.source}, row {self.row_number(positions[0])}, column {quote(cells.name)}: "
                f"{'the cell' if value is None else quote(value)} {fault}"
                + (f" (the first of {count:,})" if count > 1 else ""),
                hint,
                public_cause=f"a cell of its table {fault}",
            )
