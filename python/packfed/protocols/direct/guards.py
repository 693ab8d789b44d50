"""The privacy limits as the label holder alone can judge them, from its labels and weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from packfed.job import Settings
from packfed.models.arrays import Matrix, Vector, root_mean_square
from packfed.models.links import Outcome
from packfed.protocols.limits import Limits

_WEIGHTLESS = 1e-6  # of the weights' root mean square: about where a row's residual rounds to 0
_GLANCE = 4096  # rows that clear most columns without a sort of the whole


@dataclass(frozen=True)
class Guarded:
    columns: Matrix  # those that may not be summed are zero
    rows: int  # that carry weight
    warnings: tuple[str, ...]


def guard(columns: Matrix, outcome: Outcome, limits: Limits) -> Guarded:
    """Refuse too few rows or events, and leave out columns whose sums would rest on few rows."""
    weights = np.ones(len(columns)) if outcome.weights is None else np.asarray(outcome.weights)
    scale = root_mean_square(weights)
    counted = weights > _WEIGHTLESS * scale
    rows = int(counted.sum())
    limits.check_rows(rows)
    limits.check_events(count_events(limits.settings, outcome.labels, outcome.offsets, counted))
    if not limits.partner_columns:  # no sum is opened
        return Guarded(columns, rows, ())

    warnings = []
    if (thin := _thin(columns, counted, limits.privacy.min_cell)).any():
        columns = np.where(thin, 0.0, columns)
        warnings.append(
            f"{thin.sum()} of the encoded columns got a coefficient of 0: each sets apart fewer "
            f"than min_cell = {limits.privacy.min_cell} rows that carry weight"
        )
    effective = len(weights) * float(np.mean(weights / scale)) ** 2  # Kish's
    if effective < limits.rows_for_sums:
        warnings.append(
            f"the weights are so uneven that the opened sums rest on about {effective:,.0f} rows, "
            f"where min_rows_per_column means {limits.rows_for_sums:,}: the heaviest rows are less "
            "well hidden, so consider capping the weights"
        )
    return Guarded(columns, rows, tuple(warnings))


def count_events(
    settings: Settings, labels: Vector, offsets: Vector | None, rows: NDArray[np.bool_]
) -> int:
    """A linear label that is mostly one value is as easily solved for as rare events are."""
    if offsets is not None and settings.model == "linear":
        labels = labels - offsets
    return _unusual(labels[rows])


def _thin(columns: Matrix, counted: NDArray[np.bool_], min_cell: int) -> NDArray[np.bool_]:
    """The encoding has kept `min_cell` over all rows, so only weightless rows can break it."""
    if counted.all():
        return np.zeros(columns.shape[1], np.bool_)
    rows = np.flatnonzero(counted)
    thin = (
        _unusual(column[rows[:_GLANCE]]) < min_cell and 0 < _unusual(column[rows]) < min_cell
        for column in columns.T
    )
    return np.fromiter(thin, np.bool_)


def _unusual(values: Vector) -> int:
    """How many differ from the commonest value."""
    return len(values) - int(np.unique(values, return_counts=True)[1].max(initial=0))
