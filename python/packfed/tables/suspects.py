"""Warnings about features that are read correctly but are probably a mistake."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed.tables.sheet import quote
from packfed.tables.text import MISSING

_SAMPLE = 20_000  # rows, evenly spread
_FEWEST = 20  # below this many values, anything looks like an id or like the label
_ID_NAME = re.compile(r"(?i:(^|[\W_])(u?u?id|idx|index|key|unnamed: 0))$|[a-z]I[dD]$")
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|day|dt|dob|datum)($|[\W_]))|[a-z]Date$")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)^(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d{{4}}-\d\d"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ].*)?$"
)
_LEAVE_OUT = "if it is, list it under exclude"


def column_warnings(
    features: Mapping[str, pl.Series], labels: NDArray[np.float64] | None
) -> Iterator[str]:
    for name, column in features.items():
        step = column.len() // _SAMPLE + 1
        cells, text = column.gather_every(step), column.dtype == pl.String
        present = (cells != MISSING) if text else cells.is_not_null()
        cells, subject = cells.filter(present), f"column {quote(name)}"
        if text and (pair := _near_twins(column)):
            yield (
                f"{subject} has both {quote(pair[0])} and {quote(pair[1])}, "
                "which are taken as different levels"
            )
        if cells.len() < _FEWEST:
            continue
        if _is_date(name, cells):
            yield f"{subject} looks like a date; make it a number, such as an age, or exclude it"
        elif _is_id(name, cells, step):
            yield f"{subject} looks like an id; {_LEAVE_OUT}"
        elif labels is not None and _explains(cells, labels[::step][present.to_numpy()]):
            yield f"{subject} looks like a copy of the label; {_LEAVE_OUT}"


def _near_twins(cells: pl.Series) -> list[str]:
    """Two levels that differ only in case, width or a final full stop."""
    levels = cells.unique().sort()
    folded = levels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    twins = folded.filter(folded.is_duplicated())
    return [] if twins.is_empty() else levels.filter(folded == twins[0]).to_list()


def _is_date(name: str, cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        return cells.str.contains(_DATE).sum() > 0.9 * cells.len()
    if _DATE_NAME.search(name) and cells.is_between(10_000, 70_000).all():
        return True  # a spreadsheet's count of days since 1900
    if not cells.is_between(1900_01_01, 2100_12_31).all():
        return False
    month, day = cells // 100 % 100, cells % 100
    return (month.is_between(1, 12) & day.is_between(1, 31)).all()


def _is_id(name: str, cells: pl.Series, step: int) -> bool:
    if cells.dtype == pl.String:
        return cells.n_unique() > cells.len() / 2
    if not (cells == cells.floor()).all() or cells.n_unique() < 0.99 * cells.len():
        return False
    low, high = np.min(values := cells.to_numpy()), np.max(values)
    dense = high - low < 2 * step * cells.len()
    same_length = low >= 1e7 and int(np.log10(low)) == int(np.log10(high))
    return bool(dense or same_length or _ID_NAME.search(name))


def _explains(cells: pl.Series, labels: NDArray[np.float64]) -> bool:
    """Whether the column alone accounts for 98% of the label's variance."""
    centred = labels - labels.mean()
    if cells.dtype != pl.String:
        values = cells.to_numpy() - np.mean(cells.to_numpy())
        spread = np.linalg.norm(values) * np.linalg.norm(centred)
        return bool(abs(values @ centred) > np.sqrt(0.98) * spread)
    groups = (cells.rank("dense") - 1).to_numpy()
    between = np.sum(np.bincount(groups, centred) ** 2 / np.bincount(groups))
    return bool(between > 0.98 * (centred @ centred))
