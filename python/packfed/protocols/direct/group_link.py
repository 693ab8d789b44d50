"""The link step among three or more parties. It leaves shares with the label holder and the first
partner, and none with the further partners.

Linear: each partner and the label holder share weight * score, and a further partner hands its
share to the first. Logistic: a further partner splits its score between those two, as a phase
under a uniform mask, and they multiply their parts' sines and cosines row by row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from packfed.errors import MalformedError
from packfed.he.scheme import Integers
from packfed.models.arrays import Matrix, Vector, root_mean_square
from packfed.models.design import Design
from packfed.models.links import Link, ScaledOutcome
from packfed.models.waves import MARGIN, Phases, Waves
from packfed.protocols.direct.link import LARGEST_SCORE, bounds_on
from packfed.protocols.direct.side import receive_numbers, rounded
from packfed.protocols.disclosure import BOUNDS, LOSS, Audit
from packfed.protocols.group import Group, GroupSession, receive_mask, send_mask
from packfed.protocols.shares import Shares

WIDEST_REACH = 768  # of a logistic score: 876 terms


@dataclass(frozen=True)
class Member:
    """One party in a run. Only the label holder has an outcome."""

    session: GroupSession
    link: Link
    design: Design
    outcome: ScaledOutcome | None
    weighted: bool
    audit: Audit


@dataclass(frozen=True)
class Scores:
    """This party's scores at one point, and what all know of the sum of theirs."""

    own: Vector
    clamped: Vector
    reach: float  # bounds the sum's size
    waves: Waves  # for the sum of the clamped scores


def gather(group: Group, name: str, own: Vector) -> Matrix:
    """Every party's numbers, in order of name, so that all add them up alike."""
    for peer in group.peers.values():
        peer.send_array(name, own)
    found = {party: receive_numbers(peer, name, own.shape) for party, peer in group.peers.items()}
    return np.array([values for _, values in sorted((found | {group.me: own}).items())])


def agree_scores(group: Group, member: Member, parameters: Vector) -> Scores | None:
    """Publish bounds on the scores; None if they are out of range."""
    own = member.design.scores(parameters) + (member.outcome.offsets if member.outcome else 0)
    BOUNDS.report(member.audit, 2 * len(group.peers))
    names, bounds = sorted([group.me, *group.peers]), gather(group, BOUNDS.name, bounds_on(own))
    for name, peer in group.peers.items():
        with peer.blamed():
            if bounds[names.index(name)].min() < 1:
                raise MalformedError("a bound on the scores is below 1")
    if bounds.max() > LARGEST_SCORE:
        return None
    reach = float(bounds.sum(axis=0).max())
    # Past all the others' bounds and the margin, one party's score changes no row's sigmoid.
    widest = int(bounds.max(axis=1).argmax())
    others = bounds.sum(axis=0) - bounds[widest]
    bounds[widest] = np.minimum(bounds[widest], others[::-1] + MARGIN)
    low, high = bounds[names.index(group.me)]
    waves = Waves(float(bounds.sum(axis=0).max()))
    if member.link.binary and waves.reach > WIDEST_REACH:
        return None
    return Scores(own, own.clip(-low, high), reach, waves)


def share_residual(group: Group, member: Member, scores: Scores) -> tuple[Shares, float, float]:
    """Shares of the weighted residual, what 1 in them is worth, and the step it is rounded to."""
    session, outcome = member.session, member.outcome
    unit = session.unit(member.design.unit)
    if member.link.binary:
        worth, step = 1 / unit**2, unit
        sizes = unit * np.sqrt(scores.waves.of_sigmoid)
        shares = _share_waves(group, member, scores, sizes, lambda b: [np.cos(b), np.sin(b)])
        rest = 0.5 - outcome.labels if outcome else scores.own
    else:
        worth, step = scores.reach / unit**2, unit if member.weighted else 1
        factor = outcome.weights * step if outcome else scores.own / (worth * step)
        shares, rest = _share_products(group, session, factor[None]), scores.own
    if outcome:
        shares = _plus(shares, session.as_shares(rounded(outcome.weights * rest / worth)))
    return shares, worth, worth * step


