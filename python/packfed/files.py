"""Local files: written whole or not at all, with the system's refusals put in the user's terms."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from packfed.errors import InputError

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into an `InputError` that names it."""
    try:
        yield
    except OSError as error:
        full = error.errno in _NO_ROOM
        raise InputError(
            f"cannot write {path}: {_reason(error)}",
            "free some space and run again; `train --resume` goes on from the last checkpoint"
            if full
            else "choose a place where you may write",
            public_cause="its disk is full" if full else "it cannot write its output",
        ) from error


def make_folder(path: Path) -> None:
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Replace `path` in one step, so that a crash or a full disk leaves the old file or the new."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    with writing(path):
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()


def clear_drafts(folder: Path) -> None:
    """Remove what a process left when it was killed inside `replacing`."""
    for draft in folder.glob(".*.part"):
        with suppress(OSError):
            draft.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, document: Any) -> None:
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    write_atomically(path, text + "\n")


def read(path: Path, hint: str | None = None) -> bytes:
    """A file from an earlier run."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {_reason(error)}",
            hint,
            public_cause="it cannot read a file from an earlier run",
        ) from error


def damaged(path: Path, fault: str) -> InputError:
    return InputError(
        f"{path} is damaged: {fault}",
        "restore the file as packfed wrote it, or train again",
        public_cause="a file from an earlier run is damaged",
    )


def _reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
