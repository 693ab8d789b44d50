"""Joint scoring, of held-out rows and new ones: the label holder learns the partner's scores."""

import numpy as np

from packfed.errors import InputError
from packfed.models.arrays import Vector
from packfed.net import Peer
from packfed.protocols.disclosure import SCORES, Audit
from packfed.protocols.group import Group, receive_mask, send_mask

_STEP = 2.0**-32  # of the score's unit
_MOST_STEPS = 2.0**60  # so that up to seven partners' sum fits 64 bits with its sign


def score_as_partner(peer: Peer, scores: Vector, audit: Audit) -> None:
    """`scores` is this party's `intercept + columns @ coefficients`, in the agreed order."""
    if not np.isfinite(scores).all():
        raise _overflow()
    SCORES.report(audit, len(scores))
    peer.send_array(SCORES.name, np.asarray(scores, np.float64))


def score_as_label_holder(peer: Peer, rows: int, audit: Audit) -> Vector:
    """The partner's part of the linear score of each of `rows` shared rows."""
    SCORES.report(audit, rows)
    return peer.receive_array(SCORES.name, np.float64, (rows,))


def add_score_as_partner(group: Group, scores: Vector, unit: float, audit: Audit) -> None:
    """Among several partners. Each two share a mask, which one adds and the other subtracts."""
    with np.errstate(over="ignore"):
        steps = np.rint(scores / unit / _STEP)
    if not (np.abs(steps) <= _MOST_STEPS).all():
        raise _overflow()
    masked = steps.astype(np.int64).view(np.uint64)
    for name in group.partners:
        if name > group.me:
            masked += send_mask(group.peers[name], len(scores))
    for name in group.partners:
        if name < group.me:
            masked -= receive_mask(group.peers[name], len(scores))
    SCORES.report(audit, len(scores))
    group.peers[group.holder].send_array(SCORES.name, masked)


def sum_scores_as_label_holder(group: Group, rows: int, unit: float, audit: Audit) -> Vector:
    """The sum of the partners' parts of each row's linear score, and no part alone."""
    SCORES.report(audit, rows)
    total = np.zeros(rows, np.uint64)
    for peer in group.peers.values():
        total += peer.receive_array(SCORES.name, np.uint64, (rows,))
    return total.view(np.int64).astype(np.float64) * (unit * _STEP)


def _overflow() -> InputError:
    return InputError(
        "a row's score overflows",
        "look for an absurdly large number in the table",
        public_cause="a score overflows",
    )
