"""Runs of integers, cut into parts that are each encrypted, added and decrypted alone.

Every sum is exact. A wide value stays whole, under a wider modulus or in a wider slot: summed in
pieces, it would show the carries between them, which tell of single owners' values.
"""

import math
import secrets
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from packfed import batch
from packfed._core.summation import Common, Parameters
from packfed.batch import fixed
from packfed.errors import InputError, MalformedError
from packfed.he.sums.keys import Key

Bytes = bytes | memoryview
Values = NDArray[Any]  # float64, which is rounded to integers; or Python's integers

_NONCE_BYTES = 32
# Values in a part: a few megabytes, and under a second of work.
_LENGTH, _WIDE_LENGTH, _PAILLIER_LENGTH = 1 << 17, 1 << 14, {"genibatch": 1 << 13, "paillier": 256}

_parameters = lru_cache(maxsize=16)(Parameters)


class Run(NamedTuple):
    """So many integers, each at most 2^(bits - 1) in size."""

    length: int
    bits: int


class Total(Protocol):
    """The aggregator's sum of one part."""

    def add(self, upload: Bytes) -> None: ...
    def __bytes__(self) -> bytes: ...


class Part(Protocol):
    length: int

    def size(self, uploads: int) -> int:
        """The bytes of a sum of this many uploads. An upload has those of a sum of one."""

    def encrypt(self, key: Key, values: Values) -> Bytes: ...
    def total(self, zeros: NDArray[np.uint8]) -> Total: ...
    def decrypt(self, key: Key, total: Bytes, uploads: int) -> Values: ...


def packing_for(scheme: str, packing: str) -> str:
    """`rlwe`, `genibatch` or `paillier`, from the two settings as a job has them."""
    return packing if packing != "auto" else {"rlwe": "rlwe", "paillier": "genibatch"}[scheme]


def cut(runs: Iterable[Run], owners: int, packing: str) -> list[list[Part]]:
    """Each run's parts."""
    return [_cut(run, owners, packing) for run in runs]


def empty_totals(parts: Sequence[Part]) -> list[Total]:
    """They share one array, which gets large pages: small ones cost more than the additions."""
    ends = np.cumsum([part.size(0) for part in parts])
    spaces = np.split(np.zeros(ends[-1], np.uint8), ends[:-1])
    return [part.total(space) for part, space in zip(parts, spaces, strict=True)]


def _cut(run: Run, owners: int, packing: str) -> list[Part]:
    def part(length: int) -> Part:
        if packing == "rlwe":
            return _RlwePart(Run(length, run.bits), owners)
        return _PaillierPart(Run(length, run.bits), owners, packing)

    if packing == "rlwe":
        most = _LENGTH if len(_parameters(run.bits, owners).primes) == 1 else _WIDE_LENGTH
    else:
        most = _PAILLIER_LENGTH[packing]
    whole, rest = divmod(run.length, most)
    return ([part(most)] * whole if whole else []) + ([part(rest)] if rest else [])


