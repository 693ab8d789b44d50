"""Choosing an encoding from the training rows.

Training opens a sum over each encoded column, and over the constant. So no column may differ from
a constant in fewer than `min_cell` rows, nor may one that a column's own indicators add up to.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from packfed.errors import InputError
from packfed.job import Job
from packfed.tables import limits
from packfed.tables.dependence import determined, near_copies
from packfed.tables.encoding import Category, Encoding, Number, Rows
from packfed.tables.sheet import counted, quote, quote_some
from packfed.tables.table import Table, Vector
from packfed.tables.text import MISSING, OTHER

_ROUNDING = 1e-14  # values this close, relatively, are one value: 0.3 and 0.1 + 0.2
_ELSEWHERE = "(rare at other sites)"  # stands in a model for pooled levels that this site lacks


@dataclass(frozen=True)
class ColumnReading:
    """How one of the file's columns was read, for people."""

    name: str
    kind: str  # id, label, weight, offset, number, category, left out, excluded or unused
    detail: str = ""
    encoded: tuple[str, ...] = ()  # the model's columns that come from it


@dataclass(frozen=True)
class Fitted:
    encoding: Encoding
    columns: list[ColumnReading]  # in the file's order
    notes: list[str]  # what was left out, and why
    warnings: list[str]


Choice = tuple[Number | Category | None, str]  # a column's encoding if it is used, and a detail


def fit_encoding(table: Table, rows: Rows, job: Job) -> Fitted:
    """Fit on these rows of a table from `read_training`."""
    min_cell = max(job.privacy.min_cell, 1)
    positions = np.arange(table.height)[slice(None) if rows is None else rows]
    choices = table.of_features(partial(_choose, table.source, min_cell), rows)
    fitted = assemble(table, choices, positions.size if table.in_memory else 1)
    if job.settings.l2 == 0 and job.settings.model != "boost":  # trees are not linear
        fitted = leave_out(fitted, table, determined(fitted.encoding, table, positions))
    warnings = [
        f"columns {quote(first)} and {quote(second)} together set {counted(count, 'row')} apart, "
        f"fewer than min_cell = {min_cell}; exclude one of them to keep those rows hidden"
        for first, second, count in near_copies(fitted.encoding, table, positions, min_cell)
    ]
    return replace(fitted, warnings=warnings)


def _choose(source: str, min_cell: int, cells: pl.Series) -> Choice:
    if cells.dtype == pl.String:
        return fit_category(source, cells.name, cells.alias("level").value_counts(), min_cell)
    return _fit_number(cells.name, cells, min_cell)


def assemble(table: Table, choices: Mapping[str, Choice], rows: int) -> Fitted:
    """The encoding of these columns, in this order."""
    columns = [column for column, _ in choices.values() if column]
    details = {name: detail for name, (_, detail) in choices.items()}
    notes = [
        f"column {quote(name)} was left out: {detail}"
        for name, (column, detail) in choices.items()
        if column is None
    ]
    names = Counter(name for column in columns for name in column.names)
    limits.check_shape(table.source, rows, names.total(), " after encoding")
    if clashes := [name for name, count in names.items() if count > 1]:
        raise InputError(
            f"{table.source}: two columns would be named {quote(clashes[0])} after encoding",
            'rename the column that has "=" in its name',
            public_cause="two of its columns have one name after encoding",
        )
    offset = next((name for name, role in table.roles.items() if role == "offset"), None)
    encoding = Encoding(columns=tuple(columns), offset=offset, csv=table.csv)
    return Fitted(encoding, _readings(table, encoding, details), notes, [])


def leave_out(fitted: Fitted, table: Table, redundant: Sequence[str]) -> Fitted:
    """Without the encoded columns that others determine."""
    if not redundant:
        return fitted
    notes = [
        f"column {quote(name)} was left out: with l2 = 0, other columns determine it"
        for name in redundant
    ]
    columns = [column.without(set(redundant)) for column in fitted.encoding.columns]
    details = {reading.name: reading.detail for reading in fitted.columns}
    details |= {c.name: "other columns determine it" for c in columns if not c.names}
    encoding = fitted.encoding.model_copy(update={"columns": tuple(c for c in columns if c.names)})
    readings = _readings(table, encoding, details)
    return Fitted(encoding, readings, fitted.notes + notes, fitted.warnings)


