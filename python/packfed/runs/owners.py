"""Which rows an owner in a horizontal job trains on, and which it measures the model on."""

from typing import NamedTuple

import numpy as np

from packfed.job import Job
from packfed.models.arrays import Vector
from packfed.runs.method import Session
from packfed.runs.vertical import Positions
from packfed.tables import Table
from packfed.tables.holdout import holdout_rows


class Rows(NamedTuple):
    training: Positions
    held: Positions


def split_rows(table: Table, job: Job) -> Rows:
    held = holdout_rows(table, job.settings.holdout)
    return Rows(np.flatnonzero(~held), np.flatnonzero(held))


def measurable(session: Session, held: Positions) -> tuple[Positions, Vector]:
    """The held-out rows that have weight, and their weights. They never leave this site."""
    given = session.table.weights
    weights = np.ones(len(held)) if given is None else given[held]
    if session.job.settings.holdout and not weights.any():
        session.journal.tell(
            warnings=["no row with weight is held out here, so there are no metrics"]
        )
    return held[weights > 0], weights[weights > 0]
