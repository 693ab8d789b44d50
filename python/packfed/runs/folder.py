"""A party's folder under `--out`, and the saved state from which a run resumes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from packfed import files
from packfed.errors import InputError
from packfed.runs.stored import RunId, S, Stored, decode


class Origin(Stored):
    """Which run a file is of, and what that run was given. run.json starts with these keys."""

    format: Literal[1]
    run_id: RunId
    job_hash: str
    data_hash: str


class Checkpoint(Origin):
    """checkpoint.json. It is there from the moment that the parties agree on a run until all of
    them have saved their results.
    """

    state: dict[str, Any] | None  # the protocol's own; None before the first pass


class RunFolder:
    def __init__(self, out: Path, party: str) -> None:
        self.path = out / party
        self.model = self.path / "model.json"
        self.run = self.path / "run.json"
        self.report = self.path / "report.html"
        self.audit = self.path / "audit.jsonl"
        self.checkpoint = self.path / "checkpoint.json"

    def refuse_finished(self) -> None:
        unfinished = os.path.lexists(self.checkpoint)
        if os.path.lexists(self.run) or (os.path.lexists(self.model) and not unfinished):
            resume = "--resume to complete the run that stopped, or " * unfinished
            raise InputError(
                f"{self.path} already holds a finished run",
                f"choose another --out, or add {resume}--force to replace it",
                public_cause="its output folder already holds a finished run",
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder, prove that it can be written, and keep other runs out of it."""
        files.make_folder(self.path)
        with files.writing(self.audit):
            held = self.audit.open("ab")
        with held:
            if not _lock(held.fileno()):
                raise InputError(
                    f"another packfed is training into {self.path}",
                    "wait for it to end, or choose another --out",
                    public_cause="its output folder is in use",
                )
            files.clear_drafts(self.path)
            yield

    def load_checkpoint(self) -> Checkpoint | None:
        return _load_if_there(Checkpoint, self.checkpoint)

    def load_finished(self) -> Origin | None:
        return _load_if_there(Origin, self.run)

    def save_checkpoint(self, origin: Origin, state: dict[str, Any] | None) -> None:
        checkpoint = Checkpoint(**origin.model_dump(), state=state)
        files.write_atomically(self.checkpoint, checkpoint.model_dump_json())

    def drop_checkpoint(self) -> None:
        with files.writing(self.checkpoint):
            self.checkpoint.unlink(missing_ok=True)


def _load_if_there(kind: type[S], path: Path) -> S | None:
    return decode(kind, files.read(path), path) if path.exists() else None


def _lock(descriptor: int) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # Some network file systems have no locks.
            return not isinstance(error, BlockingIOError)
    return True