def usual_value(values: Vector, min_cell: int) -> tuple[float, int]:
    """A value, and how many differ from it. If any value leaves under `min_cell`, this one does."""
    # If all but under min_cell values are one value, it is the commonest among this many.
    head = np.sort(values[: 2 * min_cell + 1])
    copies = np.searchsorted(head, head + _ROUNDING * abs(head), "right") - np.arange(head.size)
    usual = float(head[np.argmax(copies)])
    return usual, int(np.count_nonzero(abs(values - usual) > _ROUNDING * abs(usual)))


def _fit_number(name: str, cells: pl.Series, min_cell: int) -> Choice:
    values, absent = cells.drop_nulls().to_numpy(), cells.null_count()
    if values.size == 0:
        return None, "it is empty"
    # Missing rows do not count: their indicator, if it is opened too, cancels them.
    _, unusual = usual_value(values, min_cell)
    column = Number(
        name=name,
        mean=float(values.mean()),
        value=unusual >= min_cell,
        missing=min(absent, values.size) >= min_cell,
    )
    if column.value:
        detail = f"from {values.min():.6g} to {values.max():.6g}"
    elif unusual:
        detail = f"it is constant but for {counted(unusual, 'row')}, under min_cell = {min_cell}"
    else:
        detail = "it is constant"
    if absent:
        detail += f"; {absent:,} missing"
        if column.names and not column.value:
            detail += ", and only that is used"
        elif column.value and not column.missing:
            detail += ", too few for an indicator"
    return column if column.names else None, detail


def fit_category(
    source: str, name: str, counts: pl.DataFrame, min_cell: int, unlisted: int = 0
) -> Choice:
    """From each `level`'s `count`. `unlisted` more rows have rare levels that it does not count."""
    counts = counts.sort(["count", "level"], descending=[True, False])
    if counts.height < 2 and not unlisted:
        empty = counts.is_empty() or counts["level"][0] == MISSING
        return None, "it is empty" if empty else "it is constant"
    (reference, most), rest = counts.row(0), counts[1:].sort("level")
    if most < min_cell:
        levels_seen = "levels" if unlisted else f"{counts.height:,} levels"
        return None, f"none of its {levels_seen} has min_cell = {min_cell} rows"
    common = (rest["count"] >= min_cell) & (rest["level"] != OTHER)
    levels, rare = rest["level"].filter(common), rest.filter(~common)
    pooled = int(rare["count"].sum()) + unlisted >= min_cell
    if levels.is_empty() and not pooled:
        unusual = counted(int(rest["count"].sum()) + unlisted, "row")
        return None, f"it is constant but for {unusual}, under min_cell = {min_cell}"

    where, hint = f"{source}, column {quote(name)},", "group its levels, or list it under exclude"
    limits.check(where, "indicators from one column", levels.len(), limits.INDICATORS, hint)
    limits.check(where, "levels in one column", counts.height, limits.LEVELS, hint)
    detail = f"{counts.height:,} levels; the reference is {quote(reference)}"
    if not rare.is_empty():
        detail += f"; {quote_some(rare['level'], 3)} under min_cell, in "
        detail += OTHER if pooled else "the reference"
    rarities = tuple(rare["level"]) or (_ELSEWHERE,) * pooled
    return Category(
        name=name,
        reference=reference,
        levels=tuple(levels),
        other=rarities if pooled else (),
        as_reference=() if pooled else rarities,
    ), detail


def _readings(table: Table, encoding: Encoding, details: dict[str, str]) -> list[ColumnReading]:
    kept = {column.name: column for column in encoding.columns}
    readings = []
    for name, role in table.roles.items():
        if column := kept.get(name):
            readings.append(ColumnReading(name, column.kind, details[name], tuple(column.names)))
        elif role == "feature":
            readings.append(ColumnReading(name, "left out", details[name]))
        else:
            readings.append(ColumnReading(name, role, _role_detail(table, role)))
    return readings


def _role_detail(table: Table, role: str) -> str:
    values = {"label": table.labels, "weight": table.weights, "offset": table.offsets}.get(role)
    if role == "id":
        return f"text; {table.ids.blank:,} blank" if table.ids.blank else "text"
    if values is None:
        return ""
    if role == "label" and table.positive is not None:
        return f"positive is {quote(table.positive)}, in {counted(int(values.sum()), 'row')}"
    return f"from {values.min():.6g} to {values.max():.6g}"
