"""One party in a run, as each step of a pass sees it."""

from dataclasses import dataclass

import numpy as np

from packfed.errors import MalformedError
from packfed.he.scheme import Integers
from packfed.models.arrays import Matrix
from packfed.models.design import Design
from packfed.models.links import Link, ScaledOutcome
from packfed.net import Peer
from packfed.protocols.disclosure import Audit
from packfed.protocols.shares import Session

_LARGEST_NUMBER = 2.0**200  # from a peer: far above any real one, and its square is finite


@dataclass(frozen=True)
class Side:
    """One party in a run. Only the label holder has an outcome."""

    session: Session
    link: Link
    design: Design
    outcome: ScaledOutcome | None
    weighted: bool
    audit: Audit

    def unit(self, column_unit: int) -> int:
        return self.session.unit(column_unit)


def receive_numbers(peer: Peer, name: str, shape: tuple[int, ...]) -> Matrix:
    values = peer.receive_array(name, np.float64, shape)
    with peer.blamed():
        if np.abs(values).max() > _LARGEST_NUMBER:
            raise MalformedError(f"a number in its {name} is out of range")
    return values


def rounded(values: Matrix) -> Integers:
    return np.rint(values).astype(np.int64)
