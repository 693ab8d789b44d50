"""`MatVec`: a cleartext matrix times an encrypted vector, on real numbers, under any packing."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from packfed import devices
from packfed._core import matvec as rlwe
from packfed.errors import InputError
from packfed.he import paillier, paillier_matvec

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int32]

# Within these, the product of two bounds and every scale is an ordinary double.
_BOUND_RANGE = (1e-100, 1e100)
# A message takes a few times its wire size in memory, and running out of that ends the process.
_LARGEST_MESSAGE = 2 * 10**9


class Backend(Protocol):
    """A packing's plan. Operands are integers within `unit`; results take `unit` as 1.

    Vectors are the rows of their array. `single` marks one that the caller gave alone, and comes
    back from `decrypt`.
    """

    @property
    def unit(self) -> int: ...
    @property
    def error_bound(self) -> float: ...
    def explain(self) -> dict[str, str | int | float]: ...
    def keygen(self) -> tuple[Any, Any]: ...
    def encrypt(self, secret: Any, vectors: _Integers, single: bool, /) -> Any: ...
    def prepare(self, matrix: _Integers, memory_limit: int, /) -> Any: ...
    def apply(self, public: Any, matrix: Any, request: Any, /) -> Any: ...
    def decrypt(self, secret: Any, reply: Any, /) -> tuple[_Floats, bool]: ...
    def load(self, data: bytes, /) -> Any: ...


# Each makes a plan from the shape, the packing's name, and the bounds that tell plans apart.
BACKENDS: dict[str, Callable[[tuple[int, int], str, tuple[float, float]], Backend]] = {
    **dict.fromkeys(rlwe.packings(), rlwe.Plan),
    **dict.fromkeys(paillier.PACKINGS, paillier_matvec.Plan),
}


class MatVec:
    """A plan for `X @ v`: one party holds the matrix, the other the vector and the key.

    Both make the plan from the same public arguments. If both follow these steps, the key holder
    learns the product alone, and the other party nothing. Each product is m equations on the
    matrix, and n of them give it away: `len(request)` is how many a request asks for.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        packing: str = "auto",
        matrix_bound: float = 1.0,
        vector_bound: float = 1.0,
        *,
        device: str = "cpu",
    ) -> None:
        self._device = devices.checked(device)
        if packing not in BACKENDS:
            raise InputError(f"there is no packing {packing!r}", f"use {', '.join(BACKENDS)}")
        self._shape = _checked_shape(shape)
        self._bounds = {
            "matrix": _checked_bound("matrix", matrix_bound),
            "vector": _checked_bound("vector", vector_bound),
        }
        self._scale = self._bounds["matrix"] * self._bounds["vector"]
        self._packing = packing
        bounds = self._bounds["matrix"], self._bounds["vector"]
        self._backend = BACKENDS[packing](self._shape, packing, bounds)
        facts = self._backend.explain()
        for part in "public_key", "request", "reply":
            size, hint = int(facts[f"{part}_bytes"]), "or cut the matrix into blocks"
            check_message_size(part, size, packing, self._shape, hint)

    def __repr__(self) -> str:
        bounds = ", ".join(f"{name}_bound={bound!r}" for name, bound in self._bounds.items())
        return f"MatVec({self._shape}, packing={self._packing!r}, {bounds})"

    @property
    def error_bound(self) -> float:
        """The most that a decrypted value differs from the true product."""
        return self._backend.error_bound * self._scale

    def explain(self) -> dict[str, str | int | float]:
        """The plan's choice, security level, operation counts, sizes and error bound."""
        return {**self._backend.explain(), "error_bound": self.error_bound}

    def keygen(self) -> tuple[Any, Any]:
        """A new secret key, and the public key to send."""
        return self._backend.keygen()

    @devices.on_its_device
    def encrypt(self, secret: Any, vector: ArrayLike) -> Any:
        """The request for a vector of length n, or for the k columns of an n by k array."""
        values, length = _floats("vector", vector), self._shape[1]
        if values.ndim not in (1, 2) or len(values) != length or values.size == 0:
            raise InputError(
                f"the vector has shape {values.shape}, but the plan is for {length} inputs",
                f"give shape ({length},), or ({length}, k) for k vectors at once",
            )
        with _expecting("encrypt takes a secret key and a vector"):
            return self._backend.encrypt(secret, self._quantise("vector", values), values.ndim == 1)

    @devices.on_its_device
    def prepare(self, matrix: ArrayLike, *, memory_limit: int = 2**31) -> Any:
        """The matrix in the form that `apply` takes, for any number of requests and keys.

        Up to `memory_limit` bytes of it are transformed now, and the rest at each use.
        """
        values = _floats("matrix", matrix)
        if values.shape != self._shape:
            raise InputError(
                f"the matrix has shape {values.shape}, but the plan is for {self._shape}",
                "a plan's shape is (outputs, inputs)",
            )
        if not (isinstance(memory_limit, Real) and memory_limit >= 0):
            raise InputError(f"memory_limit is {memory_limit}", "give a number of bytes")
        limit = int(min(memory_limit, 2**62))
        return self._backend.prepare(self._quantise("matrix", values), limit)

    @devices.on_its_device
    def apply(self, public: Any, matrix: Any, request: Any) -> Any:
        """The reply to a request, safe to send to the key holder."""
        with _expecting("apply takes a public key, a matrix from prepare, and a request"):
            return self._backend.apply(public, matrix, request)

    @devices.on_its_device
    def decrypt(self, secret: Any, reply: Any) -> _Floats:
        """`X @ v`: of length m, or m by k."""
        with _expecting("decrypt takes a secret key and a reply"):
            results, single = self._backend.decrypt(secret, reply)
        return (results[0] if single else results.T) * self._scale

    def load(self, data: bytes) -> Any:
        """The public key, request or reply that `bytes()` wrote, checked against this plan."""
        return self._backend.load(data if isinstance(data, bytes) else memoryview(data).tobytes())

    def _quantise(self, name: str, values: _Floats) -> _Integers:
        bound = self._bounds[name]
        rows = values if name == "matrix" else np.atleast_2d(values.T)
        integers = np.empty(rows.shape, np.int32)
        if rlwe.quantise(rows, integers, bound, self._backend.unit):
            return integers
        index = tuple(np.argwhere(~(abs(values) <= bound))[0].tolist())
        found = f"{name}[{', '.join(map(str, index))}] is {values[index]}"
        if not np.isfinite(values[index]):
            raise InputError(found, "fill in or drop missing and infinite values")
        raise InputError(
            f"{found}, past the plan's bound of {bound}",
            f"scale the {name}, or make both sides' plans with a larger {name}_bound",
        )


