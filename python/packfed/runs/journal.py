"""What a party notes down as its run goes: messages, and each step's time and traffic."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from packfed.net import Link
from packfed.runs.events import Caution, Note, Stage, Watcher


class Journal:
    def __init__(self, watch: Watcher, steps: Iterable[str]) -> None:
        self.watch = watch
        self._seconds = dict.fromkeys(steps, 0.0)
        self._bytes_sent: dict[str, int] = {}
        self._notes: list[str] = []
        self._warnings: list[str] = []

    def tell(self, notes: Iterable[str] = (), warnings: Iterable[str] = ()) -> None:
        for text in notes:
            self._notes.append(text)
            self.watch(Note(text))
        for text in warnings:
            self._warnings.append(text)
            self.watch(Caution(text))

    @contextmanager
    def step(self, key: str, title: str, link: Link | None = None) -> Iterator[None]:
        """Count the block's time under `key`, and what it sends if it has a `link`."""
        self.watch(Stage(title))
        start, sent = time.perf_counter(), link.bytes_sent if link else 0
        yield
        self._seconds[key] += time.perf_counter() - start
        if link:
            self.count_sent(key, link.bytes_sent - sent)

    def count_sent(self, key: str, count: int) -> None:
        self._bytes_sent[key] = self._bytes_sent.get(key, 0) + count

    def record(self) -> dict[str, Any]:
        """Its keys of run.json."""
        return {
            "seconds": {key: round(seconds, 4) for key, seconds in self._seconds.items()},
            "bytes_sent": self._bytes_sent,
            "warnings": self._warnings,
            "notes": self._notes,
        }
