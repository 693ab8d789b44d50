"""The link step: shares of a function of u + v, where the partner holds u and the label holder v.

The partner encrypts its interpolation weights. The label holder multiplies them row by row with
the function at each node + v, its labels and row weights folded in, and masks the result.
A Poisson fit needs no interpolation, and each step here hands it to `counts`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from packfed.errors import MalformedError
from packfed.he.scheme import Integers
from packfed.models.arrays import Vector, power_of_two_above
from packfed.models.links import Factored, Quantity
from packfed.models.waves import MARGIN
from packfed.net import Peer
from packfed.protocols.direct import counts
from packfed.protocols.direct.counts import Rates
from packfed.protocols.direct.side import Side, rounded
from packfed.protocols.disclosure import BOUNDS, CLAMPED, LOSS
from packfed.protocols.shares import Shares

CAPS = (64, 128, 256)
MOST_TERMS = 1024  # above the rank at the last cap
LARGEST_SCORE = 2.0**24  # keeps every factor within 63 bits


@dataclass(frozen=True)
class Scores:
    """This party's scores at one point, and what both parties know of them."""

    own: Vector
    low: float  # the interval to which u is clamped
    high: float
    reach: float  # bounds |u + v|
    clamped: bool = False  # whether u's bounds pass that interval


def bounds_on(scores: Vector) -> Vector:
    """How far they reach below zero and above it, as powers of two."""
    # All that is out of range, a step that overflowed included, is published as one value.
    ends = np.fmin([-scores.min(), scores.max()], 2 * LARGEST_SCORE)
    return np.array([power_of_two_above(max(1.0, end)) for end in ends])


def close_bounds_on(scores: Vector) -> Vector:
    """The same to three significant bits, which saves a large table up to a third of its nodes."""
    eighths = bounds_on(scores) / 8
    ends = np.fmin([-scores.min(), scores.max()], 8 * eighths).clip(1)
    bounds: Vector = np.ceil(ends / eighths) * eighths
    return bounds


def agree_scores(
    peer: Peer, side: Side, own: Vector, bounding: Callable[[Vector], Vector] = bounds_on
) -> Scores | Rates | None:
    """Publish bounds on the scores and settle the clamping; None if they are out of range."""
    if side.link.counts:
        return counts.agree_rates(peer, side, own)
    bounds = bounding(own)
    BOUNDS.report(side.audit, 2)
    theirs = peer.exchange_array(BOUNDS.name, bounds)
    with peer.blamed():
        if theirs.min() < 1:
            raise MalformedError("a bound on the scores is below 1")
    u, v = (theirs, bounds) if side.outcome else (bounds, theirs)
    if max(*u, *v) > LARGEST_SCORE:
        return None
    scores = Scores(own, -float(u[0]), float(u[1]), float(max(u + v)))
    if not side.link.binary:
        return scores

    # Past the other side's bound and the margin, no row's sigmoid changes.
    low, high = max(scores.low, -float(v[1]) - MARGIN), min(scores.high, float(v[0]) + MARGIN)
    for cap in CAPS:
        if max(-low, high) <= cap or _count_clamped(peer.scope(cap), side, own, cap) == 0:
            low, high = max(low, -cap), min(high, cap)
            return Scores(own, low, high, scores.reach, (low, high) != (scores.low, scores.high))
    return None


def _count_clamped(peer: Peer, side: Side, own: Vector, cap: int) -> float:
    """The rows where clamping u at `cap` would matter, since v nearly cancels it."""
    session = side.session
    if side.outcome:
        far = np.array([own > cap - MARGIN, own < MARGIN - cap]) & (side.outcome.weights > 0)
        [shares] = session.multiply_rowwise(peer, 2, lambda b: [far[:, b].astype(np.int64)])
    else:
        far = np.array([own < -cap, own > cap])
        [shares] = session.encrypt_rowwise(peer, lambda b: far[:, b].astype(np.int64))
    CLAMPED.report(side.audit, 1)
    session.send_total(peer, CLAMPED.name, shares)
    return session.open_total(peer, CLAMPED.name, shares)


