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
from packfed.models.arrays import Matrix
from packfed.models.links import Outcome
from packfed.protocols.direct.guards import count_events
from packfed.protocols.limits import Limits

_HINT = "raise job.batch, or leave it out to take all rows at once"


def count(rows: int, settings: Settings) -> int:
    """Leftover rows are shared out, so that no batch is smaller than `job.batch`."""
    return max(1, rows // (settings.options(Options).batch or rows))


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
        # Fewer than half can differ from the commonest value only if that is the median.
        apart = (columns[batch] != np.median(columns[batch], axis=0)).sum(axis=0)
        for thin in np.flatnonzero((apart > 0) & (apart < min_cell))[:1]:
            raise InputError(
                f'in a mini-batch, the column "{names[thin]}" sets apart only {apart[thin]} of '
                f"{length(batch):,} rows: privacy.min_cell needs {min_cell}",
                f"{_HINT}; or exclude that column",
                public_cause="a column sets apart fewer rows of a mini-batch than privacy.min_cell",
            )
