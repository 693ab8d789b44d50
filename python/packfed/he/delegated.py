"""`X @ v` among three parties, under any packing.

The sender encrypts `v` under the public key. The evaluator multiplies by `X` and adds a fresh mask,
the key holder opens the masked product, and the evaluator takes the mask off. All three make the
plan from the shape and the packing. Bytes that fail their checks raise `MalformedError`.
"""

import math
import secrets
from typing import Any, NamedTuple, Protocol, SupportsBytes

import numpy as np
from numpy.typing import NDArray

from packfed import batch
from packfed._core import matvec as rlwe
from packfed._core.paillier import MASK_MARGIN
from packfed.batch.keys import DEFAULT_BITS, public_size
from packfed.errors import InputError, MalformedError
from packfed.he.blocks import cut
from packfed.he.matvec import check_message_size
from packfed.he.paillier import PACKINGS

_Integers = NDArray[np.int32]

_BLOCK = 2048  # inputs in one run of a Paillier program
_WORD = 1 << 64
_MOST_PAILLIER_INPUTS = 1 << 22  # a result then fits a word


class Sizes(NamedTuple):
    """Bytes on the wire."""

    public_key: int  # the evaluator's
    encryption_key: int  # the sender's, which is the start of the evaluator's
    request: int
    reply: int
    opened: int


class Plan(Protocol):
    """Operands are integers within `unit`; results take `unit` as 1."""

    @property
    def unit(self) -> int: ...
    @property
    def error(self) -> float:
        """A bound on the deviation of a result's error, over the root of the inputs."""

    @property
    def sizes(self) -> tuple[int, int, int, int, int]:
        """As in `Sizes`."""

    def keygen(self) -> tuple[Any, SupportsBytes]: ...
    def load_public(self, data: bytes, /) -> Any: ...
    def load_encryption_key(self, data: bytes, /) -> Any: ...
    def encrypt(self, key: Any, vector: _Integers, /) -> bytes:
        """`vector` is a matrix of one row."""

    def prepare(self, matrix: _Integers, memory_limit: int, /) -> Any: ...
    def multiply(self, public: Any, matrix: Any, request: bytes, /) -> tuple[bytes, Any]:
        """The reply for the key holder, and the mask to keep."""

    def open(self, secret: Any, reply: bytes, /) -> bytes: ...
    def unmask(self, opened: bytes, mask: Any, /) -> NDArray[np.float64]: ...


def plan(shape: tuple[int, int], packing: str) -> Plan:
    """For a matrix of `shape` outputs by inputs."""
    made = _Paillier(shape, packing) if packing in PACKINGS else rlwe.Delegated(shape, packing)
    for part, size in zip(Sizes._fields, made.sizes, strict=True):
        check_message_size(part, size, packing, shape, "or fewer columns or rows at once")
    return made


class _Paillier:
    """Each block of inputs is a run of one program. Masked results are opened modulo 2^64."""

    unit = 1 << 20  # as under RLWE
    error = 1 / unit / math.sqrt(6)
    keygen = staticmethod(batch.keygen)
    load_public = load_encryption_key = staticmethod(batch.PublicKey.from_bytes)

    def __init__(self, shape: tuple[int, int], packing: str) -> None:
        self._outputs, inputs = shape
        if inputs > _MOST_PAILLIER_INPUTS:
            raise InputError(
                f"packing {packing!r} takes at most {_MOST_PAILLIER_INPUTS:,} rows at once",
                'use packing = "auto"',
            )
        runs = math.ceil(inputs / _BLOCK)
        width = math.ceil(inputs / runs)
        self._blocks, self._padding = cut(runs * width, width), [(0, 0), (0, runs * width - inputs)]
        vector = batch.encrypted("vector", width, bound=self.unit, fraction_bits=0)
        matrix = batch.clear("matrix", (self._outputs, width), bound=self.unit, fraction_bits=0)
        total = (matrix @ vector).over_runs(runs)
        self._mask_bits = (2 * int(total.bound)).bit_length() + MASK_MARGIN
        mask = batch.clear("mask", self._outputs, bound=2**self._mask_bits, fraction_bits=0)
        outputs = {"total": total, "masked": total + mask}
        self._program = batch.compile(outputs, packing=PACKINGS[packing])
        key, sizes = public_size(DEFAULT_BITS), self._program.sizes
        self.sizes = Sizes(key, key, runs * sizes["vector"], sizes["masked"], 8 * self._outputs)

    def encrypt(self, key: Any, vector: _Integers) -> bytes:
        values = np.pad(vector, self._padding)[0]
        parts = (self._program.encrypt(key, "vector", values[block]) for block in self._blocks)
        return b"".join(map(bytes, parts))

    def prepare(self, matrix: _Integers, memory_limit: int) -> _Integers:
        return np.pad(matrix, self._padding)

    def multiply(
        self, public: Any, matrix: _Integers, request: bytes
    ) -> tuple[bytes, NDArray[np.uint64]]:
        program = self._program
        _check_length("request", request, self.sizes.request)
        parts = cut(len(request), program.sizes["vector"])
        terms = (
            program.run(
                public, "total", vector=program.load(request[part]), matrix=matrix[:, block]
            )
            for part, block in zip(parts, self._blocks, strict=True)
        )
        mask = np.array([secrets.randbits(self._mask_bits) for _ in range(self._outputs)], object)
        masked = program.run(public, "masked", total=sum(terms, next(terms)), mask=mask)
        return bytes(masked.for_key_holder()), (mask % _WORD).astype(np.uint64)

    def open(self, secret: Any, reply: bytes) -> bytes:
        message = self._program.load(reply)
        if message.name != "masked":
            raise MalformedError("the reply is not the masked product")
        return bytes(
            (self._program.decrypt(secret, message, exact=True) % _WORD).astype("<u8").data
        )

    def unmask(self, opened: bytes, mask: NDArray[np.uint64]) -> NDArray[np.float64]:
        _check_length("opened reply", opened, self.sizes.opened)
        results = (np.frombuffer(opened, "<u8") - mask).view(np.int64)
        return np.asarray(results / self.unit**2, np.float64)


def _check_length(what: str, data: bytes, size: int) -> None:
    if len(data) != size:
        raise MalformedError(f"the {what} takes {size} bytes, not {len(data)}")
