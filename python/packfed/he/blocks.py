"""Runs a step over blocks of rows: their bounds, their randomness, and their overlap."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from packfed.he.scheme import IntegerMatrix, Product

T = TypeVar("T")

_AHEAD = 16  # blocks in flight: enough to fill a long link, few enough to bound the unread replies
PREPARED_BYTES = 1 << 30


def cut(rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def batched(items: Iterable[T], count: int) -> Iterator[tuple[T, ...]]:
    iterator = iter(items)
    while batch := tuple(islice(iterator, count)):
        yield batch


def length(block: slice) -> int:
    return int(block.stop - block.start)


class Seeds:
    """The randomness of one step of one pass: a fresh secret, and from it a seed for each use.

    A seed depends on its place alone, so a block that is computed twice gives the same bytes. No
    place may be used for two different values.
    """

    def __init__(self) -> None:
        self._secret = os.urandom(32)

    def at(self, *place: int | str) -> bytes:
        return hashlib.blake2b(repr(place).encode(), key=self._secret, digest_size=32).digest()


def streamed(
    blocks: Sequence[T], send: Callable[[int, T], None], ahead: int = _AHEAD
) -> Iterator[tuple[int, T]]:
    """Call `send` on each block, and yield each some blocks later, for its answer to be read.

    This party thus encrypts while the link carries and the other party multiplies.
    """
    waiting: deque[tuple[int, T]] = deque()
    for index, block in enumerate(blocks):
        send(index, block)
        waiting.append((index, block))
        if len(waiting) > ahead:
            yield waiting.popleft()
    yield from waiting


class Prepared:
    """Blocks of a matrix, each prepared when it is first used, until `memory` is spent."""

    def __init__(self, plan: Product, memory: int) -> None:
        self._plan, self._memory = plan, memory
        self._blocks: dict[int, Any] = {}

    def of(self, start: int, entries: Any) -> Any:
        """The prepared block that begins at `start`, or None."""
        if start not in self._blocks and self._memory > 0:
            self._blocks[start] = self._plan.prepare(entries)
            self._memory -= self._blocks[start].nbytes
        return self._blocks.get(start)


class BlockMatrix:
    """A cleartext matrix cut by its columns."""

    def __init__(self, plan: Product, matrix: IntegerMatrix, memory: int = 0) -> None:
        self._plan, self._matrix, self._prepared = plan, matrix, Prepared(plan, memory)

    def clear(self, block: slice) -> IntegerMatrix:
        return self._matrix[:, block]

    def times(self, block: slice, request: bytes) -> Any:
        prepared = self._prepared.of(block.start, entries := self.clear(block))
        return self._plan.multiply(entries if prepared is None else prepared, request)
