"""`MatVec`'s Paillier packings: the one-line program `matrix @ vector`, run for each vector."""

import hashlib
import struct
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from packfed import batch
from packfed.batch.keys import DEFAULT_BITS, DEFAULT_STRENGTH, public_size
from packfed.errors import InputError, MalformedError
from packfed.he.paillier import PACKINGS

_HEADER = struct.Struct("<8sB?I")  # the plan's digest, the kind, is it a lone vector, how many
_KEY, _REQUEST, _REPLY = range(3)
_CIPHERTEXT = DEFAULT_BITS // 4
_MOST_INPUTS = 1 << 20  # hours of work already; and every result fits a double exactly


@dataclass(frozen=True)
class PublicKey:
    plan: bytes
    key: batch.PublicKey

    def __bytes__(self) -> bytes:
        return _HEADER.pack(self.plan, _KEY, True, 1) + bytes(self.key)


@dataclass(frozen=True)
class SecretKey:
    plan: bytes
    key: batch.SecretKey


@dataclass(frozen=True)
class Prepared:
    plan: bytes
    matrix: NDArray[np.int32]

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes


@dataclass(frozen=True)
class _Messages:
    """One for each vector."""

    kind: ClassVar[int]
    plan: bytes
    messages: list[batch.Message]
    single: bool

    def __bytes__(self) -> bytes:
        header = _HEADER.pack(self.plan, self.kind, self.single, len(self.messages))
        return b"".join([header, *map(bytes, self.messages)])


class Request(_Messages):
    kind = _REQUEST

    def __len__(self) -> int:
        return len(self.messages)


class Reply(_Messages):
    kind = _REPLY


_Part = TypeVar("_Part", PublicKey, SecretKey, Prepared, Request, Reply)


class Plan:
    unit = 1 << 15  # as under RLWE

    def __init__(self, shape: tuple[int, int], packing: str, bounds: tuple[float, float]) -> None:
        if max(shape) > _MOST_INPUTS:
            raise InputError(
                f"packing {packing!r} takes at most {_MOST_INPUTS:,} rows or columns, not {shape}",
                'use packing="auto"',
            )
        matrix = batch.clear("matrix", shape, bound=self.unit, fraction_bits=0)
        vector = batch.encrypted("vector", shape[1], bound=self.unit, fraction_bits=0)
        self._program = batch.compile(matrix @ vector, packing=PACKINGS[packing])
        self._digest = hashlib.sha256(repr((shape, packing, bounds)).encode()).digest()[:8]
        self._shape, self._packing = shape, packing
        sizes = self._program.sizes
        self._sizes = public_size(DEFAULT_BITS), sizes["vector"], sizes["result"]  # by kind
        # Each factor is off by half a step at most. The second term covers the doubles' rounding.
        self.error_bound = shape[1] * (1 / self.unit + 2.0**-48)

    def explain(self) -> dict[str, str | int | float]:
        key, request, reply = self._sizes
        return {
            "packing": self._packing,
            "exact": True,
            "security_bits": DEFAULT_STRENGTH,
            "modulus_bits": DEFAULT_BITS,
            "multiplications": self._shape[0] * self._shape[1],
            "rotations": 0,
            "hoisted_rotations": 0,
            "request_ciphertexts": request // _CIPHERTEXT,  # a message's header is less than one
            "reply_ciphertexts": reply // _CIPHERTEXT,
            "public_key_bytes": _HEADER.size + key,
            "request_bytes": _HEADER.size + request,
            "reply_bytes": _HEADER.size + reply,
            "prepared_bytes": 4 * self._shape[0] * self._shape[1],
        }

    def _own(self, kind: type[_Part], given: Any) -> _Part:
        if not isinstance(given, kind):
            raise InputError(
                f"a {kind.__name__} of this plan is needed, not {type(given).__name__}"
            )
        if given.plan != self._digest:
            raise InputError(f"the {kind.__name__} belongs to another plan")
        return given

    def keygen(self) -> tuple[SecretKey, PublicKey]:
        secret, public = batch.keygen()
        return SecretKey(self._digest, secret), PublicKey(self._digest, public)

    def encrypt(self, secret: Any, vectors: NDArray[np.int32], single: bool) -> Request:
        key = self._own(SecretKey, secret).key
        messages = [self._program.encrypt(key, "vector", vector) for vector in vectors]
        return Request(self._digest, messages, single)

    def prepare(self, matrix: NDArray[np.int32], memory_limit: int) -> Prepared:
        return Prepared(self._digest, matrix)

    def apply(self, public: Any, matrix: Any, request: Any) -> Reply:
        key, matrix = self._own(PublicKey, public).key, self._own(Prepared, matrix).matrix
        messages = self._own(Request, request).messages
        results = (self._program.run(key, matrix=matrix, vector=each) for each in messages)
        return Reply(self._digest, [result.for_key_holder() for result in results], request.single)

    def decrypt(self, secret: Any, reply: Any) -> tuple[NDArray[np.float64], bool]:
        key, messages = self._own(SecretKey, secret).key, self._own(Reply, reply).messages
        results = np.array([self._program.decrypt(key, each) for each in messages])
        return results / self.unit**2, reply.single

    def load(self, data: bytes) -> PublicKey | Request | Reply:
        if len(data) < _HEADER.size:
            raise MalformedError("the bytes are cut short")
        digest, kind, single, count = _HEADER.unpack_from(data)
        if digest != self._digest:
            raise MalformedError(
                "the bytes belong to another plan",
                "make both sides' plans from the same shape, packing and bounds",
            )
        if kind > _REPLY or count == 0 or (count > 1 and (single or kind == _KEY)):
            raise MalformedError("the bytes are no key, request or reply")
        body, size = data[_HEADER.size :], self._sizes[kind]
        if len(body) != count * size:
            fault = "cut short" if len(body) < count * size else "too many"
            raise MalformedError(f"the bytes are {fault}")
        if kind == _KEY:
            return PublicKey(digest, batch.PublicKey.from_bytes(body))
        messages = [self._program.load(body[at : at + size]) for at in range(0, len(body), size)]
        return (Request if kind == _REQUEST else Reply)(digest, messages, single)
