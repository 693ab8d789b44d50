"""Id matching: private set intersection, by Diffie-Hellman or, for large sets, oblivious transfer.

Each party learns which of its ids the other holds too, and how many ids the other has. Among more
than two, the label holder matches with each partner, and tells it which of those ids all hold.
"""

import os
import secrets
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from packfed._core import psi
from packfed.errors import InputError
from packfed.models.spans import Workers
from packfed.net import Peer, Record
from packfed.protocols.disclosure import COMMON_IDS, Audit
from packfed.protocols.group import Group
from packfed.protocols.transfers import Progress, as_receiver, as_sender, flatten

_MANY_IDS = 10_000  # Below this, blinding takes a fraction of a second, and sends less.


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


class _Preference(Record):
    thin_link: bool
    lot: str = Field(pattern=r"^[0-9a-f]{32}$")  # decides who receives, between equal counts


def match_ids(
    peer: Peer,
    ids: pl.Series,
    progress: Progress = lambda done, total: None,
    workers: Workers | None = None,
) -> Match:
    """Both parties call this, with distinct text ids and no nulls."""
    if len(ids) > psi.MAX_IDS:
        raise InputError(f"{len(ids):,} ids are too many to match; the limit is {psi.MAX_IDS:,}")
    # A repeat would show to the peer as two equal points, and put the parties' rows out of step.
    if ids.null_count() or ids.n_unique() < len(ids):
        raise ValueError("ids to match must be distinct and not null")
    peer_count = peer.exchange_record("count", _Count(ids=len(ids))).ids
    way = _by_blinding
    if max(len(ids), peer_count) >= _MANY_IDS:
        thin = os.environ.get("PACKFED_THIN_LINK", "") not in ("", "0")
        own = _Preference(thin_link=thin, lot=secrets.token_hex(16))
        theirs = peer.exchange_record("preference", own)
        if not (thin or theirs.thin_link):
            receives = (len(ids), own.lot) < (peer_count, theirs.lot)
            way = partial(as_receiver if receives else as_sender, workers=workers or Workers())
    return Match(way(peer, ids, peer_count, progress).astype(np.int64), peer_count)


def _by_blinding(
    peer: Peer, ids: pl.Series, peer_count: int, progress: Progress
) -> NDArray[np.uint32]:
    matcher = psi.Matcher(*flatten(ids), peer_count)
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
    return matcher.shared()


def match_in_group(group: Group, ids: pl.Series, audit: Audit, progress: Progress) -> Match:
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
