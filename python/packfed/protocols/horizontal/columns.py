"""The encoding and the standardisation that the pooled table would get, from encrypted sums.

It is `tables.fit_encoding`'s, with one difference: an owner knows only its own rare levels.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed.errors import JointError
from packfed.models.arrays import Matrix, Vector
from packfed.protocols.declarations.fedavg import COUNTS
from packfed.protocols.horizontal.circle import Circle
from packfed.protocols.horizontal.levels import Level, unite_levels
from packfed.protocols.horizontal.moments import moments
from packfed.protocols.horizontal.schema import match_columns
from packfed.tables import Fitted, Table, limits
from packfed.tables.encoding import Number
from packfed.tables.fit import Choice, assemble, fit_category, usual_value
from packfed.tables.sheet import counted, quote, quote_some

Positions = NDArray[np.int64]


@dataclass(frozen=True)
class Pooled:
    table: Table  # with its features in the agreed order
    fitted: Fitted
    rows: int  # of all owners
    means: Vector  # of the encoded columns
    deviations: Vector
    matrix: Matrix  # this owner's training rows, standardised


def agree_columns(circle: Circle, table: Table, rows: Positions) -> Pooled:
    """Refuses rows too few for the privacy limits before it opens any sum of their values."""
    table, min_cell = match_columns(circle, table), max(circle.job.privacy.min_cell, 1)
    own = len(rows) if table.weights is None else int(np.count_nonzero(table.weights[rows]))
    total, weighted = circle.count(COUNTS, [len(rows), own]).tolist()
    _refuse_few_rows(circle, weighted, 1)

    text = {n: c.gather(rows) for n, c in table.features.items() if c.dtype == pl.String}
    numbers = {
        name: cells.gather(rows).drop_nulls().to_numpy()
        for name, cells in table.features.items()
        if name not in text
    }
    choices, warnings = _categories(circle, table.source, text, total, min_cell)
    present = circle.count(COUNTS, [len(values) for values in numbers.values()])
    varying = _varying(circle, list(numbers.values()), present, min_cell)
    for name, count, value in zip(numbers, present.tolist(), varying.tolist(), strict=True):
        choices[name] = _number(name, count, total - count, value, min_cell)
    width = sum(len(column.names) for column, _ in choices.values() if column)
    _refuse_few_rows(circle, weighted, width)

    used = [name for name, value in zip(numbers, varying, strict=True) if value]
    centres, norms = moments(circle, [numbers[name] for name in used], present[varying])
    numbers.clear()
    spreads = dict(zip(used, zip(centres, norms / np.sqrt(total), strict=True), strict=True))
    for name, (mean, deviation) in spreads.items():
        column, detail = choices[name]
        assert column is not None
        detail = f"mean {mean:.6g} and deviation {deviation:.6g} over all owners{detail}"
        choices[name] = column.model_copy(update={"mean": float(mean)}), detail
    fitted = assemble(table, {name: choices[name] for name in table.features}, len(rows))

    matrix, names = fitted.encoding.apply(table, rows), fitted.encoding.names
    flags = {n: column.sum() for n, column in zip(names, matrix.T, strict=True) if n not in spreads}
    shares = circle.count(COUNTS, list(flags.values())) / total
    spreads |= zip(flags, zip(shares, np.sqrt(shares * (1 - shares)), strict=True), strict=True)
    means, deviations = np.array([spreads[name] for name in names]).reshape(-1, 2).T
    deviations[deviations == 0] = 1.0  # values under 1e-100 or so
    matrix -= means
    matrix /= deviations
    warnings += _exposure(circle, own, weighted, width)
    return Pooled(table, replace(fitted, warnings=warnings), total, means, deviations, matrix)


def _categories(
    circle: Circle, source: str, columns: dict[str, pl.Series], total: int, min_cell: int
) -> tuple[dict[str, Choice], list[str]]:
    own: list[dict[str, int]] = []
    for name, cells in columns.items():
        counts, where = cells.alias("level").value_counts(), f"{source}, column {quote(name)},"
        hint = "group its levels, or list it under exclude at every owner"
        limits.check(where, "levels in one column", counts.height, limits.LEVELS, hint)
        own.append(dict(counts.rows()))
    offered = {(i, level): n for i, levels in enumerate(own) for level, n in levels.items()}
    common: dict[int, dict[str, int]] = defaultdict(dict)
    for (place, level), count in (unite_levels(circle, offered, min_cell) if own else {}).items():
        common[place][level] = count
    choices, warnings = {}, []
    for place, name in enumerate(columns):
        listed = dict.fromkeys(own[place], 0) | common[place]
        counts = pl.DataFrame({"level": list(listed), "count": list(listed.values())})
        rare = total - sum(listed.values())
        choices[name] = fit_category(source, name, counts, min_cell, rare)
        warnings += _spelled_apart(name, own[place], common[place])
    return choices, warnings


def _spelled_apart(name: str, own: dict[str, int], common: dict[str, int]) -> list[str]:
    """A warning if another owner seems to spell the levels otherwise."""
    folded, foreign = {level.casefold(): level for level in own}, sorted(common.keys() - own.keys())
    for level in foreign:
        if twin := folded.get(level.casefold()):
            return [
                f"column {quote(name)} has {quote(twin)} here and {quote(level)} at another owner, "
                "which are taken as different levels"
            ]
    if foreign and all(common.get(level, count) == count for level, count in own.items()):
        return [f"column {quote(name)} shares no level with the others' {quote_some(foreign, 3)}"]
    return []


def _varying(
    circle: Circle, columns: list[Vector], present: Positions, min_cell: int
) -> NDArray[np.bool_]:
    """Whether at least `min_cell` of each column's values, at all owners, differ from any one.

    They do if that many differ from their own site's usual value. If not, the column may still
    differ between sites, so each offers its usual value as a level.
    """
    usual = [usual_value(values, min_cell) if len(values) else (0.0, 0) for values in columns]
    varying = circle.count(COUNTS, [min(count, min_cell) for _, count in usual]) >= min_cell
    if not (doubtful := np.flatnonzero(~varying).tolist()):
        return varying
    held: Counter[Level] = Counter()
    for place in doubtful:
        for value, count in zip(*np.unique(columns[place], return_counts=True), strict=True):
            held[_as_level(place, value)] += int(count)
    levels = [_as_level(place, usual[place][0]) for place in doubtful if len(columns[place])]
    offered = {level: held[level] for level in levels}
    found = unite_levels(circle, offered, 1, spelled=False, withheld=held)
    agreeing = dict.fromkeys(doubtful, 0)
    for level, count in found.items():
        if present[place := ~level[0]] - count < min_cell:
            agreeing[place] += held[level]
    constant = circle.count(COUNTS, list(agreeing.values())) > 0
    varying[doubtful] = ~constant & (present[doubtful] > 0)
    return varying


def _as_level(place: int, value: float) -> Level:
    return ~place, f"{value + 0.0:.13e}"  # apart from the text columns' positions


def _number(name: str, present: int, absent: int, value: bool, min_cell: int) -> Choice:
    """Its mean is yet to come, and so is the start of its detail if its values are used."""
    column = Number(name=name, mean=0.0, value=value, missing=min(present, absent) >= min_cell)
    constant = f"it is constant, or is so but for under min_cell = {min_cell} rows"
    detail = "" if value else constant if present else "it is empty"
    if absent and present:
        detail += f"; {absent:,} missing" + ", and only that is used" * (column.missing > value)
    return column if column.names else None, detail


def _refuse_few_rows(circle: Circle, rows: int, columns: int) -> None:
    privacy = circle.job.privacy
    if rows < (needed := privacy.min_rows_per_column * columns):
        raise JointError(
            f"the owners' {counted(rows, 'training row')} are too few for "
            f"{counted(columns, 'column')}: privacy.min_rows_per_column = "
            f"{privacy.min_rows_per_column} needs {needed:,}",
            "bring more rows, hold fewer out, use fewer columns, or agree on a lower limit",
        )
    if rows <= privacy.min_cell:
        raise JointError(
            f"the owners have {counted(rows, 'training row')} with weight, and "
            f"privacy.min_cell = {privacy.min_cell} needs more",
            "bring more rows, or hold fewer out",
        )


def _exposure(circle: Circle, own: int, total: int, columns: int) -> list[str]:
    """An owner can take its own rows off every sum, which the limits do not allow for."""
    needed = circle.job.privacy.min_rows_per_column * columns
    limit = f"privacy.min_rows_per_column would ask for {needed:,}"
    if total - own < needed:
        return [f"this site can work out sums over the other owners' {total - own:,} rows; {limit}"]
    if own < needed and len(circle.job.data_parties) == 2:
        return [f"the other owner can work out sums over this site's {own:,} rows; {limit}"]
    return []
