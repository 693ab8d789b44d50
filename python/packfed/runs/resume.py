"""How the parties agree to start a run, or to go on with one that stopped.

Each party saves a checkpoint as soon as a run is agreed, and drops it only once every party has
saved its results. So wherever a run stops, either all have its checkpoint, or all have its results,
or no pass was taken. Each party checks for itself that its job and data are as they were, and the
hash of its data never leaves it.
"""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from packfed.errors import InputError, JointError
from packfed.net import Link, Record
from packfed.runs.folder import Checkpoint, Origin, RunFolder
from packfed.runs.stored import RunId

_STANDINGS_BYTES = 1 << 20


class _Standing(Record):
    nonce: RunId
    resume: bool
    started: RunId | None  # the run that the party has a checkpoint of
    finished: RunId | None  # the run whose results it has
    keeps: bool  # whether starting afresh would lose passes, or replace results


class _Standings(Record):
    parties: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,63}$")], _Standing]


@dataclass(frozen=True)
class Past:
    """What a party found in its folder; nothing, unless it was asked to resume."""

    resume: bool = False
    checkpoint: Checkpoint | None = None
    finished: Origin | None = None


@dataclass(frozen=True)
class Start:
    run_id: str
    state: dict[str, Any] | None = None
    finished: bool = False


def look_back(folder: RunFolder, job_hash: str, data_hash: str, *, force: bool) -> Past:
    checkpoint, finished = folder.load_checkpoint(), folder.load_finished()
    latest = checkpoint or finished
    if latest is None or (latest.job_hash, latest.data_hash) == (job_hash, data_hash):
        return Past(True, checkpoint, finished)
    if not (checkpoint and checkpoint.state) and (force or not finished):
        return Past(True)
    what = "job" if latest.job_hash != job_hash else "data"
    raise InputError(
        f"cannot resume {folder.path}: the {what} has changed since that run",
        f"give the same {what}, or train afresh without --resume",
        public_cause=f"it cannot resume, since its {what} has changed",
    )


def agree(link: Link, past: Past, hub: str | None = None) -> Start:
    """With a `hub`, the others need no link among themselves."""
    own = _Standing(
        nonce=secrets.token_hex(16),
        resume=past.resume,
        started=past.checkpoint.run_id if past.checkpoint else None,
        finished=past.finished.run_id if past.finished else None,
        keeps=bool(past.finished or (past.checkpoint and past.checkpoint.state)),
    )
    parties = dict(sorted((_hear_all(link, own, hub) | {link.me: own}).items()))
    standings = parties.values()
    if own.finished and {
        run for s in standings for run in (s.finished, s.started or s.finished)
    } == {own.finished}:
        return Start(own.finished, finished=True)
    if past.checkpoint and all(standing.started == own.started for standing in standings):
        return Start(past.checkpoint.run_id, past.checkpoint.state)
    _refuse_to_lose_work(parties)
    nonces = "".join(standing.nonce for standing in standings)
    return Start(hashlib.sha256(nonces.encode()).hexdigest()[:32])


def _hear_all(link: Link, own: _Standing, hub: str | None) -> dict[str, _Standing]:
    if hub is not None and hub != link.me:
        link.peer(hub).send_record("standing", own)
        return link.peer(hub).receive_record("standings", _Standings, _STANDINGS_BYTES).parties
    if hub is None:
        for peer in link.peers:
            peer.send_record("standing", own)
    theirs = {peer.name: peer.receive_record("standing", _Standing) for peer in link.peers}
    if hub is not None:
        for peer in link.peers:
            peer.send_record("standings", _Standings(parties=theirs | {hub: own}))
    return theirs


def _refuse_to_lose_work(parties: dict[str, _Standing]) -> None:
    keeper = next((name for name, standing in parties.items() if standing.keeps), None)
    if keeper is None:
        return
    for name, standing in parties.items():
        if not standing.resume:
            raise JointError(
                f"{keeper} was given --resume, and {name} was not",
                "all parties add --resume to go on, or none to train afresh",
            )
    raise JointError(
        f"cannot resume: the parties' folders do not hold the same run as {keeper}'s",
        "give each party the --out that it had, or train afresh without --resume",
    )
