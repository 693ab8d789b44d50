"""A table cut into spans of rows, so that no step needs all of it at once.

Every step is a function of one span, and the results are combined in the spans' order. They are
therefore the same bits wherever the spans are kept: in memory, on disk or on a cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Span = NDArray[Any]  # columns by rows

SPAN = 1 << 16  # rows; part of the wire version
MOST_JOBS = 16  # likewise
_CELLS_IN_CACHE = 1 << 16


class Workers:
    """Runs tasks, which are functions of their arguments alone. This one is the calling thread."""

    remote = False  # whether arguments and results must be picklable

    def resident(self, make: Callable[..., Any], *arguments: Any) -> Any:
        """An argument for tasks, which stands for `make(*arguments)` and is made only once."""
        return make(*arguments)

    def run(self, task: Callable[..., T], jobs: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Each job's result, in order. At most `MOST_JOBS` are taken before their results."""
        return starmap(task, jobs)


class Spans(ABC):
    """Its `shape` is rows by columns, but each span is columns by rows."""

    workers = Workers()
    in_memory = False

    def __init__(self, rows: int, width: int) -> None:
        self.shape = rows, width

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def cuts(self) -> list[slice]:
        return cuts_of(len(self))

    @abstractmethod
    def span(self, index: int) -> Span: ...

    @abstractmethod
    def derive(self, function: Callable[[Span], Span], width: int) -> "Spans":
        """`function` of each span, kept in the same kind of place."""

    def argument(self, index: int) -> Any:
        """For a task of `workers`, in which `np.asarray` turns it into that span."""
        return self.span(index)

    def map(self, function: Callable[..., T], *vectors: NDArray[Any]) -> Iterator[T]:
        """`function` of each span, and of each vector's part for those rows."""
        jobs = (
            (function, self.argument(index), *(vector[cut] for vector in vectors))
            for index, cut in enumerate(self.cuts)
        )
        return self.workers.run(apply, jobs)

    def head(self, rows: int) -> Span:
        """The first rows, in one array."""
        cuts = self.cuts[: -(-rows // SPAN)]
        spans = [self.span(index)[:, : rows - cut.start] for index, cut in enumerate(cuts)]
        return spans[0] if len(spans) == 1 else np.hstack(spans)


class Held(Spans):
    """In this process's memory."""

    in_memory = True

    def __init__(self, spans: Sequence[Span]) -> None:
        super().__init__(sum(span.shape[1] for span in spans), len(spans[0]))
        self._spans = spans

    def span(self, index: int) -> Span:
        return self._spans[index]

    def derive(self, function: Callable[[Span], Span], width: int) -> "Held":
        return Held(list(self.map(function)))


def cuts_of(rows: int) -> list[slice]:
    return [slice(start, min(start + SPAN, rows)) for start in range(0, rows, SPAN)]


def apply(function: Callable[..., T], span: Any, *vectors: NDArray[Any]) -> T:
    return function(np.asarray(span), *vectors)


def as_spans(table: NDArray[Any] | Spans) -> Spans:
    """An array is rows by columns, and is not copied."""
    if isinstance(table, Spans):
        return table
    return Held([table[cut].T for cut in cuts_of(len(table))])


def strips(span: Span) -> list[slice]:
    """Cuts of a span's rows whose temporaries stay in cache."""
    step = max(512, _CELLS_IN_CACHE // max(len(span), 1))
    return [slice(start, start + step) for start in range(0, span.shape[1], step)]
