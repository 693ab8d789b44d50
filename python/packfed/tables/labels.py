"""A two-valued label as 0 and 1."""

import polars as pl

from packfed.errors import InputError
from packfed.tables.sheet import Sheet, quote, quote_some
from packfed.tables.text import MISSING, as_levels, level_values

# (negative, positive), by meaning: "true" and "1.0" both mean 1.
_KNOWN = (("0.0", "1.0"), ("-1.0", "1.0"), ("no", "yes"))

NO_LABEL = ("is a missing label", "remove the rows whose outcome is not known")


def read_classes(
    sheet: Sheet, name: str, positive: str | None, *, both: bool = True
) -> tuple[pl.Series, str]:
    """1.0 for each positive row and 0.0 for the others, and the positive value as spelled.

    Without `both`, the rows may all have one outcome, as at one site of several.
    """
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
    if len(classes) < 2 and not both:
        return _one_class(meanings, classes, positive, where)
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
        chosen = _meaning(positive)
        fault = f"but the job has positive = {quote(positive)}"
    if chosen is None or chosen not in classes:
        first, second = map(quote, classes.values())
        raise InputError(
            f"{where} has the values {first} and {second}, {fault}",
            f"set positive = {second} or {first} beside label: the outcome to predict",
            public_cause="its job does not say which of the label's values is positive",
        )
    return (meanings == chosen).cast(pl.Float64), classes[chosen]


def settles_itself(cells: pl.Series) -> bool:
    """Whether the values are among 0/1, -1/1, true/false or yes/no, and so need no `positive`."""
    found = set(_meanings(as_levels(cells).unique())) - {MISSING}
    return any(found <= set(pair) for pair in _KNOWN)


def outcome_named(positive: str) -> str:
    """Equal for two spellings of one outcome, such as "1", "true" and "Yes"."""
    meaning = _meaning(positive)
    return "yes" if any(meaning == pair[1] for pair in _KNOWN) else meaning


def _one_class(
    meanings: pl.Series, classes: dict[str, str], positive: str | None, where: str
) -> tuple[pl.Series, str]:
    [(meaning, spelled)] = classes.items()
    if positive is None:
        pair = next((pair for pair in _KNOWN if meaning in pair), None)
        if pair is None:
            raise InputError(
                f"{where} is {quote(spelled)} in every row, and the job does not say which value "
                "is positive",
                'set positive = "VALUE" beside label: the outcome to predict',
                public_cause="its job does not say which of the label's values is positive",
            )
        positive = "true" if spelled == "false" else pair[1].removesuffix(".0")
    chosen = _meaning(positive)
    return (meanings == chosen).cast(pl.Float64), spelled if meaning == chosen else positive


def _meaning(value: str) -> str:
    return str(_meanings(as_levels(pl.Series([value]))).item())


def _meanings(levels: pl.Series) -> pl.Series:
    return level_values(levels).cast(pl.String).fill_null(levels.str.to_lowercase())