def share_quantity(
    peer: Peer,
    side: Side,
    scores: Scores | Rates,
    quantity: Quantity | Factored,
    multipliers: Sequence[Callable[[slice], Vector]],
) -> tuple[list[Shares], float]:
    """Shares of the quantity times each multiplier, and what 1 in them is worth.

    The label holder's multipliers have a root mean square of at most 1. The partner only counts.
    """
    unit = side.unit(side.design.unit)
    if isinstance(scores, Rates):
        assert isinstance(quantity, Factored)
        return counts.share_quantity(peer, side, scores, quantity, multipliers, unit)
    assert isinstance(quantity, Quantity)
    basis, bound = quantity.basis(scores.low, scores.high), quantity.bound(scores.reach)
    session, outcome, count = side.session, side.outcome, len(multipliers)
    worth = bound / unit**2
    if outcome is None:
        return session.encrypt_rowwise(
            peer, lambda b: basis.weights(scores.own[b], unit), count
        ), worth

    def factors(block: slice) -> Iterator[Integers]:
        values = quantity.at(basis.nodes, scores.own[block], outcome.labels[block])
        return (rounded(values * (each(block) * (unit / bound))) for each in multipliers)

    return session.multiply_rowwise(peer, basis.rank, factors, count), worth


def share_residual(peer: Peer, side: Side, scores: Scores | Rates) -> tuple[Shares, float, float]:
    """Shares of the weighted residual, what 1 in them is worth, and the step it is rounded to."""
    if isinstance(scores, Rates):
        return counts.share_residual(peer, side, scores), scores.worth, scores.step
    if not side.link.binary and not side.weighted:  # u and v - y are shares of it already
        worth = scores.reach / side.unit(side.design.unit) ** 2
        return side.session.as_shares(rounded(scores.own / worth)), worth, worth
    weights = side.outcome.weights if side.outcome else np.empty(0)
    [shares], worth = share_quantity(peer, side, scores, side.link.residual, [lambda b: weights[b]])
    return shares, worth, worth * side.unit(side.design.unit)


@dataclass(frozen=True)
class SharedLoss:
    shares: Shares
    worth: float  # of 1 in their total

    def open(self, peer: Peer, side: Side) -> float | None:
        """Open the mean weighted loss to the label holder."""
        LOSS.report(side.audit, 1)
        if side.outcome is None:
            side.session.send_total(peer, LOSS.name, self.shares)
            return None
        return side.session.open_total(peer, LOSS.name, self.shares) * self.worth


def open_loss(peer: Peer, side: Side, scores: Scores | Rates) -> float | None:
    if isinstance(scores, Rates):
        assert isinstance(side.link.loss, Factored)
        return counts.open_loss(peer, side, scores, side.link.loss)
    return share_loss(peer, side, scores, with_residual=False)[0].open(peer, side)


def share_loss(
    peer: Peer, side: Side, scores: Scores, *, with_residual: bool
) -> tuple[SharedLoss, Shares]:
    """Shares of the weighted loss and, from the same ciphertexts, of a logistic residual if asked.

    The loss is not flat past the clamp, as the residual is, but straight. Two more terms extend it.
    """
    loss, residual = side.link.loss, side.link.residual
    assert isinstance(loss, Quantity)
    assert isinstance(residual, Quantity)
    session, outcome, count = side.session, side.outcome, 1 + with_residual
    unit = side.unit(side.design.unit if with_residual else 1)
    basis, bound = loss.basis(scores.low, scores.high), loss.bound(scores.reach)
    ends = np.array([basis.low, basis.high] if scores.clamped else [])
    # The loss's factors take the bits that a product with the columns would.
    wide = side.unit(1) ** 2 // unit if with_residual else unit

    def weights(block: slice) -> Integers:
        u = scores.own[block]
        if not scores.clamped:
            return basis.weights(u, unit)
        excess = np.array([np.minimum(u - basis.low, 0), np.maximum(u - basis.high, 0)])
        return np.vstack([basis.weights(u, unit), rounded(excess * unit)])

    def factors(block: slice) -> Iterator[Integers]:
        assert outcome
        rows = scores.own[block], outcome.labels[block]
        values = np.vstack([loss.at(basis.nodes, *rows), residual.at(ends, *rows)])
        yield rounded(values * (outcome.weights[block] * (wide / bound)))
        if with_residual:
            values[: basis.rank], values[basis.rank :] = residual.at(basis.nodes, *rows), 0
            yield rounded(values * (outcome.weights[block] * unit))

    if outcome is None:
        shares, *rest = session.encrypt_rowwise(peer, weights, count)
    else:
        shares, *rest = session.multiply_rowwise(peer, basis.rank + len(ends), factors, count)
    return SharedLoss(shares, bound / (unit * wide * side.design.rows)), rest[0] if rest else []
