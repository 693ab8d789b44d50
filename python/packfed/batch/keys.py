"""Paillier keys. They are python-paillier's too: n = p * q, with g = n + 1."""

import operator
from functools import lru_cache
from typing import Self

from packfed._core import paillier
from packfed.errors import InputError, MalformedError

_MAGIC = b"PFP\x01"
DEFAULT_BITS, DEFAULT_STRENGTH = 2048, 112  # the strength is NIST SP 800-57's, in bits


def little_endian(what: str, number: int, size: int | None = None) -> bytes:
    try:
        number = operator.index(number)
        return number.to_bytes(size or (number.bit_length() + 7) // 8, "little")
    except (TypeError, OverflowError):
        raise InputError(f"{what} is not a whole number in its range") from None


def as_bytes(data: bytes) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"bytes are needed, not {type(data).__name__}")
    return bytes(data)


def check_size(bits: int) -> None:
    if not isinstance(bits, int) or bits not in paillier.KEY_BITS:
        raise InputError(
            f"a Paillier key has 2048 or 3072 bits, not {bits!r}",
            "2048 gives 112-bit strength and 3072 gives 128; shorter keys are not safe",
        )


def public_size(bits: int) -> int:
    return len(_MAGIC) + bits // 8


# Each message names its key; this lets them share its tables.
_core_key = lru_cache(maxsize=4)(paillier.PublicKey)


class PublicKey:
    """The modulus `n`. `bytes(key)` is its wire form."""

    def __init__(self, n: int) -> None:
        modulus = little_endian("n", n)
        self._core = _core_key(modulus)
        self._wire = _MAGIC + modulus

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        data = as_bytes(data)
        if data[: len(_MAGIC)] != _MAGIC or len(data) not in map(public_size, paillier.KEY_BITS):
            raise MalformedError("these bytes are not a Paillier public key")
        key = cls(int.from_bytes(data[len(_MAGIC) :], "little"))
        if bytes(key) != data:
            raise MalformedError("a Paillier public key has leading zeros")
        return key

    @property
    def n(self) -> int:
        return int.from_bytes(self._wire[len(_MAGIC) :], "little")

    @property
    def bits(self) -> int:
        return self.n.bit_length()

    def __bytes__(self) -> bytes:
        return self._wire

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PublicKey) and self._wire == other._wire

    def __hash__(self) -> int:
        return hash(self._wire)


class SecretKey:
    """The primes `p` and `q`. They stay in memory that is wiped, unless `primes` copies them."""

    def __init__(self, p: int, q: int) -> None:
        self._core = paillier.SecretKey(little_endian("p", p), little_endian("q", q))

    @property
    def public(self) -> PublicKey:
        return PublicKey(int.from_bytes(self._core.public().modulus(), "little"))

    def primes(self) -> tuple[int, int]:
        p, q = (int.from_bytes(prime, "little") for prime in self._core.primes())
        return p, q


def keygen(bits: int = DEFAULT_BITS) -> tuple[SecretKey, PublicKey]:
    """A fresh key pair: 2048 bits for 112-bit strength, or 3072 for 128."""
    check_size(bits)
    secret = SecretKey.__new__(SecretKey)
    secret._core = paillier.SecretKey.generate(bits)
    return secret, secret.public
