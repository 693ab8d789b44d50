"""The privacy limits as the label holder alone can judge them, from its labels and weights."""

from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from packfed.job import Settings
from packfed.models.arrays import Matrix, Vector, root_mean_square
from packfed.models.links import Outcome
from packfed.models.spans import Span, Spans, as_spans
from packfed.protocols.limits import Limits

_WEIGHTLESS = 1e-6  # of the weights' root mean square: about where a row's residual rounds to 0

Columns = TypeVar("Columns", bound=Matrix | Spans)


@dataclass(frozen=True)
class Guarded(Generic[Columns]):
    columns: Columns  # those that may not be summed are zero
    rows: int  # that carry weight
    warnings: tuple[str, ...]


def guard(columns: Columns, outcome: Outcome, limits: Limits) -> Guarded[Columns]:
    """Refuse too few rows or events, and leave out columns whose sums would rest on few rows."""
    weights = np.ones(len(columns)) if outcome.weights is None else np.asarray(outcome.weights)
    scale, counted = root_mean_square(weights), weighty(weights)
    rows = int(counted.sum())
    limits.check_rows(rows)
    limits.check_events(count_events(limits.settings, outcome.labels, outcome.offsets, counted))
    if not limits.partner_columns:  # no sum is opened
        return Guarded(columns, rows, ())

    warnings = []
    if (thin := _thin(as_spans(columns), counted, limits.privacy.min_cell)).any():
        columns = cast(Columns, _without(columns, thin))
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


def weighty(weights: Vector) -> NDArray[np.bool_]:
    """Whether each row carries weight."""
    return weights > _WEIGHTLESS * root_mean_square(weights)


def count_events(
    settings: Settings, labels: Vector, offsets: Vector | None, rows: NDArray[np.bool_]
) -> int:
    """A linear label that is mostly one value is as easily solved for as rare events are."""
    if offsets is not None and settings.model == "linear":
        labels = labels - offsets
    return _unusual(labels[rows])


def _thin(columns: Spans, counted: NDArray[np.bool_], min_cell: int) -> NDArray[np.bool_]:
    """The encoding has kept `min_cell` over all rows, so only weightless rows can break it."""
    if counted.all():
        return np.zeros(columns.shape[1], np.bool_)
    # If all but under min_cell values are one value, it is the commonest among this many.
    glance = counted & (np.cumsum(counted) <= 2 * min_cell + 1)
    first = np.hstack(list(columns.map(_chosen, glance)))
    usual = np.array([_commonest(column) for column in first])
    unusual = np.sum(list(columns.map(partial(_differing, usual), counted)), axis=0)
    thin: NDArray[np.bool_] = (unusual > 0) & (unusual < min_cell)
    return thin


def _without(columns: Matrix | Spans, thin: NDArray[np.bool_]) -> Matrix | Spans:
    if isinstance(columns, Spans):
        return columns.derive(partial(_zeroed, thin), len(thin))
    return _zeroed(thin, columns.T).T


def _zeroed(thin: NDArray[np.bool_], span: Span) -> Span:
    return np.where(thin[:, None], 0.0, span)


def _chosen(span: Span, rows: NDArray[np.bool_]) -> Span:
    return span[:, rows]


def _commonest(values: Vector) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def _differing(usual: Vector, span: Span, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.asarray(np.count_nonzero((span != usual[:, None]) & rows, axis=1))


def _unusual(values: Vector) -> int:
    """How many differ from the commonest value."""
    return len(values) - int(np.unique(values, return_counts=True)[1].max(initial=0))
