"""Figure 3, between the two servers: mask, decrypt, solve, unmask."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from packfed._core import ridge
from packfed.errors import MalformedError, PeerError
from packfed.net import Peer
from packfed.protocols.declarations.loped import RANK, SHAPE, SOLUTION, TALLIES
from packfed.protocols.disclosure import Audit
from packfed.protocols.loped.intake import Intake
from packfed.protocols.loped.messages import PRIMES_AT_ONCE, Model, Rank, Shape, signed_part
from packfed.protocols.loped.unknowns import Unknowns, primes_for, refuse_few_rows

Progress = Callable[[float], None]
_BLAME = "one of the owners or the arbiter has sent wrong values; train afresh"


def learn_as_aggregator(arbiter: Peer, intake: Intake, audit: Audit, progress: Progress) -> Model:
    """From the merged uploads to the model. The caller then lets the arbiter go, by `release`."""
    refuse_few_rows(intake.job, intake.rows, 1)
    arbiter.send("merged", b"")
    intake.evaluator.expand(intake.penalty())
    tallies = _open_tallies(arbiter, intake, audit)
    unknowns = Unknowns.chosen(intake.job, intake.places, intake.rows, tallies)
    while isinstance(found := _solve(arbiter, intake, unknowns.kept, audit, progress), Rank):
        unknowns = unknowns.without_constants(found.dependent)
    return unknowns.model(found, intake.rows)


def release(arbiter: Peer) -> None:
    arbiter.send_record(SHAPE.name, Shape())


def make_keys(aggregator: Peer, run_id: str, sign: Callable[[bytes], bytes]) -> ridge.Secret:
    """Figure 2's setup. The owners get the key from the aggregator, so the arbiter signs it."""
    secret, key = ridge.keygen()
    aggregator.send("key", key)
    aggregator.send("signature", sign(signed_part(run_id, key)))
    return secret


def await_uploads(aggregator: Peer) -> None:
    aggregator.receive("merged", 0)


def learn_as_arbiter(aggregator: Peer, secret: ridge.Secret, audit: Audit) -> int:
    """Solves whatever it is sent. Returns the number of systems."""
    total = 0
    while (shape := aggregator.receive_record(SHAPE.name, Shape)).kept:
        SHAPE.report(audit, len(shape.kept) + 3)
        columns = shape.count * (len(shape.kept) + 1) or 2
        with aggregator.blamed():
            reply = aggregator.receive("masked", ridge.reply_bytes(shape.size, shape.kept, columns))
            if not shape.count:
                TALLIES.report(audit, 2 * shape.size)
                aggregator.send_array(TALLIES.name, secret.decrypt_tallies(reply, shape.size))
                continue
            RANK.report(audit, shape.count)
            systems = secret.decrypt(reply, shape.size, shape.kept, shape.first, shape.count)
        solved, solutions = systems.solve()
        dependent = [] if any(solved) else systems.dependent_rows()
        aggregator.send_record(RANK.name, Rank(solved=solved, dependent=dependent))
        SOLUTION.report(audit, len(solutions))
        aggregator.send_array(SOLUTION.name, solutions)
        total += shape.count
    return total


def _send(arbiter: Peer, shape: Shape, reply: bytes, audit: Audit) -> None:
    SHAPE.report(audit, len(shape.kept) + 3)
    arbiter.send_record(SHAPE.name, shape)
    arbiter.send("masked", reply)


def _open_tallies(arbiter: Peer, intake: Intake, audit: Audit) -> list[list[int]]:
    size, (reply, mask) = intake.size, intake.evaluator.mask_tallies()
    _send(arbiter, Shape(size=size, kept=list(range(size))), reply, audit)
    TALLIES.report(audit, 2 * size)
    masked = arbiter.receive_array(TALLIES.name, np.uint64, mask.shape)
    (prime,) = ridge.primes(0, 1)
    tallies = (masked % prime + prime - mask) % prime
    if tallies.max() > intake.rows:
        raise PeerError(f"the tallies from {arbiter.name} exceed the rows", _BLAME)
    listed: list[list[int]] = tallies.reshape(2, size).tolist()
    return listed


def _solve(
    arbiter: Peer, intake: Intake, kept: list[int], audit: Audit, progress: Progress
) -> list[Fraction] | Rank:
    """The exact solution, or the columns that make the system singular.

    A prime that divides the determinant is replaced by another. Once such primes multiply to more
    than the determinant can be, it is zero.
    """
    bits = intake.solution_bits(len(kept))
    needed, solutions = primes_for(2 * bits + 1), ridge.Solutions()
    tried, good, singular = 0, 0, list[Rank]()
    while good < needed:
        if singular and not good and tried >= primes_for(bits):
            return min(singular, key=lambda rank: len(rank.dependent))
        if tried - good >= primes_for(bits):
            raise PeerError(f"{arbiter.name} finds too many systems singular", _BLAME)
        batches, end = [], tried + needed - good
        while tried < end:
            count = min(PRIMES_AT_ONCE, end - tried)
            reply, masks = intake.evaluator.mask(kept, tried, count)
            _send(
                arbiter, Shape(size=intake.size, kept=kept, first=tried, count=count), reply, audit
            )
            batches.append((masks, count))
            tried += count
            progress(tried / end)
        for masks, count in batches:
            RANK.report(audit, count)
            rank = arbiter.receive_record(RANK.name, Rank)
            SOLUTION.report(audit, count * len(kept))
            masked = arbiter.receive_array(SOLUTION.name, np.uint64, (count * len(kept),))
            with arbiter.blamed():
                if len(rank.solved) != count or any(max(t) >= len(kept) for t in rank.dependent):
                    raise MalformedError("it has answered for other systems than it was sent")
                solutions.add(masks, rank.solved, masked)
            good += sum(rank.solved)
            singular += [rank] * bool(rank.dependent)
    if (found := solutions.reconstruct(bits)) is None:
        raise PeerError(f"the solutions from {arbiter.name} are those of no fraction", _BLAME)
    numerators, denominator = found
    return [Fraction(int(numerator, 16), int(denominator, 16)) for numerator in numerators]
