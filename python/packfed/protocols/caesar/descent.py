"""The passes. Both parties take the same steps, each on its own shares."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from packfed.batch.fixed import Fixed
from packfed.models.arrays import Vector
from packfed.models.momentum import RATE, Schedule
from packfed.net import Peer
from packfed.protocols.caesar.checkpoint import KEPT, Checkpoint, Progress, State, agree_start
from packfed.protocols.caesar.gradient import gradient_unit, share_gradient
from packfed.protocols.caesar.scores import Shared
from packfed.protocols.caesar.side import Side
from packfed.protocols.declarations.caesar import PROGRESS, WEIGHTS
from packfed.protocols.disclosure import Audit

_LENGTH_UNIT = Fraction(1, 1 << 30)  # a gradient's length is at most about 2, so its square fits t


def descend(
    peer: Peer,
    side: Side,
    size: int,
    schedule: Schedule,
    audit: Audit,
    on_pass: Callable[[Progress], None] | None,
    resume: Checkpoint | None,
) -> Vector:
    """Pass over the rows until the schedule stops, and open each party's own weights to it.

    `size` counts both parties' weights. They start at zero, which is no secret.
    """
    attempt, start = agree_start(peer, resume, size, audit)
    weights = momentum = np.zeros(size, object)
    states = [start] if start else []
    if start:
        weights, momentum = _from_text(start.weights), _from_text(start.momentum)
        for length in start.lengths:
            schedule.advance(length)

    while not schedule.stop:
        number = len(schedule.history) + 1
        PROGRESS.report(lambda record: audit({**record, "pass": len(schedule.history) + 1}), 1)
        weights, momentum = one_pass(peer.scope(number), side, schedule, weights, momentum)
        shares = {"weights": _to_text(weights), "momentum": _to_text(momentum)}
        states = [*states, State(attempt=attempt, lengths=tuple(schedule.history), **shares)]
        del states[:-KEPT]
        if on_pass:
            checkpoint = Checkpoint(states=tuple(states))
            on_pass(Progress(schedule.history[-1], schedule.progress, checkpoint))

    WEIGHTS.report(audit, side.design.size)
    final = _by_owner(side, weights)
    opened = side.arithmetic.swap(peer, WEIGHTS.name, final.own, final.theirs)
    return opened.astype(np.float64) * float(side.scorer.weight_unit)


def one_pass(
    peer: Peer, side: Side, schedule: Schedule, weights: Fixed, momentum: Fixed
) -> tuple[Fixed, Fixed]:
    """The next shares of the weights and the momentum. Only the gradient's length is opened."""
    arithmetic, t, unit = side.arithmetic, side.arithmetic.modulus.value, side.scorer.weight_unit
    scores, of_penalty = side.scorer.share(peer.scope("scores"), _by_owner(side, weights))
    of_loss = share_gradient(peer.scope("sums"), side, scores)
    loss, penalty, carried = arithmetic.lift(
        peer.scope("lift"), _joined(side, of_loss), _joined(side, of_penalty), momentum
    )

    def gradient(factor: Fraction) -> Fixed:
        parts = (
            loss.times(factor * gradient_unit(side)),
            penalty.times(factor * unit / side.design.unit),
        )
        total: Fixed = (parts[0] + parts[1]) % t
        return total

    length = arithmetic.open_length(peer, PROGRESS.name, gradient(1 / _LENGTH_UNIT))
    schedule.advance(float(length * _LENGTH_UNIT))
    if schedule.stop:
        return weights, momentum
    momentum = (carried.times(schedule.carry) + gradient(-schedule.carry * RATE / unit)) % t
    return (weights + gradient(-RATE / unit) + momentum) % t, momentum


def _by_owner(side: Side, shares: Fixed) -> Shared:
    size = side.design.size
    if side.outcome:
        return Shared(shares[:size], shares[size:])
    return Shared(shares[-size:], shares[:-size])


def _joined(side: Side, shares: Shared) -> Fixed:
    """The label holder's part comes first."""
    return np.concatenate([shares.own, shares.theirs][:: 1 if side.outcome else -1])


def _to_text(shares: Fixed) -> tuple[str, ...]:
    return tuple(f"{share:x}" for share in shares)


def _from_text(shares: tuple[str, ...]) -> Fixed:
    return np.array([int(share, 16) for share in shares], object)
