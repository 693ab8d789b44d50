"""The seam's two operations on Paillier, each a program of `packfed.batch`.

Paillier computes over the integers, so a result becomes shares under a mask 40 bits wider than
itself, and both sides then reduce modulo t. Masks follow the step's seed, so a repeated step gives
the same shares; its ciphertexts are randomised afresh.
"""

import hashlib
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from packfed import batch
from packfed._core.engine import Modulus, Residues
from packfed._core.paillier import MASK_MARGIN
from packfed.batch import fixed
from packfed.batch.keys import DEFAULT_BITS, public_size
from packfed.batch.program import Packing
from packfed.errors import MalformedError
from packfed.he.rlwe import MODULUS_BITS
from packfed.he.scheme import IntegerMatrix, Integers

PACKINGS: dict[str, Packing] = {"paillier": "none", "genibatch": "densest"}
_BLOCK = 512  # rows: with 64 terms and no packing, a request of 16 MB
_ANY_FACTOR = 2**63


def _whole(declare: Callable[..., batch.Array], name: str, shape: Any, bound: int) -> batch.Array:
    return declare(name, shape, bound=bound, fraction_bits=0)


class _Sharing:
    """A program that adds up `runs` values of `term`, and leaves the sum as additive shares."""

    def __init__(self, term: batch.Array, runs: int, modulus: Modulus, packing: Packing) -> None:
        total = term.over_runs(runs)
        self._modulus, self._count = modulus, total.shape[0]
        # The mask is this much wider than the sum and than t, so it is uniform modulo t too.
        self._mask_bits = max(2 * int(total.bound), modulus.value).bit_length() + MASK_MARGIN
        mask = _whole(batch.clear, "mask", total.shape, 2 ** (self._mask_bits - 1))
        self.program = batch.compile({"total": total, "masked": total + mask}, packing=packing)

    def term(self, request: bytes, factors: fixed.Fixed) -> batch.Result:
        theirs = self.program.load(request)
        return self.program.run(theirs.key, "total", theirs=theirs, own=factors)

    def share(self, public: Any, total: batch.Result, seed: bytes) -> tuple[bytes, Residues]:
        stride = math.ceil(self._mask_bits / 64)
        stream = hashlib.shake_256(seed).digest(8 * stride * self._count)
        words = np.frombuffer(stream, "<u8").reshape(self._count, stride)
        mask = fixed.from_words(words) >> (64 * stride - self._mask_bits)
        masked = self.program.run(public, "masked", total=total, mask=mask)
        return bytes(masked.for_key_holder()), self._reduced(-mask)

    def open(self, secret: Any, reply: bytes) -> Residues:
        message = self.program.load(reply)
        if message.name != "masked":
            raise MalformedError("a reply is not the masked sum")
        return self._reduced(self.program.decrypt(secret, message, exact=True))

    def _reduced(self, values: fixed.Fixed) -> Residues:
        t = self._modulus.value
        return self._modulus.encode_wide(fixed.to_words((values + t // 2) % t - t // 2, t))


class _Keys:
    public_size = public_size(DEFAULT_BITS)
    keygen = staticmethod(batch.keygen)
    load_public = staticmethod(batch.PublicKey.from_bytes)


class _Rowwise(_Keys):
    """Each term is a run of its own, so that a reply is the same however many there are."""

    block = 1  # the cost is by the row, so a short table gains nothing from filling a block

    def __init__(self, modulus: Modulus, terms: int, packing: Packing) -> None:
        @cache
        def sharing(rows: int) -> _Sharing:
            theirs = _whole(batch.encrypted, "theirs", rows, _ANY_FACTOR)
            own = _whole(batch.clear, "own", rows, _ANY_FACTOR)
            return _Sharing(theirs * own, terms, modulus, packing)

        self._sharing = sharing

    def request_size(self, terms: int, rows: int) -> int:
        return terms * self._sharing(rows).program.sizes["theirs"]

    def reply_size(self, rows: int) -> int:
        return self._sharing(rows).program.sizes["masked"]

    def encrypt(self, secret: Any, factors: Integers, seed: bytes) -> bytes:
        program = self._sharing(factors.shape[1]).program
        return b"".join(bytes(program.encrypt(secret, "theirs", term)) for term in factors)

    def multiply(self, request: bytes, factors: Integers) -> tuple[_Sharing, batch.Result]:
        terms, rows = factors.shape
        sharing, size = self._sharing(rows), self.request_size(1, rows)
        if len(request) != terms * size:
            raise MalformedError(f"{terms} terms take {terms * size} bytes, not {len(request)}")
        parts = (sharing.term(request[k * size : (k + 1) * size], factors[k]) for k in range(terms))
        return sharing, sum(parts, next(parts))

    def share(
        self, public: Any, product: tuple[_Sharing, batch.Result], seed: bytes
    ) -> tuple[bytes, Residues]:
        sharing, total = product
        return sharing.share(public, total, seed)

    def decrypt(self, secret: Any, reply: bytes, rows: int) -> Residues:
        return self._sharing(rows).open(secret, reply)


class _Product(_Keys):
    """Each block is a run. A short one is padded with zeros."""

    def __init__(
        self, modulus: Modulus, outputs: int, inputs: int, row_norm: int, packing: Packing
    ) -> None:
        runs = math.ceil(inputs / _BLOCK)
        self.block = math.ceil(inputs / runs)
        theirs = _whole(batch.encrypted, "theirs", self.block, modulus.value)
        own = _whole(batch.clear, "own", (outputs, self.block), row_norm)
        self._sharing = _Sharing(own @ theirs, runs, modulus, packing)
        self.reply_size = self._sharing.program.sizes["masked"]

    def request_size(self, width: int) -> int:
        return self._sharing.program.sizes["theirs"]

    def prepare(self, block: IntegerMatrix) -> IntegerMatrix:
        return block

    def encrypt(self, secret: Any, values: Residues, seed: bytes) -> bytes:
        words = np.pad(values.words(), [(0, self.block - len(values)), (0, 0)])
        return bytes(self._sharing.program.encrypt(secret, "theirs", fixed.from_words(words)))

    def multiply(self, block: IntegerMatrix, request: bytes) -> batch.Result:
        padding = [(0, 0), (0, self.block - block.shape[1])]
        return self._sharing.term(request, np.pad(block, padding))

    def share(self, public: Any, product: batch.Result, seed: bytes) -> tuple[bytes, Residues]:
        return self._sharing.share(public, product, seed)

    def decrypt(self, secret: Any, reply: bytes) -> Residues:
        return self._sharing.open(secret, reply)


class Paillier:
    def __init__(self, packing: str) -> None:
        self._packing = PACKINGS["genibatch" if packing == "auto" else packing]
        self.modulus = Modulus(MODULUS_BITS)  # the same, so that both schemes give one model

    def rowwise(self, terms: int) -> _Rowwise:
        return _Rowwise(self.modulus, terms, self._packing)

    def product(self, outputs: int, inputs: int, row_norm: int) -> _Product:
        return _Product(self.modulus, outputs, inputs, row_norm, self._packing)
