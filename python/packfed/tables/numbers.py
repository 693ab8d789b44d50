"""Numbers as people write them, and the decimal mark that settles 1,234."""

from dataclasses import dataclass

import polars as pl

from packfed.tables import limits
from packfed.tables.sheet import Sheet, quote
from packfed.tables.text import NO_TEXT, PADDING, as_text

NO_NUMBER = (
    *NO_TEXT,
    *("none", "nil", "missing", "n.a.", "(null)", ".", "?", "-", "--", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"),
)
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"

_UNIT = r"%|(?:US|[ACR])?\p{Sc}"
_GROUPED = {  # by decimal mark; Indian grouping has pairs
    ".": r"^[+-]?[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+|(?:,[0-9]{2})+,[0-9]{3})(?:\.[0-9]*)?$",
    ",": r"^[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?$",
}
_SPACED = "^[+-]?[1-9][0-9]{0,2}(?:[ '\u2019][0-9]{3})+(?:[.,][0-9]*)?$"
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Candidate:
    """A column read under both decimal marks; null where a cell is no number under that mark."""

    cells: pl.Series
    under: dict[str, pl.Series]
    words: pl.Series  # whether a cell is neither a number nor missing
    units: pl.Series | None = None  # each cell's currency or percent sign, if any cell has one

    def mostly_words(self) -> bool:
        numbers = self.under["."].is_not_null() | self.under[","].is_not_null()
        return self.words.sum() > numbers.sum()

    def only_under(self, mark: str) -> pl.Series:
        return self.under[mark].is_not_null() & self.under[_OTHER_MARK[mark]].is_null()

    def marks(self) -> set[str]:
        return {mark for mark in self.under if self.only_under(mark).any()}


def candidate(cells: pl.Series) -> Candidate:
    nowhere = pl.repeat(False, cells.len(), eager=True)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = cells.cast(pl.Float64).fill_nan(None)
        return Candidate(cells, {".": values, ",": values}, nowhere)

    text = as_text(cells).str.strip_chars(PADDING)
    under = {mark: _plain(text, mark) for mark in _OTHER_MARK}
    unread = under["."].is_null() & under[","].is_null()
    odd = (unread | text.str.contains(AMBIGUOUS)).fill_null(False) & text.is_not_null()
    if not odd.any():
        return Candidate(cells, under, nowhere)

    # Only these cells need the slow patterns, and each spelling needs them once.
    positions, spellings = odd.arg_true(), text.filter(odd).alias("spelling").to_frame()
    read = spellings.join(
        _dressed(spellings.to_series().unique()), on="spelling", how="left", maintain_order="left"
    )
    under = {mark: values.scatter(positions, read[mark]) for mark, values in under.items()}
    units = None
    if read["unit"].is_not_null().any():
        units = text.clear(text.len()).scatter(positions, read["unit"])
    return Candidate(cells, under, nowhere.scatter(positions, read["word"]), units)


def _plain(text: pl.Series, mark: str) -> pl.Series:
    if mark == ",":
        text = text.set(text.str.contains(".", literal=True).fill_null(False), None)
        text = text.str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False).fill_nan(None)


def _dressed(spellings: pl.Series) -> pl.DataFrame:
    """Read numbers with thousands marks, a currency or percent sign, or an accountant's minus."""
    text = spellings.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    missing = text.str.to_lowercase().is_in(NO_NUMBER)
    unit = text.str.extract(f"({_UNIT})")
    text = text.str.replace(rf"^([-+(]?)(?:{_UNIT}) *(.*)$|^(.*?) *(?:{_UNIT})(\)?)$", "$1$2$3$4")
    text = text.str.replace(r"^\(([0-9].*)\)$|^([0-9].*)-$", "-$1$2")
    text = text.str.replace_all("[ '\u2019]", "").zip_with(text.str.contains(_SPACED), text)
    text = text.str.to_lowercase().replace({"true": "1", "false": "0"})
    percent = (unit == "%").fill_null(False)
    under = {}
    for mark, thousands in _OTHER_MARK.items():
        ungrouped = text.str.replace_all(thousands, "", literal=True)
        bare = ungrouped.zip_with(text.str.contains(_GROUPED[mark]), text)
        under[mark] = _plain((bare + "e-2").zip_with(percent, bare), mark)
    word = ~missing & under["."].is_null() & under[","].is_null()
    return pl.DataFrame({"spelling": spellings, **under, "word": word, "unit": unit})


def settle(
    sheet: Sheet, candidates: list[Candidate], expected: str | None = None, *, scoring: bool = False
) -> tuple[list[pl.Series], str | None]:
    """Each column's values, null where missing, and the one decimal mark that the table shows.

    An ambiguous cell takes its column's mark, or else the table's. Where a mark is `expected`,
    other cells can get it refused but never change its value, so it is the same in any batch.
    """
    shown = {mark for column in candidates for mark in column.marks()}
    shown.update(sheet.decimal_mark or "")
    values = [_settle(sheet, column, shown, expected, scoring) for column in candidates]
    return values, shown.pop() if len(shown) == 1 else None


def _settle(
    sheet: Sheet, column: Candidate, shown: set[str], expected: str | None, scoring: bool
) -> pl.Series:
    cells, own = column.cells, column.marks()
    sheet.refuse(
        cells,
        column.words,
        "is not a number, in a column of numbers",
        "correct or empty the cell; a column of codes goes under categorical in the job",
    )
    if len(own) > 1:
        usual, rare = sorted(own, key=lambda mark: (-column.only_under(mark).sum(), mark))
        example = cells.filter(column.only_under(usual))[0]
        sheet.refuse(
            cells,
            column.only_under(rare),
            "has another decimal mark than the rest of its column",
            f"write it like {quote(example)}",
        )

    marks = own or shown or set(expected or "")
    mark = next(iter(marks)) if len(marks) == 1 else None
    if (ambiguous := column.under["."] != column.under[","]).any():
        # With nothing else to go by, 1.234 is a fraction in the formats that programs write.
        pointed = as_text(cells).str.contains(".", literal=True) & (sheet.separator in (",", None))
        if not marks:
            ambiguous &= ~pointed
        elif mark and mark == (expected or mark):
            # Settled, unless 1.234 would be a fraction in a batch of its own, or is a number cell.
            ambiguous &= pointed & ((scoring or sheet.workbook) and not expected and mark == ",")
        sheet.refuse(
            cells,
            ambiguous,
            "could have a decimal mark or a thousands mark",
            "write the column with no thousands marks and a fourth decimal, or store it as "
            "numbers in Parquet or Excel",
        )
    values = column.under[mark or "."]

    if column.units is not None:
        units = column.units.fill_null("").set(values.is_null(), None)
        if not (units == "%").any():
            units = units.replace("", None)  # a bare amount beside "$5" is no puzzle
        sheet.refuse(
            cells,
            units != units.drop_nulls().mode().sort().first(),
            "is in another unit than the rest of its column",
            "write the whole column as plain numbers",
        )
    sheet.refuse(
        cells,
        values.abs() > limits.MAGNITUDE,
        f"is infinite, or beyond the limit of {limits.MAGNITUDE:g}",
        "correct the cell, or empty it to mark it as missing",
    )
    return values.alias(cells.name)
