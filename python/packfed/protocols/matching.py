"""Id matching: Diffie-Hellman private set intersection on ristretto255.

Each party learns which of its ids the other holds too, and how many ids the other has.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from packfed._core import psi
from packfed.errors import InputError
from packfed.net import Peer, Record


@dataclass(frozen=True)
class Match:
    """`rows[i]` is where this party holds the i-th shared id; `peer_count` is all the peer's ids.

    The order is that of a public hash of the ids. So it is the same at both parties and in every
    run, and says nothing of either table's order.
    """

    rows: NDArray[np.int64]
    peer_count: int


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


def _flatten(ids: pl.Series) -> tuple[bytes, NDArray[np.uint32]]:
    """The ids end to end, and the length of each."""
    # A repeat would show to the peer as two equal points, and put the parties' rows out of step.
    if ids.null_count() or ids.n_unique() < len(ids):
        raise ValueError("ids to match must be distinct and not null")
    return ids.str.join("").item().encode(), ids.str.len_bytes().to_numpy()
