"""The weights and the labels over all owners' rows."""

import numpy as np

from packfed.errors import JointError
from packfed.models.arrays import Vector
from packfed.models.links import Outcome
from packfed.models.targets import Target
from packfed.protocols.declarations.fedavg import COUNTS
from packfed.protocols.horizontal import Circle
from packfed.protocols.horizontal.levels import unite_levels
from packfed.protocols.horizontal.moments import moments, totals
from packfed.tables import Table, limits
from packfed.tables.sheet import counted

# In all, and after the point, for a mean over the rows. A Hessian's entry is at most a standardised
# cell's square, 2^32, times the largest Poisson mean, 2^34.
MEAN_BITS = 132, 64
_LABEL = limits.COLUMNS  # as a position, after any feature's


def weights_and_total(circle: Circle, outcome: Outcome) -> tuple[Vector, float]:
    """Each row's share of all owners' weight, and that weight."""
    weights = np.ones(len(outcome.labels)) if outcome.weights is None else outcome.weights
    total = float(totals(circle, [weights])[0])
    return weights / total, total


def refuse_few_events(circle: Circle, outcome: Outcome, columns: int, *, binary: bool) -> None:
    """Events are rows of the rarer class, or with a count above 0."""
    labels = outcome.labels if outcome.weights is None else outcome.labels[outcome.weights > 0]
    some, none = circle.count(COUNTS, [np.sum(labels > 0), np.sum(labels == 0)]).tolist()
    events, least = min(some, none) if binary else some, circle.job.privacy.min_events_per_column
    if events == 0:
        raise JointError(
            "the label is the same in all the owners' training rows",
            "training needs rows of both outcomes: check each owner's label and positive",
        )
    if events < least * columns:
        raise JointError(
            f"{counted(events, 'row')} {'of the rarer class' if binary else 'with a count'} are "
            f"too few for {counted(columns, 'column')}: privacy.min_events_per_column = {least} "
            f"needs {least * columns:,}",
            "bring more rows, use fewer columns, or agree on a lower limit",
        )


def agree_target(
    circle: Circle, table: Table, outcome: Outcome, rows: int, columns: int
) -> tuple[Target, Vector]:
    """What a network predicts, and all the table's labels in its terms; NaN for an unknown class.

    `outcome` is of this owner's training rows, and `rows` counts all owners'.
    """
    assert table.labels is not None
    if table.positive is not None:
        refuse_few_events(circle, outcome, columns, binary=True)
        return Target(kind="binary"), table.labels
    if table.classes is None:
        [mean], [norm] = moments(circle, [outcome.labels], np.array([rows]))
        deviation = float(norm / np.sqrt(rows)) or 1.0
        return Target(kind="quantity", mean=float(mean), deviation=deviation), table.labels

    min_cell, counts = max(circle.job.privacy.min_cell, 1), np.bincount(outcome.labels.astype(int))
    own = {(_LABEL, name): int(n) for name, n in zip(table.classes, counts, strict=False) if n}
    common = unite_levels(circle, own, min_cell)
    if (rare := rows - sum(common.values())) or len(common) < 2:
        raise JointError(
            f"{counted(rare, 'training row')} have a class with under privacy.min_cell = "
            f"{min_cell} rows at all owners together"
            if rare
            else "the label has one class in all the owners' training rows",
            "check that all owners spell the classes alike, and merge or remove rare ones",
        )
    places = {name: place for place, (_, name) in enumerate(sorted(common))}
    renumbered = np.array([places.get(name, np.nan) for name in table.classes], float)
    return Target(kind="classes", classes=tuple(places)), renumbered[table.labels.astype(int)]
