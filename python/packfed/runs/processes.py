"""Run one task per party, each in its own process, and end them all on the first fault.

`multiprocessing` would import the caller's script again, which a notebook or a script without a
`__main__` guard cannot bear, so the children are plain subprocesses. A task goes down a child's
standard input, and its events and result come up its standard output. These pipes join a process to
its own children alone: nothing that another party sends is ever unpickled.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import IO, Any, TypeVar, cast

from packfed.errors import JointError, PackfedError, PeerError
from packfed.runs.events import Event, Failure, Watcher

T = TypeVar("T")
Task = Callable[[Watcher], T]

# A party that endings its peer may be heard just before the peer gives the true cause, and after a
# fault of the job as a whole each party may have hints to give.
_CAUSE_GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class _Result:
    value: Any


@dataclass(frozen=True)
class _Crash:
    summary: str
    trace: str


@dataclass(frozen=True)
class _Exit:
    status: int


_Inbox = queue.Queue[tuple[str, Event | _Result | _Crash | _Exit]]


def run_side_by_side(
    tasks: Mapping[str, Task[T]], watch: Callable[[str, Event], None]
) -> dict[str, T]:
    """Each party's result, or the first cause of failure. No child outlives this call."""
    inbox: _Inbox = queue.Queue()
    with ExitStack() as stack:
        for party, task in tasks.items():
            child = _spawn(len(tasks))
            stack.callback(_end, child)
            arguments = (party, child, pickle.dumps(task), inbox)
            threading.Thread(target=_converse, args=arguments, daemon=True).start()
        results = _collect(inbox, len(tasks), watch)
    return {party: results[party] for party in tasks}


def _spawn(parties: int) -> subprocess.Popen[bytes]:
    # Idle BLAS threads spin, and would starve the other party.
    share = max(1, (os.cpu_count() or 1) // parties)
    environment = {"OPENBLAS_NUM_THREADS": str(share), **os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, map(str, sys.path)))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "packfed.runs.child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,  # Ctrl-C reaches the parent alone, which ends its children.
    )


def _end(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    child.wait()
    with suppress(OSError):
        cast(IO[bytes], child.stdin).close()


def _converse(party: str, child: subprocess.Popen[bytes], task: bytes, inbox: _Inbox) -> None:
    down, up = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
    try:
        with up, suppress(OSError, ValueError, EOFError, pickle.UnpicklingError):
            down.write(task)
            down.flush()
            while True:
                inbox.put((party, pickle.load(up)))
    finally:
        inbox.put((party, _Exit(child.wait())))


def _collect(inbox: _Inbox, count: int, watch: Callable[[str, Event], None]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    endings: dict[str, PackfedError] = {}
    while len(results) + len(endings) < count:
        try:
            party, message = inbox.get(timeout=_CAUSE_GRACE_SECONDS if endings else None)
        except queue.Empty:
            break
        match message:
            case _Result(value):
                results[party] = value
            case Failure(PeerError() | JointError() as error):
                endings[party] = error
            case Failure(error):
                if party not in error.message:
                    error.message = f"{party}: {error.message}"
                raise error
            case _Crash(summary, trace):
                crash = RuntimeError(f"{party}: {summary}")
                crash.add_note(trace)
                raise crash
            case _Exit(status):
                if party not in results and party not in endings:
                    raise _died(party, status)
            case event:
                watch(party, event)
    if endings:
        raise min(endings.values(), key=lambda error: isinstance(error, PeerError))
    return results


def _died(party: str, status: int) -> PeerError:
    how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    return PeerError(
        f"{party}'s process {how}",
        "the machine may have run out of memory" if status == -signal.SIGKILL else None,
    )


def serve() -> None:
    """The child's side: run the task on standard input, for as long as the parent lives."""
    up = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the pipe.
    lock = threading.Lock()

    def send(message: object) -> None:
        with lock:
            try:
                up.write(pickle.dumps(message))
                up.flush()
            except BrokenPipeError:
                os._exit(1)

    try:
        task = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        send(_Result(task(send)))
    except PackfedError as error:
        send(Failure(error))
    except Exception as error:  # noqa: BLE001 - the parent raises it
        send(_Crash(f"{type(error).__name__}: {error}", traceback.format_exc()))


def _exit_with_parent() -> None:
    """The parent never closes the pipe while it needs us; the system does, however it dies."""
    while os.read(0, 1):
        pass
    os._exit(1)
