"""Id matching by oblivious transfer, as tasks that `Workers` run here or on a cluster.

Hashing takes a span of ids, and every other task one shard. The receiver's tasks repeat exactly if
they are run again. The sender's shuffle afresh, and return the message with its order, of which
one pair is used.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed._core import psi
from packfed.he.blocks import streamed
from packfed.models.spans import MOST_JOBS, Workers, cuts_of
from packfed.net import Peer

Progress = Callable[[int, int], None]
Places = NDArray[np.uint32]


def as_receiver(
    peer: Peer, ids: pl.Series, peer_count: int, progress: Progress, workers: Workers
) -> Places:
    counts, secret = (len(ids), peer_count), os.urandom(32)
    plan, offer = psi.Plan(*counts), psi.offer(secret)
    peer.send("offer", offer)
    shards = _Shards(ids, offer, plan.shards, workers)
    with peer.blamed():
        own = workers.resident(_receiver, counts, secret, peer.receive("choices", plan.choices))
        jobs = ((own, "corrections", shard, shards.ranks(shard)) for shard in range(plan.shards))
        made, awaiting = workers.run(_call, jobs), deque[Any]()

        def send(*_: object) -> None:
            corrections, tags = next(made)
            peer.send("corrections", corrections)
            awaiting.append(tags)

        # The sender may take that many shards before it answers the first.
        answers = (
            (own, "compare", awaiting.popleft(), peer.receive("tags", plan.tags))
            for _ in streamed(range(plan.shards), send, MOST_JOBS)
        )
        outcomes = []
        for outcome in workers.run(_call, answers):
            outcomes.append(outcome)
            progress(len(outcomes), plan.shards)
    for verdicts, _ in outcomes:
        peer.send("verdicts", verdicts)
    return shards.rows_of(shared for _, shared in outcomes)


def as_sender(
    peer: Peer, ids: pl.Series, peer_count: int, progress: Progress, workers: Workers
) -> Places:
    counts = peer_count, len(ids)
    plan = psi.Plan(*counts)
    with peer.blamed():
        offer = peer.receive("offer", plan.offer)
        own = workers.resident(_sender, counts, os.urandom(32), offer)
        peer.send("choices", *workers.run(_call, [(own, "choices")]))
        shards = _Shards(ids, offer, plan.shards, workers)
        jobs = (
            (own, "tags", shard, shards.ranks(shard), peer.receive("corrections", plan.corrections))
            for shard in range(plan.shards)
        )
        orders = []
        for tags, order in workers.run(_call, jobs):
            peer.send("tags", tags)
            orders.append(order)
            progress(len(orders), plan.shards)
        return shards.rows_of(
            psi.marked(x, peer.receive("verdicts", plan.verdicts)) for x in orders
        )


def flatten(ids: pl.Series) -> tuple[bytes, NDArray[np.uint32]]:
    """The ids end to end, and the length of each."""
    return ids.str.join("").item().encode(), ids.str.len_bytes().to_numpy()


class _Shards:
    """A party's ids, hashed to their ranks and dealt by the offer's hash."""

    def __init__(self, ids: pl.Series, offer: bytes, count: int, workers: Workers) -> None:
        cuts = cuts_of(len(ids))
        self._ranks, dealt = np.empty((len(ids), 2), np.uint64), np.empty(len(ids), np.uint16)
        jobs = ((*flatten(ids[cut]), offer, count) for cut in cuts)
        for cut, part in zip(cuts, workers.run(_deal, jobs), strict=True):
            self._ranks[cut], dealt[cut] = part
        ends = np.bincount(dealt, minlength=count).cumsum()
        self._members = np.split(dealt.argsort(kind="stable").astype(np.uint32), ends[:-1])

    def ranks(self, shard: int) -> NDArray[np.uint64]:
        return self._ranks.take(self._members[shard], axis=0)

    def rows_of(self, shared: Iterable[Places]) -> Places:
        """From places in each shard, the rows in the order of their ranks."""
        found = np.zeros(len(self._ranks), np.bool_)
        for members, places in zip(self._members, shared, strict=True):
            found[members[places]] = True
        return psi.in_order(self._ranks, found)


# The compiled module's classes and functions have no pickled form.
def _receiver(counts: tuple[int, int], secret: bytes, choices: bytes) -> psi.Receiver:
    return psi.Receiver(psi.Plan(*counts), secret, choices)


def _sender(counts: tuple[int, int], secret: bytes, offer: bytes) -> psi.Sender:
    return psi.Sender(psi.Plan(*counts), secret, offer)


def _deal(*arguments: Any) -> tuple[NDArray[np.uint64], NDArray[np.uint16]]:
    return psi.deal(*arguments)


def _call(side: psi.Receiver | psi.Sender, step: str, *arguments: Any) -> Any:
    return getattr(side, step)(*arguments)
