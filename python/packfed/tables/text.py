"""Cells as text, spelled the same whichever format held them."""

import polars as pl

# Spaces of every width, and what exports leave unseen around a value.
PADDING = (
    " \t\r\n\v\f\0\x85\xa0\u1680\u2028\u2029\u202f\u205f\u2060\u3000\ufeff\u200e\u200f"
    + "".join(map(chr, range(0x2000, 0x200C)))
)
MISSING = "(missing)"
OTHER = "(other)"

# In lower case. "none", "-" and "?" are not here: in a text column they are often real answers.
NO_TEXT = ("", "na", "n/a", "nan", "nat", "null", "<na>", "\\n", "#n/a", MISSING)

_FRACTION_OF_ZEROS = r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0+)?$"


def as_text(cells: pl.Series) -> pl.Series:
    """Text stays as it is; a whole float loses its ".0", and a time of midnight goes."""
    if cells.dtype.is_float():
        return (cells.fill_nan(None) + 0.0).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if cells.dtype == pl.Datetime:
        return plain_times(cells.cast(pl.String))
    return cells.cast(pl.String)


def plain_times(text: pl.Series) -> pl.Series:
    text = text.str.replace(_FRACTION_OF_ZEROS, "$1 $2")
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")


def trimmed(cells: pl.Series) -> pl.Series:
    """Without padding, and with accents composed, as macOS does not store them."""
    text = as_text(cells).str.strip_chars(PADDING)
    ascii_only = (text.str.len_bytes() == text.str.len_chars()).all()
    return text if ascii_only else text.str.normalize("NFC")


def as_levels(cells: pl.Series) -> pl.Series:
    """Each cell's category level, which depends on that cell alone."""
    text = as_text(cells).fill_null("")
    spellings = text.unique()
    levels = trimmed(spellings).str.replace_all(r"\s+", " ")
    levels = plain_times(levels).str.replace(r"^(-?[0-9]+)[.,]0$", "$1")
    lower = levels.str.to_lowercase()
    levels = lower.zip_with(lower.is_in(["true", "false"]), levels)
    levels = levels.set(lower.is_in(NO_TEXT), MISSING)
    return text if levels.equals(spellings) else text.replace_strict(spellings, levels)


def level_values(levels: pl.Series) -> pl.Series:
    """The number that each level spells, or null: "01", "1.00" and "true" are all 1."""
    plain = levels.replace({"true": "1", "false": "0"}).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False) + 0.0
    return values.set(~(values.abs() < 2.0**53).fill_null(False), None)  # beyond, codes collide
