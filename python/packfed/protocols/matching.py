"""Id matching: Diffie-Hellman private set intersection on ristretto255.

Each party learns which of its ids the other holds too, and how many ids the other has. Among more
than two, the label holder matches with each partner, and tells it which of those ids all hold.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from packfed._core import psi
from packfed.errors import InputError
from packfed.net import Peer, Record
from packfed.protocols.disclosure import COMMON_IDS, Audit
from packfed.protocols.group import Group


@dataclass(frozen=True)
class Match:
    """`rows[i]` is where this party holds the i-th shared id; `peer_count` is all the peer's ids.

    The order is that of a public hash of the ids. So it is the same at both parties and in every
    run, and says nothing of either table's order.
    """

    rows: NDArray[np.int64]
    peer_count: int  # of several partners, the least
    pairs: dict[str, "Match"] = field(default_factory=dict)  # in a group, with each party met


class _Count(Record):
    ids: int = Field(ge=0, le=psi.MAX_IDS)


def match_ids(
    peer: Peer, ids: pl.Series, progress: Callable[[int, int], None] = lambda done, total: None
) -> Match:
    """Both parties call this, with distinct text ids and no nulls. `progress` counts both sets."""
    if len(ids) > psi.MAX_IDS:
        raise InputError(f"{len(ids):,} ids are too many to match; the limit is {psi.MAX_IDS:,}")
    peer_count = peer.exchange_record("count", _Count(ids=len(ids))).ids
    matcher = psi.Matcher(*_flatten(ids), peer_count)
    done, total = 0, len(ids) + peer_count

    while points := matcher.blind():
        peer.send("blinded", points)
        progress(done := done + len(points) // psi.POINT_BYTES, total)
    with peer.blamed():
        while size := matcher.points_due():
            peer.send("tags", matcher.answer(peer.receive("blinded", size)))
            progress(done := done + size // psi.POINT_BYTES, total)
        while size := matcher.tags_due():
            matcher.accept(peer.receive("tags", size))
    return Match(matcher.shared().astype(np.int64), peer_count)


def match_in_group(
    group: Group, ids: pl.Series, audit: Audit, progress: Callable[[int, int], None]
) -> Match:
    """The ids that every party holds. Leaving ids out of two parties' order keeps it agreed."""
    if group.me != group.holder:
        holder = group.peers[group.holder]
        pair = match_ids(holder, ids, progress)
        COMMON_IDS.report(audit, len(pair.rows))
        common = holder.receive_array(COMMON_IDS.name, np.bool_, pair.rows.shape)
        return Match(pair.rows[common], pair.peer_count, {group.holder: pair})

    def met(place: int, peer: Peer) -> Match:
        count = len(group.peers)
        return match_ids(peer, ids, lambda done, all_: progress(place * all_ + done, count * all_))

    pairs = {peer.name: met(place, peer) for place, peer in enumerate(group.peers.values())}
    holders = np.bincount(
        np.concatenate([pair.rows for pair in pairs.values()]), minlength=len(ids)
    )
    common = holders == len(pairs)
    COMMON_IDS.report(audit, sum(len(pair.rows) for pair in pairs.values()))
    for name, pair in pairs.items():
        group.peers[name].send_array(COMMON_IDS.name, common[pair.rows])
    rows = pairs[group.first].rows
    return Match(rows[common[rows]], min(pair.peer_count for pair in pairs.values()), pairs)


def _flatten(ids: pl.Series) -> tuple[bytes, NDArray[np.uint32]]:
    """The ids end to end, and the length of each."""
    # A repeat would show to the peer as two equal points, and put the parties' rows out of step.
    if ids.null_count() or ids.n_unique() < len(ids):
        raise ValueError("ids to match must be distinct and not null")
    return ids.str.join("").item().encode(), ids.str.len_bytes().to_numpy()
