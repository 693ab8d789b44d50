"""`packfed.train` and `packfed.predict`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packfed.api.console import Console
from packfed.errors import InputError
from packfed.runs.requests import WAIT_SECONDS, PartyResult

if TYPE_CHECKING:
    from packfed.api.calls import Call
    from packfed.job import JobSource
    from packfed.tables import Source

FilePath = str | os.PathLike[str]


def train(
    job: "JobSource",
    data: "Source | Mapping[str, Source] | None" = None,
    *,
    out: FilePath,
    party: str | None = None,
    key: FilePath | None = None,
    resume: bool = False,
    force: bool = False,
    wait: float = WAIT_SECONDS,
    listen: str | None = None,
    memory: int | str | None = None,
    scheduler: str | Mapping[str, str] | None = None,
    network: Any = None,
    device: str | Mapping[str, str] = "cpu",
) -> dict[str, PartyResult]:
    """Train a job, which is a path or a dict, and leave each party's files in `out/<party>/`.

    With `party` and `key`, act as that party: `data` is its table, as a path or a pandas or Polars
    frame. Without, rehearse the whole job on this machine: `data` maps each party to its table.
    An arbiter or an aggregator has no `data`.

    `resume` goes on with a run that stopped, and `force` replaces a finished one. `wait` bounds the
    seconds spent waiting for the peers, and `listen` is the HOST:PORT to bind.

    `memory` is a cap, in bytes or as "2GB"; `scheduler` a Dask scheduler's address; `network` a
    party's own `torch.nn.Module`; and `device` "cpu" or "cuda". In a rehearsal, the last three may
    be dicts by party.

    Returns, for each party that ran here, its `.model` and `.run`: the two JSON files as dicts.
    Raises `InputError` or `PeerError`.
    """
    from packfed.api import calls

    call, folder = _call(job, data, party, key, wait, listen), _path("out", out)
    call = replace(call, memory=memory, scheduler=scheduler, network=network, device=device)
    with Console() as console:
        results = calls.train(call, folder, console, resume=resume, force=force)
        calls.announce(results, folder, console)
    return results


def predict(
    job: "JobSource",
    data: "Source | Mapping[str, Source]",
    *,
    model: FilePath,
    party: str | None = None,
    key: FilePath | None = None,
    out: FilePath | None = None,
    force: bool = False,
    wait: float = WAIT_SECONDS,
    listen: str | None = None,
    network: Any = None,
) -> Any:
    """Score rows with the model that `train` left in the folder `model`.

    The other arguments are as for `train`. With `out`, the scores, a record and an audit log are
    written as the command writes them; without, nothing is.

    Returns the id columns, `prediction` and `status`, a row for each of the label holder's: a
    pandas frame if its table is one, and otherwise a Polars frame. A partner gets None.
    """
    from packfed.api import calls
    from packfed.api.frames import in_kind

    call = replace(_call(job, data, party, key, wait, listen), network=network)
    folder, file = _path("model", model), None if out is None else _path("out", out)
    with Console() as console:
        scores = calls.predict(call, folder, file, console, force=force, wanted=True)
    return None if scores is None else in_kind(scores, call.source(calls.scoring_party(call)))


def _call(
    job: "JobSource",
    data: "Source | Mapping[str, Source] | None",
    party: str | None,
    key: FilePath | None,
    wait: float,
    listen: str | None,
) -> "Call":
    from packfed.api.calls import Call
    from packfed.job import load_job

    return Call(
        load_job(job), data, party, None if key is None else _path("key", key), wait, listen
    )


def _path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} should be a path, not {type(value).__name__}")
    return Path(value)
