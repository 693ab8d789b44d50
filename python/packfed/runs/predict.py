"""One party's scoring run, whatever the protocol."""

import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from packfed import files
from packfed.errors import InputError, JointError
from packfed.job import Job
from packfed.net import Link, Record
from packfed.runs.audit import AuditLog, now
from packfed.runs.events import Watcher
from packfed.runs.folder import RunFolder
from packfed.runs.journal import Journal
from packfed.runs.method import Session, meeting_for, method_for
from packfed.runs.record import about, as_declared, who_learns_what
from packfed.runs.requests import Scoring
from packfed.runs.saved import ModelPart
from packfed.runs.stored import RunId, decode
from packfed.tables import write_scores


class _Part(Record):
    run_id: RunId


@dataclass(frozen=True)
class _Outputs:
    scores: Path | None
    run: Path
    audit: Path


def predict(request: Scoring, watch: Watcher) -> pl.DataFrame | None:
    job, party = request.site.job, request.site.party
    method, started = method_for(job), now()
    journal = Journal(watch, ["read", "match", "score"])
    meeting = None if job.settings.horizontal else meeting_for(request.site, "predict", watch)
    with meeting.preparing() if meeting else nullcontext():
        path = RunFolder(request.model, party).model
        saved = files.read(path, "give as --model the folder that `train` had as --out")
        _refuse_another_job(decode(ModelPart, saved, path), job, party, path)
        model = method.decode_model(saved, path)
        outputs = _outputs(request)
        with journal.step("read", "reading the table"):
            table = method.read_for_scoring(request.data, job, party, model)
        journal.tell(table.notes, table.warnings)
        if outputs:
            files.make_folder(outputs.audit.parent)
            with files.writing(outputs.audit):
                outputs.audit.touch()

    audit = AuditLog(outputs.audit if outputs else None, model.run_id, party)
    scores: pl.DataFrame | None
    with meeting.link() if meeting else nullcontext() as link:
        if link is None:
            with journal.step("score", "scoring"):
                scores = method.predict_locally(table, model, request.resources)
            counts = {"rows": table.height}
        else:
            _refuse_mixed_parts(link, model.run_id)
            logged = as_declared(job, audit, predicting=True)
            session = Session(job, party, link, logged, journal, request.resources, table)
            scores, counts = method.predict(session, model)
        if outputs and outputs.scores and scores is not None:
            with files.replacing(outputs.scores) as file:
                write_scores(scores, file)
    if outputs:
        run: dict[str, Any] = {"format": 1, "run_id": model.run_id, "data_hash": table.digest()}
        run |= about(request.site, started) | counts | journal.record()
        files.write_json(outputs.run, run | who_learns_what(job, audit.logged, predicting=True))
    return scores


def _refuse_another_job(model: ModelPart, job: Job, party: str, path: Path) -> None:
    for what, saved, given in [
        ("party", model.party, party),
        ("model", model.model, job.settings.model),
        ("parties", " and ".join(model.parties), " and ".join(job.data_parties)),
        (
            "label holder",
            model.label_holder,
            party if job.settings.horizontal else job.label_holder,
        ),
    ]:
        if saved != given:
            raise InputError(
                f"{path} was trained with the {what} {saved[:200]}, not {given}",
                "score with the job that trained the model",
                public_cause="its model is from another job",
            )


def _outputs(request: Scoring) -> _Outputs | None:
    out, site = request.out, request.site
    if out is None:
        return None
    if os.path.isdir(out) or not out.name:  # noqa: PTH112 - Path.is_dir raises if it may not look
        raise _cannot_use(f"--out {out} is a folder", "name a file, such as scores.csv")
    own_input = isinstance(request.data, str | os.PathLike) and Path(request.data).resolve()
    in_model = out.resolve().parent == (request.model / site.party).resolve()
    if out.resolve() in (own_input, site.key and site.key.resolve()) or in_model:
        place = "in the model's folder" if in_model else "one of the inputs"
        raise _cannot_use(f"--out {out} is {place}", "choose another --out")
    outputs = _Outputs(
        out if site.job.parties[site.party].label else None,
        out.with_name(f"{out.name}.run.json"),
        out.with_name(f"{out.name}.audit.jsonl"),
    )
    for path in (outputs.scores, outputs.run):
        if path and os.path.lexists(path) and not request.force:
            hint = "choose another --out, or add --force to replace it"
            raise _cannot_use(f"{path} already exists", hint)
    return outputs


def _cannot_use(message: str, hint: str) -> InputError:
    return InputError(message, hint, public_cause="it cannot use the output that it was given")


def _refuse_mixed_parts(link: Link, run_id: str) -> None:
    for peer in link.peers:
        peer.send_record("model", _Part(run_id=run_id))
    runs = {peer.name: peer.receive_record("model", _Part).run_id for peer in link.peers}
    if set(runs.values()) != {run_id}:
        parts = sorted({link.me: run_id, **runs}.items())
        raise JointError(
            "the model's parts are from different runs: "
            + ", ".join(f"{party}'s from {run}" for party, run in parts),
            "every party gives as --model its folder from one and the same `train`",
        )
