"""A network's named arrays, as JSON. It needs no PyTorch, and holds no pickle."""

import base64
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

Arrays = dict[str, NDArray[Any]]


class StoredArray(BaseModel):
    """Little-endian values, row by row, in base64."""

    model_config = ConfigDict(frozen=True)

    dtype: Literal["float32", "float64", "int64", "uint64"]
    shape: Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], Field(max_length=16)]
    data: str

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        data = base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()
        return cls.model_validate({"dtype": array.dtype.name, "shape": array.shape, "data": data})

    def array(self) -> NDArray[Any]:
        data = base64.b64decode(self.data, validate=True)
        dtype = np.dtype(self.dtype)
        if len(data) != math.prod(self.shape) * dtype.itemsize:
            raise ValueError("an array's data does not fit its shape")
        return np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype).reshape(self.shape)

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if np.isnan(self.array()).any():
            raise ValueError("an array holds a value that is not a number")
        return self


StoredArrays = dict[str, StoredArray]


def stored(arrays: Mapping[str, NDArray[Any]]) -> StoredArrays:
    return {name: StoredArray.of(array) for name, array in arrays.items()}


def restored(arrays: StoredArrays) -> Arrays:
    return {name: array.array() for name, array in arrays.items()}
