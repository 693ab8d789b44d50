"""A two-valued label as 0 and 1."""

import polars as pl

from packfed.errors import InputError
from packfed.tables.sheet import Sheet, quote, quote_some
from packfed.tables.text import MISSING, as_levels, level_values

# (negative, positive), by meaning: "true" and "1.0" both mean 1.
_KNOWN = (("0.0", "1.0"), ("-1.0", "1.0"), ("no", "yes"))

NO_LABEL = ("is a missing label", "remove the rows whose outcome is not known")


def read_classes(sheet: Sheet, name: str, positive: str | None) -> tuple[pl.Series, str]:
    """1.0 for each positive row and 0.0 for the others, and the positive value as spelled."""
    cells = sheet.column(name)
    levels = as_levels(cells).alias("level")
    sheet.refuse(cells, levels == MISSING, *NO_LABEL)
    counts = levels.value_counts().sort(["count", "level"], descending=[True, False])
    counts = counts.with_columns(meaning=_meanings(counts["level"]))
    classes = dict(
        counts.unique("meaning", keep="first", maintain_order=True)["meaning", "level"].rows()
    )
    meanings = levels.replace_strict(counts["level"], counts["meaning"])
    where, values = f"{sheet.source}: the label {quote(name)}", quote_some(classes.values())

    if len(classes) > 2:
        rarest = list(classes)[-1]
        row = sheet.row_number((meanings == rarest).arg_true()[0])
        raise InputError(
            f"{where} has {len(classes):,} values ({values}), and a logistic model needs two; "
            f"the rarest, {quote(classes[rarest])}, is in row {row}",
            'recode it to two values, or for a quantity set model = "linear"',
            public_cause="its label has more than two values",
        )
    if len(classes) < 2:
        raise InputError(
            f"{where} is {values} in every row",
            "training needs rows of both outcomes",
            public_cause="its label has one value only",
        )
    if positive is None:
        chosen = next((pair[1] for pair in _KNOWN if set(pair) == classes.keys()), None)
        fault = "and the job does not say which is positive"
    else:
        chosen = _meanings(as_levels(pl.Series([positive]))).item()
        fault = f"but the job has positive = {quote(positive)}"
    if chosen is None or chosen not in classes:
        first, second = map(quote, classes.values())
        raise InputError(
            f"{where} has the values {first} and {second}, {fault}",
            f"set positive = {second} or {first} beside label: the outcome to predict",
            public_cause="its job does not say which of the label's values is positive",
        )
    return (meanings == chosen).cast(pl.Float64), classes[chosen]


def _meanings(levels: pl.Series) -> pl.Series:
    return level_values(levels).cast(pl.String).fill_null(levels.str.to_lowercase())
