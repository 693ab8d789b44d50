"""Exact arithmetic on short shared vectors, which have an entry for each weight and none for a row.

A share is uniform modulo t, and is held here as Python's integers. Dividing each share on its own
would be wrong whenever their sum wraps, and integer shares under 40-bit masks would not fit t. So
the wrap is itself computed, as a shared bit, and taken off.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from packfed.batch.fixed import Fixed, from_words, to_words
from packfed.he.blocks import Seeds
from packfed.he.scheme import Modulus, Residues, Scheme
from packfed.net import Peer
from packfed.protocols.shares import receive_key, send_key

_LIMB = 40  # bits: two hold any t, and each fits a factor of the row-wise product


def as_integers(residues: Residues) -> Fixed:
    return from_words(residues.words())


def as_residues(modulus: Modulus, values: Fixed) -> Residues:
    return modulus.encode_wide(to_words(centred(values, modulus.value), modulus.value))


def centred(values: Fixed, t: int) -> Fixed:
    nearest: Fixed = (values + t // 2) % t - t // 2
    return nearest


@dataclass(frozen=True)
class Lifted:
    """A vector that is the sum of both parties' `whole`s, plus t times a bit shared as `wraps`."""

    whole: Fixed
    wraps: Fixed
    t: int

    def times(self, factor: Fraction) -> Fixed:
        """A share of the vector times a public factor, to within 1.5. No message is needed."""
        top, bottom = factor.as_integer_ratio()
        own = (2 * top * self.whole + bottom) // (2 * bottom)
        share: Fixed = (own + round(factor * self.t) * self.wraps) % self.t
        return share


class Arithmetic:
    """Both parties call each method together. The partner holds the key."""

    def __init__(self, peer: Peer, scheme: Scheme, *, partner: bool) -> None:
        self.modulus, self._partner = scheme.modulus, partner
        self._plan = scheme.rowwise(1)
        self._key: Any = (send_key if partner else receive_key)(peer, self._plan)

    def lift(self, peer: Peer, *vectors: Fixed) -> list[Lifted]:
        """Ready shared vectors, whose values lie within t/4 of zero, to be rescaled.

        Shifted up by t/4, a value lies in the lower half of [0, t). Its shares then add up past t
        just when either is in the upper half, and `a or b` is `a + b - ab`.
        """
        t, shift = self.modulus.value, self.modulus.value // 4 * self._partner
        shares = (np.concatenate(vectors) + shift) % t
        upper = (shares > t // 2).astype(np.int64)
        whole, both = shares - shift - t * upper.astype(object), self._multiply(peer, upper)
        ends = np.cumsum([len(vector) for vector in vectors])[:-1]
        parts = zip(np.split(whole, ends), np.split(both, ends), strict=True)
        return [Lifted(*part, t) for part in parts]

    def open_length(self, peer: Peer, name: str, shares: Fixed) -> float:
        """Open a vector's length to both parties, and nothing else of it. Its square is below t."""
        limbs = np.array([shares % (1 << _LIMB), shares >> _LIMB], np.int64)
        paired = limbs[[0, 0, 1, 1] if self._partner else [0, 1, 0, 1]]
        low, one, other, high = self._multiply(peer, paired.ravel()).reshape(4, -1).sum(axis=1)
        across = low + ((one + other) << _LIMB) + (high << 2 * _LIMB)
        square = np.array([shares @ shares + 2 * across], object)
        return math.sqrt(self.swap(peer, name, square, square)[0] % self.modulus.value)

    def swap(self, peer: Peer, name: str, kept: Fixed, given: Fixed) -> Fixed:
        """Open the vector of which `kept` is a share to this party, and `given`'s to the other."""
        peer.send(name, bytes(as_residues(self.modulus, given)))
        data = peer.receive(name, len(bytes(as_residues(self.modulus, kept))))
        with peer.blamed():
            theirs = as_integers(self.modulus.load(data, len(kept)))
        return centred(kept + theirs, self.modulus.value)

    def _multiply(self, peer: Peer, own: Fixed) -> Fixed:
        """Shares of this party's small integers times the other's, entry by entry."""
        plan, count, seed = self._plan, len(own), Seeds().at()
        if self._partner:
            peer.send("request", plan.encrypt(self._key, own[None], seed))
            reply = peer.receive("reply", plan.reply_size(count))
            with peer.blamed():
                return as_integers(plan.decrypt(self._key, reply, count))
        request = peer.receive("request", plan.request_size(1, count))
        with peer.blamed():
            reply, share = plan.share(self._key, plan.multiply(request, own[None]), seed)
        peer.send("reply", reply)
        return as_integers(share)
