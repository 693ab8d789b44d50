"""One step of Algorithm 1: each party learns `X^T d`, and the arbiter only masked values.

The residual `d = u_A + (u_B - y)` has one part at each party. As printed, A sends `[[u_A]]`, and B
returns `[[d]]`, from which A can take its own part off again. Here the two parts cross at the same
time, each freshly encrypted, and a party adds the product with its own part in the clear. That
discloses the same, in one round less. Each party's product has its own plan and key.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packfed.errors import MalformedError
from packfed.he import delegated
from packfed.he.blocks import PREPARED_BYTES, length
from packfed.he.delegated import Plan, Sizes
from packfed.job import Settings
from packfed.models.arrays import Vector, power_of_two_above
from packfed.models.design import Design
from packfed.net import Peer
from packfed.protocols.declarations.arbiter import BOUNDS

_BOUND_RANGE = 2.0**-30, 2.0**100


def plans(settings: Settings, sizes: Sequence[int], rows: int) -> list[Plan]:
    """For parties with these numbers of parameters, and batches of at most `rows`."""
    default = settings.scheme == "paillier" and settings.packing == "auto"
    packing = "genibatch" if default else settings.packing
    return [delegated.plan((size, rows), packing) for size in sizes]


class KeyHolder:
    """The arbiter's side. `plans` are those of the two `parties`' products."""

    def __init__(self, parties: Sequence[Peer], plans: Sequence[Plan]) -> None:
        self._plans, self._secrets, publics = plans, [], []
        for plan in plans:
            secret, public = plan.keygen()
            self._secrets.append(secret)
            publics.append(bytes(public))
        for own, party in enumerate(parties):
            party.send("key", publics[own])
            party.send("key", publics[1 - own][: Sizes(*plans[1 - own].sizes).encryption_key])

    def open(self, parties: Sequence[Peer]) -> None:
        for party, plan, secret in zip(parties, self._plans, self._secrets, strict=True):
            with party.blamed():
                reply = party.receive("reply", Sizes(*plan.sizes).reply)
                party.send("masked", plan.open(secret, reply))


class Columns:
    """A party's side. `plans` are those of its own product and of the other party's."""

    def __init__(
        self, arbiter: Peer, plans: Sequence[Plan], design: Design, batches: Sequence[slice]
    ) -> None:
        (self._own, self._theirs), self._rows = plans, length(batches[-1])
        self._sizes = Sizes(*self._own.sizes)
        self._design, self.batches = design, batches
        # Each column fills the plan's range by itself, so that an outlier costs the others nothing.
        largest = np.maximum(design.columns.max(axis=1), -design.columns.min(axis=1)).clip(1)
        self.reaches: Vector = largest / design.unit
        self._prepared = [
            self._own.prepare(
                self._integers(design.columns[:, batch], self._own.unit / largest),
                PREPARED_BYTES // len(batches),
            )
            for batch in batches
        ]
        with arbiter.blamed():
            self._public = self._own.load_public(arbiter.receive("key", self._sizes.public_key))
            key = arbiter.receive("key", Sizes(*self._theirs.sizes).encryption_key)
            self._encryption_key = self._theirs.load_encryption_key(key)

    def sums(self, other: Peer, arbiter: Peer, batch: int, part: Vector) -> tuple[Vector, float]:
        """Each column's sum with the residual, of which this party has `part`.

        Both parties also get the same size of the error, for one row and a column within 1.
        """
        bound = power_of_two_above(max(float(np.abs(part).max()), _BOUND_RANGE[0]))
        other.send_array(BOUNDS.name, np.array([bound]))
        vector = self._integers(part[None], np.array([self._theirs.unit / bound]))
        other.send("request", self._theirs.encrypt(self._encryption_key, vector))

        their_bound = float(other.receive_array(BOUNDS.name, np.float64, (1,))[0])
        with other.blamed():
            if not _BOUND_RANGE[0] <= their_bound <= _BOUND_RANGE[1]:
                raise MalformedError("its bound is out of range")
            request = other.receive("request", self._sizes.request)
            reply, mask = self._own.multiply(self._public, self._prepared[batch], request)
        arbiter.send("reply", reply)
        columns = self._design.columns[:, self.batches[batch]]
        with_own = np.einsum("ji,i", columns, part) / self._design.unit
        with arbiter.blamed():
            with_theirs = self._own.unmask(arbiter.receive("masked", self._sizes.opened), mask)
        error = max(self._own.error, self._theirs.error) * max(bound, their_bound)
        return with_own + with_theirs * self.reaches * their_bound, error

    def _integers(self, values: NDArray[Any], factors: Vector) -> NDArray[np.int32]:
        """Each row times its factor, with a zero after it if the batch is a short one."""
        integers = np.zeros((len(values), self._rows), np.int32)
        for out, row, factor in zip(integers, values, factors, strict=True):
            out[: len(row)] = np.rint(row * factor)
        return integers
