"""Numbers with all the digits that they were written with, for a protocol that does not round."""

import polars as pl

from packfed._core.ridge import MOST_DIGITS
from packfed.tables.sheet import Sheet

# A double keeps any number of this many digits, and its shortest spelling gives them back.
_KEPT_DIGITS = 15


def as_written(sheet: Sheet, values: pl.Series) -> pl.Series:
    """A column's numbers as plain decimal text. A typed float has its shortest spelling.

    `values` are the doubles that `numbers.settle` read. Whatever marks and units a longer cell has,
    its digits are the number's, and its double tells the sign and where the point belongs.
    """
    cells = sheet.column(values.name)
    sheet.refuse(
        cells,
        values.is_null(),
        "is a missing number",
        "fill it or remove the row: an owner that uploads alone cannot know the mean. "
        'Or set protocol = "fedavg"',
    )
    written = cells.cast(pl.String)
    plain = written if cells.dtype.is_numeric() else values.cast(pl.String)
    long = (written.str.len_bytes() > _KEPT_DIGITS) | written.str.contains("[0-9.,][eE]")
    if not long.any():
        return plain

    mantissa = pl.col("text").str.normalize("NFKC").str.replace("[eE][^0-9]?[0-9]+", "")
    digits, value = pl.col("digits"), pl.col("value")
    leading = ("0." + digits.str.head(20)).cast(pl.Float64)
    # A cell whose double is zero, though it has digits, lies beyond 1e-323.
    point = (value.abs() / leading).log10().round().clip(-400).fill_nan(0).cast(pl.Int64)
    sign = pl.when(value < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    found = (
        pl.DataFrame({"text": written.filter(long), "value": values.filter(long)})
        .with_columns(digits=mantissa.str.replace_all("[^0-9]", "").str.strip_chars("0"))
        .with_columns(point=pl.when(digits == "").then(0).otherwise(point))
        .select(
            text=pl.format("{}0.{}e{}", sign, digits, "point"),
            decimals=digits.str.len_bytes() - pl.col("point"),
        )
    )
    too_fine = long.clone().scatter(long.arg_true(), found["decimals"] > MOST_DIGITS)
    hint = "round the column, or write a number that small as 0"
    sheet.refuse(cells, too_fine, f"has more than {MOST_DIGITS} decimals", hint)
    return plain.clone().scatter(long.arg_true(), found["text"])
