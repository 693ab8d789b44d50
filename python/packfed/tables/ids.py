"""Ids: text, compared part by part after trimming."""

from dataclasses import dataclass

import polars as pl

from packfed.errors import InputError
from packfed.tables.sheet import Sheet, counted, quote
from packfed.tables.text import NO_TEXT, trimmed

_BETWEEN_PARTS = "\x1f"  # the unit separator; refused inside an id, so a key has one reading


@dataclass(frozen=True)
class Ids:
    keys: pl.Series  # String, one a row; null where any part is blank
    given: pl.DataFrame  # the id columns as they came

    @property
    def blank(self) -> int:
        return self.keys.null_count()

    def hints(self) -> list[str]:
        """Why few of these ids may match a peer's. They quote no id, but are for local eyes."""
        hints = [
            f"ids in {quote(column.name)} {hint}"
            for column in self.given
            for hint in _hints(trimmed(column).replace("", None).drop_nulls())
        ]
        if self.blank:
            hints.append(f"a blank id never matches ({counted(self.blank, 'row')})")
        if self.given.width > 1:
            hints.append("ids are compared part by part: list the columns in the peer's order")
        return hints


def read_ids(sheet: Sheet, names: list[str], *, unique: bool) -> Ids:
    if not names:  # A horizontal job needs none, and the rows' positions stand in.
        return Ids(pl.int_range(sheet.cells.height, eager=True).cast(pl.String), pl.DataFrame())
    given = pl.DataFrame([sheet.column(name) for name in names])
    parts = pl.DataFrame([_part(sheet, column).alias(str(i)) for i, column in enumerate(given)])
    keys = parts.select(key=pl.concat_str(pl.all(), separator=_BETWEEN_PARTS)).to_series()
    if unique and keys.drop_nulls().n_unique() < keys.count():
        repeats = (~keys.is_first_distinct() & keys.is_not_null()).arg_true()
        key = keys[repeats[0]]
        same = (keys == key).arg_true()
        raise InputError(
            f"{sheet.source}, row {sheet.row_number(repeats[0])}: "
            f"id {', '.join(map(quote, key.split(_BETWEEN_PARTS)))} appears "
            f"{'twice' if same.len() == 2 else f'{same.len():,} times'} "
            f"(first in row {sheet.row_number(same[0])})",
            "leave the cell empty where a row has no id"
            if key.lower() in NO_TEXT
            else "keep one row per id, or add a second id column in the job",
            public_cause="its table has a repeated id",
        )
    return Ids(keys, given)


def _part(sheet: Sheet, cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        # pandas turns whole numbers into floats once one is missing; that is safe while exact.
        exact = 2.0 ** (
            53 if cells.dtype == pl.Float64 else 24 if cells.dtype == pl.Float32 else 11
        )
        values = cells.fill_nan(None).cast(pl.Float64)
        sheet.refuse(
            cells,
            (values.abs() >= exact) | (values != values.floor()),
            "is an id held as a float, which may have changed its digits",
            "export the id column again as text (in pandas, read it with dtype=str)",
        )
        cells = values.cast(pl.Int64)
    part = trimmed(cells).replace("", None)
    sheet.refuse(
        cells,
        part.str.contains(_BETWEEN_PARTS, literal=True),
        "is an id with the control character U+001F in it",
        "remove that character",
    )
    return part


def _hints(ids: pl.Series) -> list[str]:
    if ids.is_empty():
        return []
    digits = ids.filter(ids.str.contains(r"^[0-9]+$"))
    lengths, padded = digits.str.len_bytes(), digits.str.contains(r"^0.").any()
    long = digits.filter(lengths > 15)
    as_float = long.cast(pl.Float64).cast(pl.Int128, strict=False).cast(pl.String)
    through_float = (as_float == long).fill_null(False) & (long.str.len_bytes() > 16)
    upper, lower = (ids.str.contains(letter).any() for letter in (r"\p{Lu}", r"\p{Ll}"))
    found = {
        'end in ".0": they were saved as floats, and 123.0 is not 123': ids.str.contains(
            r"^-?[0-9]+[.,]0+$"
        ).any(),
        "are in scientific notation: their digits were lost on export": ids.str.contains(
            r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$"
        ).any(),
        "are long numbers that seem rounded: export them as text": not long.is_empty()
        and (through_float | long.str.contains(r"^.{15}0+$")).all(),
        "have leading zeros, which the peer's export may have lost: 007 is not 7": padded,
        "are numbers with no leading zeros, which an export may have lost: 7 is not 007": (
            digits.len() == ids.len() and not padded
        ),
        "have thousands marks": ids.str.contains(r"^[0-9]{1,3}(?:[,. ][0-9]{3})+$").any(),
        "are wrapped in quotes or a formula": ids.str.contains("^(?:=?\"|')").any(),
        f"are in {'mixed' if upper and lower else 'upper' if upper else 'lower'} case, "
        "and case counts": upper or lower,
        "hold spaces or punctuation, which count": ids.str.contains(r"\w[ ()/-]+\w").any(),
        "have garbled letters: check the file's encoding": ids.str.contains(
            "\ufffd|\xc3[\x80-\xbf]"
        ).any(),
    }
    return [hint for hint, applies in found.items() if applies]
