"""What every party keeps alike as a tree grows, level by level, and the records that they send."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from packfed.errors import MalformedError
from packfed.he.histograms import Histograms, Planner, Shape
from packfed.job.protocols.secureboost import MOST_BINS, MOST_TREES, Boosting
from packfed.models.bins import Integers, Rows
from packfed.net import Peer, Record
from packfed.protocols.declarations.secureboost import MEMBERS
from packfed.protocols.disclosure import Audit
from packfed.tables.limits import COLUMNS

Flags = NDArray[np.bool_]


class Offer(Record):
    """A partner's opening message."""

    columns: int = Field(ge=0, le=2 * COLUMNS)
    candidates: int = Field(ge=0, le=2 * COLUMNS * MOST_BINS)
    saved: int = Field(ge=0, le=MOST_TREES)


class Progress(Record):
    """Keep this many trees; then grow another, unless training is done."""

    trees: int = Field(ge=0, le=MOST_TREES)
    done: bool


class Verdict(IntEnum):
    LEAF, ANOTHERS, YOURS = range(3)


@dataclass(frozen=True)
class Terms:
    """What the parties agree on, and this party's audit log."""

    options: Boosting
    l2: float
    min_cell: int  # at least 1
    planner: Planner
    audit: Audit

    def plan(self, rows: int, offer: Offer) -> Histograms:
        return self.planner(Shape(rows, offer.columns, self.options.bins, offer.candidates))

    def audit_of(self, tree: int) -> Audit:
        return lambda record: self.audit({**record, "pass": tree + 1})


@dataclass(frozen=True)
class Level:
    """The rows of each node at one depth, from left to right."""

    rows: Sequence[Rows]
    parents: Sequence[int] = ()  # of each two nodes, in the level above
    depth: int = 0

    @classmethod
    def root(cls, rows: int) -> "Level":
        return cls([np.arange(rows, dtype=np.uint32)])

    def summed(self, min_cell: int) -> list[int]:
        """The nodes whose rows are summed: the root, and then the smaller of each two siblings,
        unless both are too small to split."""
        sizes = [len(rows) for rows in self.rows]
        families = [range(k, min(k + 2, len(sizes))) for k in range(0, len(sizes), 2)]
        return [
            min(family, key=sizes.__getitem__)
            for family in families
            if max(sizes[node] for node in family) >= 2 * min_cell
        ]

    def histograms(
        self, min_cell: int, above: Mapping[int, Integers], of: Callable[[Rows], Integers]
    ) -> dict[int, Integers]:
        """By node. A larger sibling's is its parent's less the smaller one's."""
        found = {}
        for node in self.summed(min_cell):
            found[node] = of(self.rows[node])
            if self.depth:
                found[node ^ 1] = above[self.parents[node // 2]] - found[node]
        return dict(sorted(found.items()))

    def below(self, lefts: Mapping[int, Flags]) -> "Level":
        """`lefts` says, for each node that is split, which of its rows go left."""
        parents = sorted(lefts)
        rows = [self.rows[k].compress(side) for k in parents for side in (lefts[k], ~lefts[k])]
        return Level(rows, parents, self.depth + 1)


def send_flags(peer: Peer, name: str, flags: Sequence[Flags]) -> None:
    if flags:
        peer.send_array(name, np.packbits(np.concatenate(flags)))


def receive_flags(peer: Peer, name: str, lengths: Mapping[int, int]) -> dict[int, Flags]:
    """As many for each node as `lengths` says."""
    if not lengths:
        return {}
    *starts, total = np.cumsum(list(lengths.values())).tolist()
    packed = peer.receive_array(name, np.uint8, (-(-total // 8),))
    flags = np.unpackbits(packed, count=total).view(np.bool_)
    return dict(zip(lengths, np.split(flags, starts), strict=True))


def send_members(peer: Peer, lefts: Mapping[int, Flags], audit: Audit) -> None:
    if lefts:
        MEMBERS.report(audit, sum(map(len, lefts.values())))
        send_flags(peer, MEMBERS.name, [lefts[node] for node in sorted(lefts)])


def receive_members(
    peer: Peer, level: Level, nodes: Sequence[int], min_cell: int, audit: Audit
) -> dict[int, Flags]:
    lengths = {node: len(level.rows[node]) for node in nodes}
    if lengths:
        MEMBERS.report(audit, sum(lengths.values()))
    lefts = receive_flags(peer, MEMBERS.name, lengths)
    for left in lefts.values():
        if not min_cell <= np.count_nonzero(left) <= len(left) - min_cell:
            refuse(peer, "a split leaves a node with fewer than min_cell rows")
    return lefts


def refuse(peer: Peer, fault: str) -> None:
    with peer.blamed():
        raise MalformedError(fault)
