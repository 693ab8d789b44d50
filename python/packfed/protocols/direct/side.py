"""One party in a run, as each step of a pass sees it."""

from dataclasses import dataclass

import numpy as np

from packfed.errors import MalformedError
from packfed.he.blocks import PREPARED_BYTES
from packfed.he.scheme import Integers
from packfed.models.arrays import Matrix, Vector
from packfed.models.design import Design
from packfed.models.links import Link, ScaledOutcome
from packfed.net import Peer
from packfed.protocols.disclosure import Audit, Disclosure
from packfed.protocols.shares import Opener, Session, Shares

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

    def opener(self, *, prepared: bool = True) -> Opener:
        """For products with the design's columns. Under a memory cap, none is kept prepared."""
        spans = self.design.spans
        return self.session.opener(spans, (prepared and spans.in_memory) * PREPARED_BYTES)

    def open_means(
        self, peer: Peer, disclosure: Disclosure, matrix: Opener, shares: Shares, worth: float
    ) -> Vector:
        """Open to each party the mean of each of its own columns times a shared vector."""
        disclosure.report(self.audit, self.design.size)
        sums = matrix(peer, disclosure.name, shares)
        return sums * (worth / (self.design.unit * self.design.rows))

    def with_offsets(self, scores: Vector) -> Vector:
        return scores + self.outcome.offsets if self.outcome else scores

    def unit(self, column_unit: int) -> int:
        return self.session.unit(column_unit)


def add_numbers(peer: Peer, audit: Audit, disclosure: Disclosure, own: Vector) -> Vector:
    """The sum of both parties' numbers, which is the same at both."""
    disclosure.report(audit, len(own))
    peer.send_array(disclosure.name, own)
    return own + receive_numbers(peer, disclosure.name, own.shape)


def receive_numbers(peer: Peer, name: str, shape: tuple[int, ...]) -> Matrix:
    values = peer.receive_array(name, np.float64, shape)
    with peer.blamed():
        if np.abs(values).max() > _LARGEST_NUMBER:
            raise MalformedError(f"a number in its {name} is out of range")
    return values


def rounded(values: Matrix) -> Integers:
    return np.rint(values).astype(np.int64)
