"""Shows a run's events on standard error: a bar on a terminal, a few plain lines elsewhere."""

import re
import sys
import time
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Self

from packfed.errors import PackfedError
from packfed.runs.events import Caution, Event, Failure, Note, Stage

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 10.0
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a file or a peer must not steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


class Console:
    """A `Watcher`. Use it in a `with` block, so that the bar is cleared however the run ends."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._stage: str | None = None
        self._last_line = 0.0
        self._announced: PackfedError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.clear()

    def __call__(self, event: Event) -> None:
        match event:
            case Stage() if sys.stderr.isatty():
                self._draw(event)
            case Stage() if self._announced is None:  # A log ends with its error.
                self._log(event)
            case Note(text):
                self._print(text)
            case Caution(text):
                self._print(f"warning: {text}")
            case Failure(error):
                self.clear()
                if error is not self._announced:
                    self._announced = error
                    self._print(f"error: {error}")

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = self._stage = None

    def _print(self, text: str) -> None:
        if self._bar is None:
            with suppress(OSError):  # A closed terminal or a full log must not end the run.
                print(printable(text), file=sys.stderr, flush=True)
        else:
            self._bar.console.out(printable(text), highlight=False)

    def _log(self, stage: Stage) -> None:
        now = time.monotonic()
        if stage.name != self._stage or now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._stage, self._last_line = stage.name, now
            self._print(f"{stage.name}: {stage.detail}" if stage.detail else stage.name)

    def _draw(self, stage: Stage) -> None:
        if self._bar is None:
            self._bar = _new_bar()
            self._bar.start()
        if stage.name != self._stage:
            self._stage = stage.name
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(printable(stage.name), total=None, detail="")
        self._bar.update(
            self._bar.task_ids[0],
            total=None if stage.done is None else 1.0,
            completed=stage.done,
            detail=printable(stage.detail),
        )


def _new_bar() -> "Progress":
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
