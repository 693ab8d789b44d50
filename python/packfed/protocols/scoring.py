"""Joint scoring, of held-out rows and new ones: the label holder learns the partner's scores."""

import numpy as np

from packfed.errors import InputError
from packfed.models.arrays import Vector
from packfed.net import Peer
from packfed.protocols.disclosure import SCORES, Audit


def score_as_partner(peer: Peer, scores: Vector, audit: Audit) -> None:
    """`scores` is this party's `intercept + columns @ coefficients`, in the agreed order."""
    if not np.isfinite(scores).all():
        raise InputError(
            "a row's score overflows",
            "look for an absurdly large number in the table",
            public_cause="a score overflows",
        )
    SCORES.report(audit, len(scores))
    peer.send_array(SCORES.name, np.asarray(scores, np.float64))


def score_as_label_holder(peer: Peer, rows: int, audit: Audit) -> Vector:
    """The partner's part of the linear score of each of `rows` shared rows."""
    SCORES.report(audit, rows)
    return peer.receive_array(SCORES.name, np.float64, (rows,))
