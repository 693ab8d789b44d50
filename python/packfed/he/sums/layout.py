"""A weighted list of arrays as two runs of integers, and their sums as arrays again.

The first run is exact: the weight, then the weight times each entry of the integer and boolean
arrays. The second has the float arrays' entries, weighted and rounded to `bits` of their bounds.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packfed.errors import InputError
from packfed.he.sums.parts import Part, Run, Values

_WEIGHT_BITS = 40
_EXACT_BITS = 64 + _WEIGHT_BITS + 1

_Piece = tuple[int, slice, slice]  # an array's index, some of its entries, their place in a part


@dataclass(frozen=True)
class Entry:
    """What is public about one array."""

    name: str  # for messages
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    bound: float  # for floats

    @property
    def exact(self) -> bool:
        return self.dtype.kind != "f"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Layout:
    def __init__(self, entries: Sequence[Entry], bits: int, max_weight: float) -> None:
        self.entries, self.max_weight, self._limit = entries, max_weight, 2.0 ** (bits - 1)
        # A power of two, so that whole weights stay exact.
        self._weight_step = math.ldexp(1.0, math.frexp(max_weight)[1] - _WEIGHT_BITS)
        exact = sum(entry.size for entry in entries if entry.exact)
        floats = sum(entry.size for entry in entries) - exact
        self.runs = [Run(1 + exact, _EXACT_BITS), Run(floats, bits)]

    def encode(
        self, parts: list[list[Part]], arrays: Sequence[NDArray[Any]], weight: float
    ) -> Iterator[Values]:
        """Each part's values, until the next is asked for. No array is copied whole."""
        steps = round(weight / self._weight_step)
        for part, pieces in self._pieces(parts[0], exact=True):
            whole = np.ones(part.length, object)
            for index, own, place in pieces:
                whole[place] = _flat(arrays[index])[own].astype(object)
            yield whole * steps
        buffer = np.empty(parts[1][0].length if parts[1] else 0)
        for part, pieces in self._pieces(parts[1], exact=False):
            values = buffer[: part.length]
            for index, own, place in pieces:
                entry, piece = self.entries[index], values[place]
                piece[:] = _flat(arrays[index])[own]
                if not (-entry.bound <= piece.min() and piece.max() <= entry.bound):
                    raise _refusal(entry, piece, own.start)
                factor = weight / self.max_weight / entry.bound * self._limit
                while factor * entry.bound > self._limit:
                    factor = math.nextafter(factor, 0)
                piece *= factor
            yield values

    def decode(
        self, parts: list[list[Part]], sums: Iterable[Values], *, average: bool
    ) -> list[NDArray[Any]]:
        """The weighted sums as float64, or the weighted means in the arrays' own types."""
        out = [np.empty(entry.size, entry.dtype if average else float) for entry in self.entries]
        sums, steps = iter(sums), 0
        for _, pieces in self._pieces(parts[0], exact=True):
            whole = next(sums)
            steps = steps or whole[0]
            if average and steps <= 0:
                raise InputError(
                    "every owner's weight is 0, so there is no average",
                    "at least one owner must have rows",
                )
            for index, own, place in pieces:
                if average:
                    out[index][own] = (2 * whole[place] + steps) // (2 * steps)
                else:
                    out[index][own] = whole[place] * self._weight_step
        unit = self.max_weight / self._limit / (steps * self._weight_step if average else 1)
        for _, pieces in self._pieces(parts[1], exact=False):
            values = next(sums).astype(np.float64, copy=False)
            for index, own, place in pieces:
                np.multiply(values[place], unit * self.entries[index].bound, out=out[index][own])
        return [array.reshape(entry.shape) for array, entry in zip(out, self.entries, strict=True)]

    def _pieces(self, parts: list[Part], *, exact: bool) -> Iterator[tuple[Part, list[_Piece]]]:
        waiting = [(i, e.size) for i, e in enumerate(self.entries) if e.exact == exact][::-1]
        filled, taken = int(exact), 0  # the weight comes first
        for part in parts:
            pieces = []
            while waiting and filled < part.length:
                index, size = waiting[-1]
                if count := min(size - taken, part.length - filled):
                    pieces.append(
                        (index, slice(taken, taken + count), slice(filled, filled + count))
                    )
                filled, taken = filled + count, taken + count
                if taken == size:
                    waiting.pop()
                    taken = 0
            yield part, pieces
            filled = 0


def _flat(array: NDArray[Any]) -> Any:
    return array.reshape(-1) if array.flags.c_contiguous else array.flat


def _refusal(entry: Entry, piece: NDArray[np.float64], start: int) -> InputError:
    first = int(np.argmin(np.abs(piece) <= entry.bound))
    place = [int(i) for i in np.unravel_index(start + first, entry.shape)]
    where = f"{entry.name}{place if place else ''}"
    if not np.isfinite(piece[first]):
        return InputError(
            f"{where} is {piece[first]}",
            "training has diverged here: lower the learning rate, or look at this site's data",
            public_cause="its update holds NaN or an infinity",
        )
    return InputError(
        f"{where} is {piece[first]:.6g}, past its bound of {entry.bound:g}",
        "clip the values, or agree on a larger bound",
        public_cause="its update is past its bound",
    )
