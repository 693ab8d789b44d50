"""From shares of the scores to shares of the gradient.

With a and b the partner's and the label holder's shares of a score, and w the frequencies,

    residual = 1/2 - label + sum of amplitude * (sin(w a) cos(w b) + cos(w a) sin(w b))

The partner encrypts its sines and cosines, and the label holder multiplies row by row. That gives
shares of the residual, and each party's columns then multiply the other's encrypted share.

PackVFL's level reduction (its Eq. 7) has the label holder fold a column into its own factors, so
that the partner's ciphertexts give that column's gradient in one product. Its slots are not summed
under encryption: each party sums its share of them (lazy rotate-and-sum), which is safe because
every slot has a uniform mask of its own. The cleartext term joins unsummed, one piece in each slot,
so that the same sum takes it in (inverse rotate-and-sum).
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from packfed.he.scheme import Integers
from packfed.models.arrays import Vector
from packfed.net import Peer
from packfed.protocols.caesar.arithmetic import as_integers
from packfed.protocols.caesar.scores import Shared
from packfed.protocols.caesar.side import Side
from packfed.protocols.direct.side import rounded
from packfed.protocols.shares import Shares

_LARGEST_UNIT = 1 << 16  # as fine as the series, and its square times a 32-bit entry fits 63 bits


def gradient_unit(side: Side) -> Fraction:
    """What 1 in a share of the mean gradient is worth."""
    return Fraction(1, side.design.rows * side.design.unit * _unit(side) ** 2)


def share_gradient(peer: Peer, side: Side, scores: Vector) -> Shared:
    """Of the mean loss, without the penalty."""
    link = _link_as_label_holder if side.outcome else _link_as_partner
    residual, *unsummed = link(peer.scope("link"), side, scores)
    own, theirs = map(as_integers, side.session.share_product(peer, side.matrix, residual))
    folded = np.array([sum(as_integers(b.total())[0] for b in each) for each in unsummed], object)
    if side.outcome:
        return Shared(np.concatenate([own, folded]), theirs)
    return Shared(own, np.concatenate([theirs, folded]))


def _link_as_partner(peer: Peer, side: Side, scores: Vector) -> list[Shares]:
    def factors(block: slice) -> Integers:
        turns = side.waves.turns(scores[block])
        return rounded(np.vstack([turns.imag, turns.real]) * _sizes(side))

    return side.session.encrypt_rowwise(peer, factors, 1 + side.folded)


def _link_as_label_holder(peer: Peer, side: Side, scores: Vector) -> list[Shares]:
    """Shares of each row's weighted residual, and then of that times each folded column."""
    session, outcome, design = side.session, side.outcome, side.design
    assert outcome
    columns = design.columns[design.size - side.folded :]

    def factors(block: slice) -> Iterator[Integers]:
        turns = side.waves.turns(scores[block] + outcome.offsets[block])
        own = rounded(np.vstack([turns.real, turns.imag]) * _sizes(side) * outcome.weights[block])
        yield own
        yield from (own * column[block] for column in columns)

    series = session.multiply_rowwise(peer, len(_sizes(side)), factors, 1 + side.folded)
    clear = rounded(outcome.weights * (0.5 - outcome.labels) * _unit(side) ** 2)
    pieces = map(session.as_shares, [clear, *(clear * columns)])
    return [
        [a + b for a, b in zip(*pair, strict=True)] for pair in zip(series, pieces, strict=True)
    ]


def _unit(side: Side) -> int:
    """The scale of each factor. It keeps a gradient within t/8, so that it can be rescaled."""
    return min(_LARGEST_UNIT, side.session.unit(4 * side.design.unit))


def _sizes(side: Side) -> Vector:
    return np.tile(_unit(side) * np.sqrt(side.waves.of_sigmoid), 2)[:, None]
