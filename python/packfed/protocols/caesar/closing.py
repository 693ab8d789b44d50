"""With the weights open, each party has its part of every score: the bound, and the loss."""

import math

import numpy as np

from packfed.errors import JointError, MalformedError
from packfed.he.scheme import Integers
from packfed.job.protocols.caesar import WIDEST_BOUND
from packfed.models.arrays import Matrix, Vector
from packfed.net import Peer
from packfed.protocols.caesar.side import Side
from packfed.protocols.declarations.caesar import PAST_BOUND, REACH
from packfed.protocols.direct.link import LARGEST_SCORE, bounds_on
from packfed.protocols.direct.side import receive_numbers, rounded
from packfed.protocols.disclosure import LOSS, Audit

CELLS_AT_ONCE = 32
_GRIDS = (32, 512)  # cells across the partner's scores; the second only if the first cannot tell
_FURTHEST_HINT = 4  # times the bound: scores that pass it run wild, and say little of the true ones


def check_bound(peer: Peer, side: Side, scores: Vector, audit: Audit) -> float:
    """Refuse the model unless every row's score is within the bound. Gives a bound on either part.

    Within it the series is the sigmoid, and the loss is convex. So a model that passes, with a
    gradient near zero, is the true optimum, wherever the scores went on the way.
    """
    REACH.report(audit, 2)
    own = bounds_on(scores)
    peer.send_array(REACH.name, own)
    theirs = receive_numbers(peer, REACH.name, (2,))
    with peer.blamed():
        if theirs.min() < 1 or theirs.max() > 2 * LARGEST_SCORE:
            raise MalformedError("a bound on the scores is out of range")
    reach, bound = float((own + theirs).max()), side.waves.reach
    if reach <= bound:
        return reach
    low, high = theirs if side.outcome else own
    for cells in _GRIDS:
        edges = np.linspace(-low, high, cells + 1)
        surely, maybe = _count(peer.scope(cells), side, scores, edges, audit)
        if not maybe:
            return reach
        if surely:
            break
    raise _refusal(bound, reach, surely, maybe)


def open_loss(peer: Peer, side: Side, scores: Vector, reach: float, audit: Audit) -> float | None:
    """Open the mean weighted loss to the label holder.

    It is a constant, a term that is linear in the score, and a series of cosines.
    """
    session, outcome, waves = side.session, side.outcome, side.waves
    unit, largest = session.unit(1), reach + waves.half_period
    sizes = unit * np.sqrt(np.tile(waves.of_softplus, 2) / largest)[:, None]

    def factors(block: slice) -> Integers:
        turns = waves.turns(scores[block])
        if outcome is None:
            series = np.vstack([turns.real, turns.imag]) * sizes
            return rounded(np.vstack([series, scores[block] * (unit / largest)]))
        series = np.vstack([-turns.real, turns.imag]) * sizes
        slope = (0.5 - outcome.labels[block]) * unit
        return rounded(np.vstack([series, slope]) * outcome.weights[block])

    LOSS.report(audit, 1)
    if outcome is None:
        session.send_total(peer, LOSS.name, *session.encrypt_rowwise(peer, factors))
        return None
    [shares] = session.multiply_rowwise(peer, len(sizes) + 1, lambda block: [factors(block)])
    joint = session.open_total(peer, LOSS.name, shares) * largest / unit**2
    own = (0.5 - outcome.labels) * scores + math.log(2) + waves.of_softplus.sum()
    return float(joint + outcome.weights @ own) / len(scores)


def _count(peer: Peer, side: Side, scores: Vector, edges: Vector, audit: Audit) -> tuple[int, int]:
    """The rows that are past the bound wherever in its cell the partner's score is, and anywhere.

    The partner encrypts which cell it is, and the label holder answers for every cell.
    """
    session, bound = side.session, side.waves.reach
    cell = np.searchsorted(edges[1:-1], scores)
    counted = side.outcome.weights > 0 if side.outcome else np.ones(len(scores), np.bool_)
    parts = []
    for cells in np.arange(len(edges) - 1).reshape(-1, CELLS_AT_ONCE, 1):

        def chosen(block: slice, cells: Integers = cells) -> Integers:
            return np.asarray(cell[block] == cells, np.int64)

        def answers(block: slice, cells: Integers = cells) -> list[Integers]:
            least: Matrix = scores[block] + edges[cells]
            most: Matrix = scores[block] + edges[cells + 1]
            past = (least > bound) | (most < -bound), (most > bound) | (least < -bound)
            return [(each & counted[block]).astype(np.int64) for each in past]

        if side.outcome:
            parts.append(session.multiply_rowwise(peer, CELLS_AT_ONCE, answers, 2))
        else:
            parts.append(session.encrypt_rowwise(peer, chosen, 2))
    PAST_BOUND.report(audit, 2)
    counts = []
    for each in zip(*parts, strict=True):
        shares = [block for part in each for block in part]
        session.send_total(peer, PAST_BOUND.name, shares)
        counts.append(int(session.open_total(peer, PAST_BOUND.name, shares)))
    surely, maybe = counts
    with peer.blamed():
        if not 0 <= surely <= maybe <= len(scores):
            raise MalformedError("its counts of rows past the bound are impossible")
    return surely, maybe


def _refusal(bound: float, reach: float, surely: int, maybe: int) -> JointError:
    count = surely or maybe
    rows = "1 training row has" if count == 1 else f"{count:,} training rows have"
    where = "past" if surely else "past or very near"
    wider = min(reach, _FURTHEST_HINT * bound, WIDEST_BOUND)
    raise_it = (
        f"set score_bound = {wider:g} in [job] and train afresh; or " if wider > bound else ""
    )
    return JointError(
        f"{'at least ' * (0 < surely < maybe)}{rows} a score {where} score_bound = {bound:g}, "
        "so the model cannot be trusted",
        f"{raise_it}cap extreme values in the tables, or raise l2",
    )
