"""The `packfed` command: the one place where an error becomes a message and an exit status."""

import io
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from types import FrameType
from typing import NoReturn

import typer

from packfed.api.console import Console
from packfed.cli.commands import app
from packfed.errors import InputError, PackfedError
from packfed.runs.events import Failure, Note

_INTERRUPTED = 128 + signal.SIGINT


def main() -> NoReturn:
    # Unwinding tells the peers, ends a rehearsal's children and removes its throw-away keys.
    signal.signal(signal.SIGTERM, _unwind)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    with Console() as console:
        try:
            status = app(arguments or ["--help"], "packfed", standalone_mode=False, obj=console)
        except KeyboardInterrupt:
            status = _INTERRUPTED
        except Exception as error:  # noqa: BLE001 - no user should meet a traceback
            shown = _explained(error)
            console(Failure(shown))
            return shown.exit_status
        if status == _INTERRUPTED:
            console.clear()
            resume = "; add --resume to go on from the last pass" * (arguments[:1] == ["train"])
            console(Note(f"interrupted{resume}"))
        return status or 0


class _InternalError(PackfedError):
    exit_status = 1


def _explained(error: Exception) -> PackfedError:
    if isinstance(error, PackfedError):
        return error
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "packfed"
        return InputError(error.format_message(), f"see `{command} --help`")
    if isinstance(error, MemoryError):
        return InputError("this machine ran out of memory", "use fewer rows or columns")
    hint = "this is a fault in packfed; please report it"
    with (
        suppress(OSError),
        tempfile.NamedTemporaryFile("w", prefix="packfed-", suffix=".log", delete=False) as log,
    ):
        traceback.print_exception(error, file=log)
        hint += f" with {log.name}, once you have checked that it quotes none of your data"
    return _InternalError(f"{type(error).__name__}: {error}".splitlines()[0], hint)


def _unwind(number: int, frame: FrameType | None) -> NoReturn:
    raise SystemExit(128 + number)
