"""The link step of a Poisson fit, whose mean exp(u + v) is one product: exp(u) times exp(v).

No function is approximated. The factors have no natural bound, so each is scaled by its 4-norm:
by Hölder's inequality, the product's root mean square is at most the product of those. Two more
terms carry each factor's rounding error, which leaves the square root of it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from packfed.errors import MalformedError
from packfed.he.scheme import Integers
from packfed.models.arrays import Matrix, Vector, power_of_two_above, root_mean_square
from packfed.models.links import Factored, exponential
from packfed.net import Peer
from packfed.protocols.direct.side import Side, receive_numbers, rounded
from packfed.protocols.disclosure import FACTORS, LOSS, RATES
from packfed.protocols.shares import Shares

_COARSEST = 1e-3  # a residual's rounding step, over the mean count, that still gives the model
_PARTS = 3
_WIDEST = 2.0**60  # all norms past it, or below its inverse, are published as one value
_WIDEST_TERM = _WIDEST**3  # no factor that is within `_WIDEST` has a square past this


@dataclass(frozen=True)
class Rates:
    """This party's scores at one point, and the scales that both parties derive for its factor."""

    own: Vector
    scale: float  # of this party's factor
    size: float  # bounds either scaled factor's root mean square
    worth: float  # of 1 in the product

    @property
    def step(self) -> float:
        """What a row's residual is rounded to."""
        return self.worth * math.sqrt(max(self.size, 1))


def agree_rates(peer: Peer, side: Side, own: Vector) -> Rates | None:
    """Publish the factors' norms; None if they leave the residual too coarse."""
    factor = _factor(side, own)
    norms = [root_mean_square(factor), _four_norm(factor)]
    if side.outcome:
        norms.append(root_mean_square(side.outcome.weights * side.outcome.labels))
    count = 2 if side.outcome else 3
    RATES.report(side.audit, count)
    peer.send_array(RATES.name, ours := _published(norms))
    theirs = _receive_norms(peer, RATES.name, count)
    (u2, u4), (v2, v4, labels) = (theirs, ours) if side.outcome else (ours, theirs)
    worth = float(u4 * v4 + labels) / side.unit(side.design.unit) ** 2
    # Each factor's rounding error is multiplied by the other. These scales make the two equal.
    size = math.sqrt(u2 * v2 / worth)
    rates = Rates(own, size / float(ours[0]), size, worth)
    return rates if rates.step <= _COARSEST and max(*ours, *theirs) < _WIDEST else None


def share_residual(peer: Peer, side: Side, rates: Rates) -> Shares:
    session, factor = side.session, _factor(side, rates.own)[None] * rates.scale

    def terms(block: slice) -> Integers:
        return _split(side, factor[:, block], rates.size)

    if side.outcome is None:
        return session.encrypt_rowwise(peer, terms)[0]
    [means] = session.multiply_rowwise(peer, _PARTS, lambda b: [terms(b)])
    labels = session.as_shares(rounded(side.outcome.weights * side.outcome.labels / -rates.worth))
    return [mean + label for mean, label in zip(means, labels, strict=True)]


def share_quantity(
    peer: Peer,
    side: Side,
    rates: Rates,
    quantity: Factored,
    multipliers: Sequence[Callable[[slice], Vector]],
    unit: int,
) -> tuple[list[Shares], float]:
    """Shares of the quantity times each multiplier, and at the label holder what 1 is worth."""
    session, count = side.session, len(multipliers)
    if side.outcome is None:
        terms = quantity.of_partner(rates.own)
        norms = _published([_four_norm(term) for term in terms], _WIDEST_TERM)
        FACTORS.report(side.audit, len(norms))
        peer.send_array(FACTORS.name, norms)
        terms = terms * (unit / norms[:, None])
        return session.encrypt_rowwise(peer, lambda b: _split(side, terms[:, b], unit), count), 0.0

    terms = quantity.of_holder(rates.own, side.outcome.labels)
    FACTORS.report(side.audit, len(terms))
    terms = terms * _receive_norms(peer, FACTORS.name, len(terms), _WIDEST_TERM)[:, None]
    largest = max(sum(map(_four_norm, terms * each(slice(None)))) for each in multipliers)
    bound = power_of_two_above(largest or 1.0)

    def factors(block: slice) -> Iterator[Integers]:
        for each in multipliers:
            yield _split(side, terms[:, block] * (each(block) * (unit / bound)), unit)

    return session.multiply_rowwise(peer, _PARTS * len(terms), factors, count), bound / unit**2


def open_loss(peer: Peer, side: Side, rates: Rates, loss: Factored) -> float | None:
    """Open the mean weighted loss to the label holder, who adds the part that is its own."""
    outcome = side.outcome
    weights = outcome.weights if outcome else np.empty(0)
    [shares], worth = share_quantity(peer, side, rates, loss, [lambda b: weights[b]], side.unit(1))
    LOSS.report(side.audit, 1)
    if outcome is None:
        side.session.send_total(peer, LOSS.name, shares)
        return None
    total = side.session.open_total(peer, LOSS.name, shares) * worth
    return float(total + weights @ loss.rest(rates.own, outcome.labels)) / side.design.rows


def _factor(side: Side, scores: Vector) -> Vector:
    return exponential(scores) * (side.outcome.weights if side.outcome else 1.0)


def _split(side: Side, factors: Matrix, size: float) -> Integers:
    """Integers for F C = round(F) round(C) + (k dF) (C / k) + (F / k) (k dC) - dF dC.

    dF and dC are the rounding errors. With k^2 the factors' size, rounding the middle terms errs by
    about k, where the first term alone would err by k^2. The last is below 1/4, and is left out.
    """
    k, whole = math.sqrt(max(size, 1)), np.rint(factors)
    rest = [k * (factors - whole), factors / k]
    return rounded(np.vstack([whole, *(reversed(rest) if side.outcome else rest)]))


def _four_norm(values: Vector) -> float:
    largest = float(np.abs(values).max())
    return largest and largest * math.sqrt(root_mean_square((values / largest) ** 2))


def _published(norms: list[float], widest: float = _WIDEST) -> Vector:
    # `fmin` also replaces the NaN of a step that overflowed.
    return np.array([power_of_two_above(x) for x in np.fmin(norms, widest).clip(1 / widest)])


def _receive_norms(peer: Peer, name: str, count: int, widest: float = _WIDEST) -> Matrix:
    norms = receive_numbers(peer, name, (count,))
    with peer.blamed():
        if norms.min() < 1 / widest:
            raise MalformedError("a bound on a factor is out of range")
    return norms
