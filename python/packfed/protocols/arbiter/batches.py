"""The fixed mini-batches, and the privacy limits on each.

The agreed order of the rows is that of a hash of their ids. So consecutive rows are a random
sample, and the same one in every pass and after a resumption.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from packfed.errors import InputError, JointError
from packfed.he.blocks import length
from packfed.job import Settings
from packfed.job.protocols.arbiter import Options
from packfed.models.arrays import Matrix, Vector
from packfed.models.links import Outcome
from packfed.protocols.direct.guards import count_events
from packfed.protocols.limits import Limits

_HINT = "raise job.batch, or leave it out to take all rows at once"


def count(rows: int, settings: Settings) -> int:
    """Leftover rows are shared out, so that no batch is smaller than `job.batch`."""
    batch = settings.options(Options).batch
    return max(1, rows // batch) if batch else 1


def cut(rows: int, settings: Settings) -> list[slice]:
    """The first is a smallest one, and the last a largest."""
    parts = count(rows, settings)
    return [slice(*ends) for ends in pairwise(k * rows // parts for k in range(parts + 1))]


def check_limits(batches: Sequence[slice], limits: Limits, outcome: Outcome | None) -> None:
    """Each batch has its own sums, so each must meet the limits as a whole table would."""
    try:
        limits.check_rows(length(batches[0]))
        for batch in batches if outcome else ():
            assert outcome
            offsets = None if outcome.offsets is None else outcome.offsets[batch]
            every = np.ones(length(batch), np.bool_)
            limits.check_events(
                count_events(limits.settings, outcome.labels[batch], offsets, every)
            )
    except JointError as error:
        if len(batches) == 1:
            raise
        raise JointError(f"in a mini-batch, {error.message}", _HINT) from None


def check_cells(
    batches: Sequence[slice], columns: Matrix, names: Sequence[str], min_cell: int
) -> None:
    """The encoding has kept `min_cell` over all rows, which a batch may not."""
    for batch in batches if len(batches) > 1 else ():
        for name, column in zip(names, columns[batch].T, strict=True):
            if 0 < (apart := _apart(column)) < min_cell:
                raise _thin(name, f"{apart} of {length(batch):,} rows", min_cell)


def foresee_cells(count: int, columns: Matrix, names: Sequence[str], min_cell: int) -> None:
    """Before ids are matched: refuse a column with too few such rows for `count` batches."""
    for name, column in zip(names, columns.T, strict=True):
        if min_cell > 1 and (apart := _apart(column)) < count * min_cell:
            raise _thin(name, f"{apart:,} rows among {count:,} batches", min_cell)


def _apart(column: Vector) -> int:
    """How many rows differ from the commonest value."""
    return len(column) - int(np.unique(column, return_counts=True)[1].max())


def _thin(name: str, rows: str, min_cell: int) -> InputError:
    return InputError(
        f'the column "{name}" sets apart only {rows}: privacy.min_cell needs {min_cell} in each '
        "mini-batch",
        f"{_HINT}; or exclude that column",
        public_cause="a column sets apart fewer rows of a mini-batch than privacy.min_cell",
    )