def check_message_size(
    part: str, size: int, packing: str, shape: tuple[int, int], other_hint: str
) -> None:
    if size > _LARGEST_MESSAGE:
        raise InputError(
            f"under packing {packing!r}, the {part.replace('_', ' ')} for shape "
            f"{shape} would take {size / 1e9:.1f} GB; the limit is 2 GB",
            f'use packing="auto", {other_hint}',
        )


@contextmanager
def _expecting(arguments: str) -> Iterator[None]:
    """What `load` returns is the peer's choice, so an object of the wrong kind is bad input."""
    try:
        yield
    except TypeError as error:
        raise InputError(f"{arguments}: {error}", "pass a peer's bytes through load") from None


def _checked_shape(shape: tuple[int, int]) -> tuple[int, int]:
    try:
        outputs, inputs = map(operator.index, shape)
    except (TypeError, ValueError):
        outputs = inputs = 0
    if not 1 <= min(outputs, inputs) <= max(outputs, inputs) < 2**63:
        raise InputError(f"the shape is {shape!r}", "give (outputs, inputs), each at least 1")
    return outputs, inputs


def _checked_bound(name: str, bound: float) -> float:
    low, high = _BOUND_RANGE
    value = _floats(f"{name}_bound", bound)
    if value.ndim != 0 or not low <= value <= high:
        raise InputError(
            f"{name}_bound is {bound!r}",
            f"give a public bound on the {name}'s magnitudes, between {low} and {high}",
        )
    return float(value)


def _floats(name: str, values: ArrayLike) -> _Floats:
    hint = "give an array of booleans, integers or floats"
    if isinstance(values, np.ma.MaskedArray) and np.ma.getmaskarray(values).any():
        raise InputError(f"the {name} has masked values", "fill them in")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            return np.require(array, np.float64, "A")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the {name} is not an array of real numbers", hint) from error
    raise InputError(f"the {name} has type {array.dtype}", hint)
