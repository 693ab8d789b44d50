"""Where a stopped run goes on. The shares of one epoch fit only each other, so both go back to it.

A party ends an epoch only with the other, who has by then saved the one before. So each keeps its
last two, and one of them is common.
"""

from collections.abc import Collection

from pydantic import Field

from packfed.net import Peer, Record
from packfed.protocols.declarations.split import PROGRESS
from packfed.protocols.disclosure import Audit

KEPT = 2


class _Progress(Record):
    epochs: list[int] = Field(max_length=KEPT)


def last_common_epoch(peer: Peer, saved: Collection[int], audit: Audit) -> int:
    """The most epochs after which both have saved; 0 to start afresh."""
    PROGRESS.report(audit, 1)
    theirs = peer.exchange_record(PROGRESS.name, _Progress(epochs=sorted(saved)[-KEPT:]))
    return max(set(saved).intersection(theirs.epochs), default=0)
