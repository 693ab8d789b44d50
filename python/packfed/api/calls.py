"""Turns a call's arguments into one party's run or a rehearsal. The commands come here too."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from packfed.api import tasks
from packfed.errors import InputError
from packfed.job import Job
from packfed.report.summary import summarise
from packfed.runs.events import Caution, Event, Note, Stage, Watcher
from packfed.runs.processes import Task, run_side_by_side
from packfed.runs.rehearsal import local_sites
from packfed.runs.requests import WAIT_SECONDS, PartyResult, Resources, Scoring, Site, Training

if TYPE_CHECKING:
    import polars as pl

    from packfed.tables import Source

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """The arguments that `train` and `predict` share. With no `party`, it is a rehearsal."""

    job: Job
    data: "Source | Mapping[str, Source] | None"
    party: str | None = None
    key: Path | None = None
    wait: float = WAIT_SECONDS
    listen: str | None = None
    memory: int | str | None = None
    scheduler: str | Mapping[str, str] | None = None  # by party, in a rehearsal
    network: Any = None  # likewise
    device: str | Mapping[str, str] | None = None  # likewise

    def __post_init__(self) -> None:
        if not (isinstance(self.wait, int | float) and 0 <= self.wait < math.inf):
            raise InputError(f"--wait is {self.wait!r}", "give a number of seconds, 0 or more")

    def site(self, party: str) -> Site:
        if party not in self.job.parties:  # Its other faults wait until the peers can be told.
            self.job.party(party)
        if self.key is None:
            raise InputError(
                f"running as {party} needs its key",
                f"give --key {party}.key, from `packfed keygen {party}`; "
                "or leave out --as, to rehearse",
            )
        return Site(self.job, party, self.key, self.wait, self.listen)

    def source(self, party: str) -> "Source | None":
        """The party's table, or None if it is a helper."""
        data = self.data.get(party) if isinstance(self.data, Mapping) else self.data
        role = self.job.parties[party].role if party in self.job.parties else None
        if role and data is not None:
            raise InputError(f"{party} is the {role}, which has no table", "leave out --data")
        if not role and data is None:
            self.job.party(party)
            raise InputError(f"there is no table for {party}", "give --data FILE")
        return data

    def resources(self, party: str) -> Resources:
        settings, own = self.job.settings, {}
        given = {
            "memory": _bytes(self.memory),
            "scheduler": self.scheduler,
            "network": self.network,
            "device": None if self.device == "cpu" else self.device,
        }
        for name, value in given.items():
            if value is not None and not settings.can_use(name):
                raise InputError(
                    f"`{name}` is not supported by protocol {settings.protocol}, with a "
                    f"{settings.model} model on {settings.scheme}",
                    "leave it out",
                )
            if isinstance(value, Mapping):
                for stranger in value.keys() - self.job.parties.keys():
                    raise InputError(f"`{name}` names {stranger!r}, which is no party of the job")
            own[name] = value.get(party) if isinstance(value, Mapping) else value
        return Resources(**own)


def _bytes(size: int | str | None) -> int | None:
    if size is None:
        return None
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*([kmgt]?)(i?)b?\s*", str(size).lower())
    if not found:
        raise InputError(f"--memory is {size!r}", "give a size, such as 2GB or 500MB")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def train(
    call: Call, out: Path, watch: Watcher, *, resume: bool = False, force: bool = False
) -> dict[str, PartyResult]:
    def task(site: Site) -> Task[PartyResult]:
        request = Training(
            site, call.source(site.party), out, resume, force, call.resources(site.party)
        )
        return partial(tasks.train_party, request)

    return _run(call, task, watch, call.job.parties)


def announce(results: dict[str, PartyResult], out: Path, watch: Watcher) -> None:
    for line in summarise([result.run for result in results.values()]):
        watch(Note(line))
    for party, result in results.items():
        model = "model.json, " * bool(result.model)
        watch(Note(f"{out / party} has {model}run.json, report.html and audit.jsonl"))


def predict(
    call: Call, model: Path, out: Path | None, watch: Watcher, *, force: bool, wanted: bool
) -> "pl.DataFrame | None":
    """The label holder's scores, if they are `wanted` here as well as in `out`."""
    job, scorer = call.job, scoring_party(call)

    def task(site: Site) -> "Task[pl.DataFrame | None]":
        source, kept = call.source(site.party), site.party == scorer or not site.rehearsal
        if source is None:
            raise InputError(f"{site.party} has no part in scoring", "the parties with data score")
        resources = call.resources(site.party)
        request = Scoring(site, source, model, out if kept else None, force, resources)
        return partial(tasks.predict_party, request, wanted)

    if job.settings.horizontal:
        job.party(scorer)
        results = {scorer: task(Site(job, scorer, call.key))(watch)}
    else:
        results = _run(call, task, watch, job.data_parties)
    if out is not None:
        scores = f"{out}, " * (scorer in results)
        watch(Note(f"wrote {scores}{out}.run.json and {out}.audit.jsonl"))
    return results.get(scorer)


def scoring_party(call: Call) -> str:
    """The party that gets the scores."""
    if not call.job.settings.horizontal:
        return call.job.label_holder
    if call.party is not None:
        return call.party
    if not isinstance(call.data, Mapping) or len(call.data) != 1:
        raise InputError(
            "in a horizontal job, one owner scores its own table",
            "say which with --as NAME (in Python, party=NAME)",
        )
    return next(iter(call.data))


def _run(
    call: Call, task: Callable[[Site], Task[T]], watch: Watcher, parties: Iterable[str]
) -> dict[str, T]:
    if call.party is not None:
        site = call.site(call.party)
        if isinstance(call.data, Mapping) and list(call.data) != [call.party]:
            raise InputError(f"{call.party} takes its own table alone", "give one path or frame")
        return {call.party: task(site)(watch)}

    _check_rehearsal(call)
    with local_sites(call.job, call.wait) as sites:
        by_party = {party: task(sites[party]) for party in parties}
        return run_side_by_side(by_party, _as_one_voice(call.job, watch))


def _check_rehearsal(call: Call) -> None:
    for option, value in [("--key", call.key), ("--listen", call.listen)]:
        if value is not None:
            raise InputError(
                f"{option} is for one party of a real run",
                f"say which with --as NAME, or leave out {option} to rehearse",
            )
    parties = call.job.data_parties
    each = " ".join(f"--data {party}=FILE" for party in parties)
    hint = f"give {each} (in Python, a dict), or run as one party with --as NAME"
    if not isinstance(call.data, Mapping):
        raise InputError("a rehearsal needs each party's table", hint)
    for name, source in call.data.items():
        if name not in parties:
            raise InputError(f"the job has no party {name!r} with data", hint)
        if not isinstance(source, str | os.PathLike) and not hasattr(type(source), "head"):
            kind = type(source).__name__
            raise InputError(f"{name}'s data should be a path or a frame, not {kind}")
    for party in parties:
        if party not in call.data:
            raise InputError(f"there is no table for {party}", hint)
        call.job.party(party)


def _as_one_voice(job: Job, watch: Watcher) -> Callable[[str, Event], None]:
    """The label holder's progress, and every party's messages under its name."""

    def hear(party: str, event: Event) -> None:
        if isinstance(event, Note | Caution):
            watch(type(event)(f"{party}: {event.text}"))
        elif isinstance(event, Stage) and party == job.label_holder:
            watch(event)

    return hear
