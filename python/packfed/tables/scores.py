"""scores.csv."""

import csv
import io
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed.tables.ids import Ids
from packfed.tables.text import as_text

_FORMULA = r"^[\s\x00]*[=+@\-\uff1d\uff0b\uff0d\uff20]|^[\t\r\n]"
# Negative numbers and telephone numbers can call nothing and refer to nothing.
_HARMLESS = r"^ *(?:[+-][0-9]+(?:[.,][0-9]+)?|\+[0-9][0-9 ().-]{5,}[0-9]) *$"


def scores_frame(
    ids: Ids,
    prediction: NDArray[np.float64],
    joint: NDArray[np.bool_],
    classes: list[str] | None = None,
) -> pl.DataFrame:
    """The id columns as given, `prediction`, and `status`: joint or alone.

    With `classes`, each row's is its `prediction`, and the numbers follow as `probability`.
    """
    numbers = pl.Series("prediction", prediction, dtype=pl.Float64)
    own = [numbers, pl.Series("status", ["alone", "joint"]).gather(joint.astype(np.uint32))]
    if classes is not None:
        own = [pl.Series("prediction", classes, pl.String), own[1], numbers.alias("probability")]
    taken = {column.name for column in own}.intersection(ids.given.columns)
    return pl.DataFrame([*ids.given.rename({name: f"{name} (id)" for name in taken}), *own])


def write_scores(scores: pl.DataFrame, stream: IO[bytes]) -> None:
    """Write a `scores_frame` as UTF-8 CSV, in which no id or name is a spreadsheet's formula."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_inert(pl.Series(scores.columns)))
    stream.write(header.getvalue().encode())
    texts = scores.drop("probability" if scores["prediction"].dtype == pl.String else "prediction")
    scores = scores.with_columns(_inert(as_text(column).replace("", None)) for column in texts)
    # Written through the stream, so that a full disk is an ordinary OSError.
    for block in scores.iter_slices(1 << 16):
        stream.write(block.write_csv(include_header=False).encode())


def _inert(text: pl.Series) -> pl.Series:
    formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(formula.fill_null(False), text).alias(text.name)
