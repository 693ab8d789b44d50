"""One party's training run, whatever the protocol."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from packfed import devices, files
from packfed.runs import resume as resuming
from packfed.runs.audit import AuditLog, now
from packfed.runs.events import Caution, Note, Watcher
from packfed.runs.folder import Origin, RunFolder
from packfed.runs.journal import Journal
from packfed.runs.method import Checkpoints, Presence, Session, meeting_for, method_for
from packfed.runs.record import about, as_declared, who_learns_what
from packfed.runs.requests import PartyResult, Training
from packfed.runs.saved import ModelPart

Render = Callable[[dict[str, Any], dict[str, Any]], str]  # the report, from the model and the run


def train(request: Training, watch: Watcher, render: Render) -> PartyResult:
    job, party = request.site.job, request.site.party
    folder, started = RunFolder(request.out, party), now()
    method, journal = method_for(job), Journal(watch, ["read", "match", "train", "alone"])
    meeting = meeting_for(request.site, "train", watch)
    with ExitStack() as stack:
        with meeting.preparing():
            if not (request.resume or request.force):
                folder.refuse_finished()
            job.party(party)
            if device := request.resources.device:
                stack.enter_context(devices.using(device))
                journal.tell(warnings=[devices.EXPERIMENTAL] * (device != "cpu"))
            table, hashes = None, {"job_hash": job.digest(), "data_hash": ""}
            if request.data is not None:
                with journal.step("read", "reading the table"):
                    table = method.read_training(request.data, job, party, request.resources)
                    hashes["data_hash"] = table.digest()
                journal.tell(table.notes, table.warnings)
            stack.enter_context(folder.claimed())
            past = resuming.Past()
            if request.resume:
                past = resuming.look_back(folder, **hashes, force=request.force)
            elif folder.checkpoint.exists():
                watch(
                    Caution(f"starting afresh; --resume would go on with the run in {folder.path}")
                )

        if (visitors := method.visitors(job, past)) and past.finished and not past.checkpoint:
            watch(Note("that run had already finished"))
            return _result(folder, request)
        with meeting.link(visitors) as link:
            start = method.agree(job, link, past)
            if start.finished:
                watch(Note("that run had already finished"))
            else:
                origin = Origin(format=1, run_id=start.run_id, **hashes)
                save = partial(folder.save_checkpoint, origin)
                save(start.state)
                if request.resume and start.state is None:
                    watch(Note("no pass was saved, so training starts from the first"))
                audit = AuditLog(folder.audit, start.run_id, party)
                shared = (job, party, link, as_declared(job, audit), journal, request.resources)
                checkpoints = Checkpoints(start.state, save, folder.checkpoint, start.run_id)
                if table is None:
                    model, found = {}, method.serve(Presence(*shared), checkpoints)
                else:
                    header = _header(request, start.run_id)
                    part, found = method.train(Session(*shared, table), header, checkpoints)
                    model = part.document()
                run = origin.model_dump() | about(request.site, started) | found | journal.record()
                run |= {"resumed": start.state is not None} | who_learns_what(job, audit.logged)
                _save(folder, model, run, render)
        # Leaving the link has shown that every party saved its results.
        folder.drop_checkpoint()
    return _result(folder, request)


def _result(folder: RunFolder, request: Training) -> PartyResult:
    model = {} if request.data is None else json.loads(files.read(folder.model))
    return PartyResult(model, json.loads(files.read(folder.run)))


def _header(request: Training, run_id: str) -> ModelPart:
    job = request.site.job
    return ModelPart(
        format=1,
        run_id=run_id,
        party=request.site.party,
        label_holder=request.site.party if job.settings.horizontal else job.label_holder,
        parties=job.data_parties,
        model=job.settings.model,
    )


def _save(folder: RunFolder, model: dict[str, Any], run: dict[str, Any], render: Render) -> None:
    """run.json goes last, and marks the run as finished."""
    files.write_atomically(folder.report, render(model, run))
    if model:
        files.write_json(folder.model, model)
    files.write_json(folder.run, run)
