"""The secret that the owners share, and that the aggregator never has."""

import hashlib
import secrets
from typing import Self

from packfed import batch
from packfed.batch.keys import DEFAULT_BITS, as_bytes
from packfed.errors import InputError, MalformedError

_SEED_BYTES = 32
_PRIME_BYTES = DEFAULT_BITS // 16
_MAGIC = {"rlwe": b"PFK\x01R", "paillier": b"PFK\x01P"}
KEY_BYTES = len(_MAGIC["paillier"]) + 2 * _PRIME_BYTES  # at most


class Key:
    """Under RLWE, a seed from which each upload's secret follows. Under Paillier, the primes."""

    def __init__(self, scheme: str, secret: bytes) -> None:
        self.scheme, self._secret = scheme, secret
        if scheme == "paillier":
            halves = secret[:_PRIME_BYTES], secret[_PRIME_BYTES:]
            self.paillier = batch.SecretKey(*(int.from_bytes(half) for half in halves))

    @classmethod
    def generate(cls, scheme: str) -> Self:
        if scheme == "rlwe":
            return cls(scheme, secrets.token_bytes(_SEED_BYTES))
        return cls(scheme, b"".join(p.to_bytes(_PRIME_BYTES) for p in batch.keygen()[0].primes()))

    @classmethod
    def from_bytes(cls, scheme: str, data: bytes) -> Self:
        data, magic = as_bytes(data), _MAGIC[scheme]
        size = len(magic) + _SEED_BYTES if scheme == "rlwe" else KEY_BYTES
        if data.startswith(magic) and len(data) == size:
            try:
                return cls(scheme, data[len(magic) :])
            except InputError:
                pass
        raise MalformedError(f"these bytes are not a key for sums under {scheme}")

    def __bytes__(self) -> bytes:
        return _MAGIC[self.scheme] + self._secret

    def derive(self, purpose: str, data: bytes = b"", size: int = _SEED_BYTES) -> bytes:
        """A pseudorandom function. A purpose holds no colon, so no two inputs read alike."""
        return hashlib.shake_256(bytes(self) + purpose.encode() + b":" + data).digest(size)
