"""Small records, arrays and text from a peer. The decoders are pure functions of the bytes."""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from packfed.errors import MalformedError

R = TypeVar("R", bound=BaseModel)

RECORD_LIMIT = 1 << 16


class Record(BaseModel):
    """Base of the records that parties send: exact types, no unknown keys, finite numbers."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


def printable(text: str, limit: int = 1000) -> str:
    """A peer's text on one line, with nothing that a terminal would act on."""
    kept = "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text[:limit])
    return kept + ("..." if len(text) > limit else "")


def encode_record(record: BaseModel) -> bytes:
    return record.model_dump_json().encode()


def decode_record(kind: type[R], data: bytes) -> R:
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join([kind.__name__, *map(str, first["loc"])])
        raise MalformedError(printable(f"{place}: {first['msg']}", 200)) from None


def _wire_type(dtype: DTypeLike) -> np.dtype[Any]:
    little = np.dtype(dtype).newbyteorder("<")
    if little.kind not in "biuf":
        raise TypeError(f"an array of {little} has no wire form")
    return little


def array_size(dtype: DTypeLike, shape: tuple[int, ...]) -> int:
    return _wire_type(dtype).itemsize * math.prod(shape)


def encode_array(array: NDArray[Any]) -> bytes:
    """The entries alone, little-endian and row by row: the receiver knows the type and shape."""
    return array.astype(_wire_type(array.dtype), copy=False).tobytes()


def decode_array(dtype: DTypeLike, shape: tuple[int, ...], data: bytes) -> NDArray[Any]:
    """A read-only view of `data`, whose floats are finite."""
    expected = array_size(dtype, shape)
    if len(data) != expected:
        raise MalformedError(f"an array has {len(data):,} bytes in place of {expected:,}")
    array = np.frombuffer(data, _wire_type(dtype)).reshape(shape)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise MalformedError("an array holds a number that is not finite")
    if array.dtype.kind == "b" and (array.view(np.uint8) > 1).any():
        raise MalformedError("an array holds a boolean that is neither 0 nor 1")
    return array
