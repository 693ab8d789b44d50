"""Where an outsize table's spans are kept, and the place on this machine: a scratch file."""

import os
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packfed import files
from packfed.models.spans import Span, Spans, Workers, cuts_of

Assemble = Callable[..., Span]  # from a span's number of rows, and each column's piece of it


class Place(ABC):
    workers: Workers

    def argument(self, cells: Any) -> Any:
        """A column's `cells`, as a task of `workers` takes them."""
        return cells

    @abstractmethod
    def transpose(
        self,
        cut: Callable[..., list[Any]],
        columns: Iterable[tuple[Any, ...]],
        assemble: Assemble,
        shape: tuple[int, int],
    ) -> Spans:
        """`cut` takes each of `columns` as its arguments, and gives one piece for each span."""

    def close(self) -> None:  # noqa: B027 - a scratch file goes with its spans
        """No span is used after this."""


class Disk(Place):
    workers = Workers()

    def transpose(
        self,
        cut: Callable[..., list[Any]],
        columns: Iterable[tuple[Any, ...]],
        assemble: Assemble,
        shape: tuple[int, int],
    ) -> Spans:
        scratch = _Scratch()
        kept = [list(map(scratch.keep, cut(*column))) for column in columns]

        def load(index: int, rows: int) -> Span:
            return assemble(rows, *(column[index]() for column in kept))

        loads = [partial(load, i, cut.stop - cut.start) for i, cut in enumerate(cuts_of(shape[0]))]
        return _Spilled(shape, loads)


class _Scratch:
    """A file with no name, so that no other user can open it and nothing outlives a crash."""

    def __init__(self) -> None:
        self._folder = Path(os.environ.get("TMPDIR") or tempfile.gettempdir())
        with files.writing(self._folder):
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """Write it, and give the function that reads it back."""
        rest = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        with files.writing(self._folder):
            start = self._file.seek(0, os.SEEK_END)
            while rest:
                rest = rest[self._file.write(rest) :]
        return partial(self._read, start, array.dtype, array.shape)

    def _read(self, start: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        # Mapping the file would be simpler, but its pages would count as this process's memory.
        self._file.seek(start)
        return np.fromfile(self._file, dtype, int(np.prod(shape))).reshape(shape)


class _Spilled(Spans):
    def __init__(self, shape: tuple[int, int], loads: Sequence[Callable[[], Span]]) -> None:
        super().__init__(*shape)
        self._loads = loads

    def span(self, index: int) -> Span:
        return self._loads[index]()

    def argument(self, index: int) -> Any:
        return _Unread(self._loads[index])

    def derive(self, function: Callable[[Span], Span], width: int) -> Spans:
        return _Spilled((len(self), width), list(map(_Scratch().keep, self.map(function))))


class _Unread:
    """A task may be given several spans, and reads each only when it comes to it."""

    def __init__(self, load: Callable[[], Span]) -> None:
        self._load = load

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Span:
        return self._load()