def open_loss(group: Group, member: Member, scores: Scores) -> float | None:
    """Open the mean weighted loss to the label holder; for linear, all but half its slope.

    With s the whole score and o its offset, s^2 = s o + s (s - o), and the mean of the second term
    is the slope as all parameters are scaled up. So no two partners' scores need be multiplied.
    """
    session, outcome, own = member.session, member.outcome, scores.own
    unit, waves = session.unit(1), scores.waves
    if member.link.binary:
        # Past the clamp the loss is straight, and the series is not: the excess makes that up.
        terms, bound = np.array([own, np.abs(own - scores.clamped)]), 2 * scores.reach + MARGIN
        constant = math.log(2) + float(waves.of_softplus.sum())
        factors = np.array([0.5 - outcome.labels, np.full_like(own, 0.5)]) if outcome else terms
    else:
        terms, bound, constant = own[None], scores.reach, 0.0
        factors = outcome.offsets[None] / 2 if outcome else terms
    size = 1.0
    if outcome:
        factors = factors * outcome.weights
        size = 1.0 if member.link.binary else root_mean_square(factors[0]) or 1.0
    shares = _share_products(group, session, factors * (unit / (size if outcome else bound)))
    if member.link.binary:
        sizes = unit * np.sqrt(waves.of_softplus / bound)
        series = _share_waves(group, member, scores, sizes, lambda b: [np.sin(b), -np.cos(b)])
        shares = _plus(shares, series)

    LOSS.report(member.audit, 1)
    if group.me == group.first:
        session.send_total(group.peers[group.holder], LOSS.name, shares)
    if outcome is None:
        return None
    total = session.open_total(group.peers[group.first], LOSS.name, shares) * size * bound / unit**2
    return float(total + (factors * terms).sum() + constant * outcome.weights.sum()) / len(own)


def _share_products(group: Group, session: GroupSession, factors: Matrix) -> Shares:
    """Shares of the label holder's factors times the sum of the partners', added over the terms."""
    whole, peers = rounded(factors), group.peers
    if group.me == group.holder:
        each = [
            session.multiply_rowwise(peer, len(whole), lambda b: [whole[:, b]])[0]
            for peer in peers.values()
        ]
        return _plus(*each)
    [shares] = session.encrypt_rowwise(peers[group.holder], lambda b: whole[:, b])
    if group.me != group.first:
        session.hand_over(peers[group.first], shares)
        return []
    for name in group.partners[1:]:
        shares = session.take_over(peers[name], shares)
    return shares


def _share_waves(
    group: Group,
    member: Member,
    scores: Scores,
    sizes: Vector,
    of_holder: Callable[[Matrix], list[Matrix]],
) -> Shares:
    """Shares of the weight times the sum over the harmonics of size^2 * (sin a, cos a) . f(b).

    a and b are the first partner's and the label holder's parts of the angle, and f `of_holder`.
    """
    session, outcome, waves = member.session, member.outcome, scores.waves
    phases = _split(group, waves.phases(scores.clamped))
    if phases is None:
        return []
    scales = np.tile(sizes, 2)[:, None]

    def factors(block: slice) -> Integers:
        angles = waves.angles(phases[block])
        parts = of_holder(angles) if outcome else [np.sin(angles), np.cos(angles)]
        return rounded(np.vstack(parts) * scales * (outcome.weights[block] if outcome else 1.0))

    if outcome is None:
        return session.encrypt_rowwise(group.peers[group.holder], factors)[0]
    first = group.peers[group.first]
    return session.multiply_rowwise(first, len(scales), lambda b: [factors(b)])[0]


def _split(group: Group, phases: Phases) -> Phases | None:
    """Two parts of the sum of all parties' phases; None at a further partner."""
    peers, further = group.peers, group.partners[1:]
    if group.me in further:
        mask = send_mask(peers[group.holder], len(phases))
        peers[group.first].send_array("phases", phases + mask)
        return None
    for name in further:
        if group.me == group.holder:
            phases -= receive_mask(peers[name], len(phases))
        else:
            phases += peers[name].receive_array("phases", np.uint64, phases.shape)
    return phases


def _plus(*vectors: Shares) -> Shares:
    return [sum(block[1:], block[0]) for block in zip(*vectors, strict=True)]
