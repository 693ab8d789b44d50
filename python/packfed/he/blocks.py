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


class BlockMatrix:
    """A cleartext matrix cut by its columns. Blocks are kept prepared until `memory` is spent."""

    def __init__(self, plan: Product, matrix: IntegerMatrix, memory: int = 0) -> None:
        self._plan, self._matrix, self._memory = plan, matrix, memory
        self._prepared: dict[int, Any] = {}

    def clear(self, block: slice) -> IntegerMatrix:
        return self._matrix[:, block]

    def times(self, block: slice, request: bytes) -> Any:
        if block.start not in self._prepared and self._memory > 0:
            self._prepared[block.start] = self._plan.prepare(self.clear(block))
            self._memory -= self._prepared[block.start].nbytes
        return self._plan.multiply(self._prepared.get(block.start, self.clear(block)), request)