class _RlwePart:
    """An upload is a random nonce, from which the key gives its secret, and then `b`.

    So an owner keeps no count of rounds, and no retry can encrypt twice under one secret.
    """

    def __init__(self, run: Run, owners: int) -> None:
        self.length, self._limit = run.length, 1 << run.bits - 1
        self.core = _parameters(run.bits, owners)
        self._primes = self.core.primes
        self._drawn: tuple[bytes, Common] | None = None

    def size(self, uploads: int) -> int:
        return uploads * _NONCE_BYTES + self.core.size(self.length)

    def encrypt(self, key: Key, values: Values) -> Bytes:
        nonce, out = secrets.token_bytes(_NONCE_BYTES), np.empty(self.size(1), np.uint8)
        out[:_NONCE_BYTES] = np.frombuffer(nonce, np.uint8)
        seeds, b = (self._common(key), key.derive("secret", nonce)), out[_NONCE_BYTES:]
        if len(self._primes) == 1:
            self.core.encrypt(*seeds, np.ascontiguousarray(values, np.float64), b)
            return out.data
        whole = _integers(values)
        if fixed.largest(whole) > self._limit:
            raise InputError("a value is past its bound")
        residues = (whole << self.core.shift)[:, None] % np.array(self._primes, object)
        self.core.encrypt_residues(*seeds, residues.astype(np.uint64).ravel(), b)
        return out.data

    def total(self, zeros: NDArray[np.uint8]) -> Total:
        return _RlweTotal(self, zeros)

    def decrypt(self, key: Key, total: Bytes, uploads: int) -> Values:
        _check_size(total, self.size(uploads))
        starts = range(0, uploads * _NONCE_BYTES, _NONCE_BYTES)
        own = [key.derive("secret", bytes(total[at : at + _NONCE_BYTES])) for at in starts]
        given = self._common(key), own, np.frombuffer(total, np.uint8)[starts.stop :]
        if len(self._primes) == 1:
            self.core.decrypt(*given, sums := np.empty(self.length))
            return sums
        residues = np.empty((self.length, len(self._primes)), np.uint64)
        self.core.decrypt_residues(*given, residues.ravel())
        q, shift = math.prod(self._primes), self.core.shift
        basis = np.array([q // p * pow(q // p, -1, p) for p in self._primes], object)
        centred = (residues.astype(object) @ basis + q // 2) % q - q // 2
        whole: Values = (centred + (1 << shift - 1)) >> shift
        if fixed.largest(whole) > uploads * self._limit:
            raise MalformedError("it does not decrypt to a sum of values within their bounds")
        return whole

    def _common(self, key: Key) -> Common:
        seed, drawn = key.derive("common"), self._drawn
        if drawn is None or drawn[0] != seed:
            self._drawn = drawn = seed, self.core.common(seed, self.length)
        return drawn[1]


class _RlweTotal:
    def __init__(self, part: _RlwePart, zeros: NDArray[np.uint8]) -> None:
        self._part, self._b = part, zeros
        self._nonces: list[bytes] = []

    def add(self, upload: Bytes) -> None:
        _check_size(upload, self._part.size(1))
        b = np.frombuffer(upload, np.uint8)[_NONCE_BYTES:]
        self._part.core.add(self._b, b, self._part.length)
        self._nonces.append(bytes(upload[:_NONCE_BYTES]))

    def __bytes__(self) -> bytes:
        return b"".join([*self._nonces, self._b.data])


@lru_cache(maxsize=16)
def _program(run: Run, owners: int, packing: str) -> batch.Program:
    values = batch.encrypted("values", run.length, bound=1 << run.bits - 1, fraction_bits=0)
    return batch.compile(
        values.over_runs(owners), packing="densest" if packing == "genibatch" else "none"
    )


class _PaillierPart:
    def __init__(self, run: Run, owners: int, packing: str) -> None:
        self.length, self._program = run.length, _program(run, owners, packing)

    def size(self, uploads: int) -> int:
        return max(self._program.sizes.values()) if uploads else 0

    def encrypt(self, key: Key, values: Values) -> bytes:
        return bytes(self._program.encrypt(key.paillier, "values", values))

    def total(self, zeros: NDArray[np.uint8]) -> Total:
        return _PaillierTotal(self._program)

    def decrypt(self, key: Key, total: Bytes, uploads: int) -> Values:
        return self._program.decrypt(key.paillier, self._program.load(bytes(total)), exact=True)


class _PaillierTotal:
    def __init__(self, program: batch.Program) -> None:
        self._program = program
        self._sum: batch.Result | None = None

    def add(self, upload: Bytes) -> None:
        message = self._program.load(bytes(upload))
        term = self._program.run(message.key, values=message)
        self._sum = term if self._sum is None else self._sum + term

    def __bytes__(self) -> bytes:
        assert self._sum is not None
        return bytes(self._sum.for_key_holder())


def _integers(values: Values) -> Values:
    if values.dtype == object:
        return values
    return np.asarray(np.frompyfunc(int, 1, 1)(np.rint(values)), object)


def _check_size(data: Bytes, size: int) -> None:
    if len(data) != size:
        raise MalformedError(f"it has {len(data):,} bytes in place of {size:,}")
