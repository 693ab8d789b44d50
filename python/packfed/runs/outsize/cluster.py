"""Spans and tasks on a party's own Dask cluster.

Every span is the result of tasks that begin at the table's source, so the scheduler can make a lost
one again. Pickles pass only between this party and its own cluster; a peer's bytes travel as bytes.
"""

import logging
import operator
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from packfed._core import __version__
from packfed.errors import InputError
from packfed.models.spans import MOST_JOBS, Span, Spans, Workers, apply, cuts_of
from packfed.runs.outsize.places import Assemble, Place

try:
    import dask
    import distributed
    from dask.base import is_dask_collection
    from dask.sizeof import sizeof
except ImportError:
    raise InputError(
        "a scheduler needs Dask, which is not installed",
        'install the extra: pip install ".[dask]"',
        public_cause="it cannot use its cluster",
    ) from None

T = TypeVar("T")

_IN_FLIGHT = 128 << 20  # bytes of arguments, past which no further job is taken
_CONNECT_SECONDS = 30
_IDLE_SECONDS = 600  # with no worker at all
_LOOK_SECONDS = 5


class Cluster(Place, Workers):
    remote = True

    def __init__(self, address: str | None) -> None:
        """With no `address`, that of the caller's own Dask client."""
        self.workers, self._address = self, address or _default_address()
        # Its failures are reported once, by `_reaching`.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        with self._reaching(ValueError):
            connect: Any = distributed.Client
            self._client = connect(self._address, set_as_default=False, timeout=_CONNECT_SECONDS)
        self._close = weakref.finalize(self, self._client.close)
        # Unpickling a task fails, in its own way, where packfed is missing.
        with self._reaching(Exception, "install this release of packfed on it and on each worker"):
            self.result(self.submit(_version))
            if others := set(self._client.run(_version).values()) - {__version__}:
                raise ValueError(f"a worker has packfed {min(others)}, and this is {__version__}")
            self._depth = min(MOST_JOBS, 2 * sum(self._client.nthreads().values()))

    def close(self) -> None:
        self._close()

    def argument(self, cells: Any) -> Any:
        return self._client.compute(cells) if is_dask_collection(cells) else cells

    def resident(self, make: Callable[..., Any], *arguments: Any) -> Any:
        return self.submit(partial(_Recipe, make), *arguments)

    def run(self, task: Callable[..., T], jobs: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        running: deque[tuple[Any, int]] = deque()
        for job in jobs:
            running.append((self.submit(task, *job), sizeof(job)))
            while len(running) >= self._depth or sum(size for _, size in running) > _IN_FLIGHT:
                yield self.result(running.popleft()[0])
        while running:
            yield self.result(running.popleft()[0])

    def transpose(
        self,
        cut: Callable[..., list[Any]],
        columns: Iterable[tuple[Any, ...]],
        assemble: Assemble,
        shape: tuple[int, int],
    ) -> Spans:
        cuts, pieces = cuts_of(shape[0]), []
        for column in columns:
            whole = [self.submit(cut, *column)] * len(cuts)
            pieces.append(self._client.map(operator.getitem, whole, range(len(cuts)), pure=False))
        spans = [
            self.submit(assemble, rows.stop - rows.start, *(column[index] for column in pieces))
            for index, rows in enumerate(cuts)
        ]
        return _Remote(self, shape, spans)

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        # The arguments stay with the scheduler, so that it can run the task again.
        quiet = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
        with self._reaching(), dask.config.set(quiet):
            return self._client.submit(partial(_call, task), *arguments, pure=False)

    def result(self, future: Any) -> Any:
        busy_at, wait = time.monotonic(), _LOOK_SECONDS
        with self._reaching():
            while time.monotonic() - busy_at < _IDLE_SECONDS:
                with suppress(TimeoutError):
                    return _aligned(future.result(timeout=wait))
                if future.done():  # The time-out covers the download too.
                    wait *= 2
                if self._client.nthreads():
                    busy_at = time.monotonic()
            raise TimeoutError(f"it has had no worker for {_IDLE_SECONDS // 60} minutes")

    @contextmanager
    def _reaching(self, also: type[Exception] = OSError, hint: str | None = None) -> Iterator[None]:
        lost = distributed.CancelledError, distributed.client.ClosedClientError
        try:
            yield
        except InputError:
            raise
        except distributed.KilledWorker:
            cause, hint = "one task ended worker after worker", "give each worker more memory"
        except (OSError, also, *lost) as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
        else:
            return
        raise InputError(
            f"cannot use the Dask scheduler at {self._address}: {cause}",
            hint or "check the cluster; `train --resume` goes on from the last checkpoint",
            public_cause="it cannot use its cluster",
        )


class _Remote(Spans):
    def __init__(self, cluster: Cluster, shape: tuple[int, int], futures: list[Any]) -> None:
        super().__init__(*shape)
        self.workers = self._cluster = cluster
        self._futures = futures

    def span(self, index: int) -> Span:
        span: Span = self._cluster.result(self._futures[index])
        return span

    def argument(self, index: int) -> Any:
        return self._futures[index]

    def derive(self, function: Callable[[Span], Span], width: int) -> Spans:
        futures = [self._cluster.submit(partial(apply, function), span) for span in self._futures]
        return _Remote(self._cluster, (len(self), width), futures)


class _Recipe:
    """Plans and keys have no pickled form, so each worker makes its own, once."""

    def __init__(self, make: Callable[..., Any], *arguments: Any) -> None:
        self._parts = make, *arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _Recipe, self._parts

    @cached_property
    def made(self) -> Any:
        return self._parts[0](*self._parts[1:])


def _call(task: Callable[..., T], *arguments: Any) -> T:
    return task(*(each.made if isinstance(each, _Recipe) else _aligned(each) for each in arguments))


def _aligned(value: Any) -> Any:
    """Dask leaves an array wherever it lay in a message, and the compiled module needs more."""
    if type(value) in (list, tuple):
        return type(value)(map(_aligned, value))
    return np.require(value, requirements="A") if isinstance(value, np.ndarray) else value


def _version() -> str:
    return __version__


def _default_address() -> str:
    try:
        return str(distributed.get_client().scheduler.address)  # type: ignore[union-attr]
    except ValueError:
        raise InputError(
            "a Dask frame needs a scheduler",
            "give scheduler=client.scheduler.address",
            public_cause="it cannot use its cluster",
        ) from None
