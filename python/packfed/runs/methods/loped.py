"""Exact ridge regression under `loped`, whose owners may upload, leave, and come back."""

import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import polars as pl
from pydantic import BaseModel

from packfed.errors import InputError, PeerError
from packfed.job import Job
from packfed.net import Link, listed
from packfed.net.identity import Certificate, load_certificate
from packfed.protocols.loped import learning, owner
from packfed.protocols.loped.desk import Desk
from packfed.protocols.loped.intake import Intake, compare
from packfed.protocols.loped.messages import Model, Standing
from packfed.runs import resume
from packfed.runs.events import Stage
from packfed.runs.horizontal import HorizontalRegression
from packfed.runs.method import Checkpoints, Presence, Session
from packfed.runs.owners import measurable, split_rows
from packfed.runs.regression import MEASURES, finite_scores, outcome_of
from packfed.runs.requests import Resources
from packfed.runs.saved import ModelPart, WholeRegression
from packfed.runs.vertical import Positions
from packfed.tables import Fitted, Source, Table
from packfed.tables.encoding import Category, Number
from packfed.tables.fit import Choice, assemble
from packfed.tables.sheet import quote, quote_some

_SOLVING = "solving under encryption"


class _Done(BaseModel):
    """An owner's upload is merged, or the arbiter has done its part."""

    known: bool = True  # whether this folder holds that run, and so vouches for the table


class _Solved(BaseModel):
    """The aggregator's, until every party has saved its results."""

    model: Model
    lacking: list[str]


class Loped(HorizontalRegression):
    def read_training(self, data: Source, job: Job, party: str, resources: Resources) -> Table:
        table = super().read_training(data, job, party, resources)
        _arbiters_certificate(job)
        owner.levels_of(table, _training_rows(table, job), job.settings)
        return table

    def linked(self, job: Job, party: str) -> Sequence[str]:
        hub = job.helper("aggregator")
        return tuple(job.parties) if party == hub else (party, hub)

    def compare(self, link: Link, job: Job, table: Table) -> None:
        owner.compare(link.peer(job.helper("aggregator")), table)

    def help_compare(self, link: Link, job: Job) -> None:
        if link.me == job.helper("aggregator"):
            compare([link.peer(name) for name in job.data_parties])

    def visitors(self, job: Job, past: resume.Past) -> Collection[str]:
        solved = past.checkpoint and past.checkpoint.state
        return job.data_parties + (job.helper("arbiter"),) * bool(solved)

    def agree(self, job: Job, link: Link, past: resume.Past) -> resume.Start:
        """Keys are never stored. So unless it has the model, the aggregator starts a new run."""
        hub, saved = job.helper("aggregator"), past.checkpoint
        if link.me == hub:
            if saved and saved.state:
                return resume.Start(saved.run_id, saved.state)
            standing = Standing(run_id=secrets.token_hex(16), done=False)
            link.peer(job.helper("arbiter")).send_record("standing", standing)
            return resume.Start(standing.run_id)
        standing = link.peer(hub).receive_record("standing", Standing)
        if not standing.done:
            return resume.Start(standing.run_id)
        if not past.resume and link.me in job.data_parties:
            raise InputError(
                f"{hub} already has {link.me}'s upload, and takes no other in this run",
                f"add --resume to fetch the model; to upload another table, {hub} starts afresh",
            )
        known = saved is not None and saved.run_id == standing.run_id
        return resume.Start(standing.run_id, _Done(known=known).model_dump())

    def train(
        self, session: Session, header: ModelPart, checkpoints: Checkpoints
    ) -> tuple[ModelPart, dict[str, Any]]:
        job, table, link, journal = session.job, session.table, session.link, session.journal
        hub, rows = link.peer(job.helper("aggregator")), _training_rows(table, job)
        if (done := checkpoints.load(_Done)) is None:
            with journal.step("read", "summing the rows"):
                own = owner.summarise(table, rows, job.settings)
            with journal.step("train", "uploading", link):
                verify = partial(_verify, job)
                owner.upload(hub, own, header.run_id, verify, session.audit)
            checkpoints.save(_Done().model_dump())
            stay = "this owner may leave, and fetch the model later with --resume"
            journal.watch(Stage("uploaded, and waiting for the other owners", stay))
        elif not done.known:
            warning = "the upload came from another folder, so it may not be of this table"
            journal.tell(warnings=[warning])
        if absent := owner.await_others(hub, link.deadline - time.monotonic(), session.audit):
            raise PeerError(
                f"{hub.name} has the upload, but no model yet: it is waiting for {listed(absent)}",
                "to fetch the model, run the same command later with --resume",
            )
        with journal.step("train", _SOLVING, link):
            model = owner.fetch(hub, table, session.audit)
        return _results(session, header, model, rows)

    def serve(self, presence: Presence, checkpoints: Checkpoints) -> dict[str, Any]:
        job, link = presence.job, presence.link
        if presence.party == job.helper("aggregator"):
            return _aggregate(presence, checkpoints)
        if checkpoints.load(_Done):
            return {}
        hub, journal = link.peer(job.helper("aggregator")), presence.journal
        with journal.step("train", "making the keys", link):
            secret = learning.make_keys(hub, checkpoints.run_id, link.sign)
        journal.watch(Stage("waiting for the owners' uploads"))
        learning.await_uploads(hub)
        with journal.step("train", _SOLVING, link):
            return {"primes": learning.learn_as_arbiter(hub, secret, presence.audit)}


def _training_rows(table: Table, job: Job) -> Positions:
    return owner.counted_rows(table, split_rows(table, job).training, job.settings)


def _arbiters_certificate(job: Job) -> Certificate:
    name = job.helper("arbiter")
    if (path := job.parties[name].certificate) is None:
        message = f"parties.{name} has no certificate"
        hint = f'an owner checks the key by it: set certificate = "{name}.crt"'
        raise InputError(message, hint, public_cause=message)
    return load_certificate(name, path)


def _verify(job: Job, signature: bytes, message: bytes) -> None:
    pinned, arbiter = _arbiters_certificate(job), job.helper("arbiter")
    if not pinned.verifies(signature, message):
        raise PeerError(
            f"the key that {job.helper('aggregator')} passed on is not signed by {arbiter}",
            f"get {arbiter}'s current .crt file: {pinned.path} has the fingerprint "
            f"{pinned.fingerprint}",
        )


def _aggregate(presence: Presence, checkpoints: Checkpoints) -> dict[str, Any]:
    job, link, journal, audit = presence.job, presence.link, presence.journal, presence.audit
    solved, arbiter, intake = checkpoints.load(_Solved), job.helper("arbiter"), None
    if solved is None:
        journal.watch(Stage(f"receiving {arbiter}'s keys"))
        intake = Intake(link.peer(arbiter), job, audit)

    def keep(model: Model, lacking: Sequence[str]) -> None:
        checkpoints.save(_Solved(model=model, lacking=list(lacking)).model_dump())

    with Desk(link, checkpoints.run_id, job.data_parties, intake, audit) as desk:
        if intake is None:
            assert solved is not None
            model, lacking = solved.model, solved.lacking
            desk.publish(model)
        else:
            model, lacking = _learn(presence, desk, intake), list(job.data_parties)
            keep(model, [*lacking, arbiter])
            desk.publish(model)
            learning.release(link.peer(arbiter))
            link.dismiss(arbiter)

        def show(names: list[str]) -> None:
            keep(model, names)
            journal.watch(Stage("handing out the model", f"waiting for {listed(names)}"))

        keep(model, late := desk.await_visits(lacking, time.monotonic() + link.wait, show))
        if late:
            raise PeerError(
                f"the model is ready, and {listed(late)} did not come for it in {link.wait:g} s",
                "run the same command with --resume, when they are ready to do so too",
            )
    journal.count_sent("train", link.bytes_sent)
    return {}


def _learn(presence: Presence, desk: Desk, intake: Intake) -> Model:
    link, journal = presence.link, presence.journal

    def show(names: list[str]) -> None:
        journal.watch(Stage("taking uploads", f"waiting for {listed(names)}"))

    if absent := desk.await_uploads(link.deadline, show):
        raise PeerError(
            f"{listed(absent)} did not upload in {link.wait:g} s",
            "raise --wait here and at the arbiter; every owner then uploads again, with --resume",
        )
    with journal.step("train", _SOLVING):
        return learning.learn_as_aggregator(
            link.peer(presence.job.helper("arbiter")),
            intake,
            presence.audit,
            lambda done: journal.watch(Stage(_SOLVING, done=done)),
        )


def _encode(table: Table, model: Model, rows: Positions, min_cell: int) -> Fitted:
    choices: dict[str, Choice] = {}
    for name, cells in table.features.items():
        own = cells.gather(rows)
        if name in model.numbers:
            values = own.to_numpy()
            detail = f"from {values.min():.6g} to {values.max():.6g} here"
            choices[name] = Number(name=name, mean=float(values.mean())), detail
        elif levels := model.levels.get(name):
            reference = model.references[name]
            rare = tuple(sorted(set(own.unique()) - {reference, *levels}))
            column = Category(
                name=name, reference=reference, levels=(*levels,), other=(), as_reference=rare
            )
            detail = f"the reference is {quote(reference)}"
            choices[name] = column, detail + f", with {quote_some(rare, 3)}" * bool(rare)
        else:
            kind = "no second level has" if cells.dtype == pl.String else "it varies in fewer than"
            choices[name] = None, f"over all owners, {kind} min_cell = {min_cell} rows"
    return assemble(table, choices, len(rows))


def _results(
    session: Session, header: ModelPart, found: Model, rows: Positions
) -> tuple[ModelPart, dict[str, Any]]:
    table = session.table
    fitted = _encode(table, found, rows, max(session.job.privacy.min_cell, 1))
    session.journal.tell(fitted.notes)
    names, values = fitted.encoding.names, dict(found.numbers)
    values |= {f"{n}={level}": w for n, own in found.levels.items() for level, w in own.items()}
    model = WholeRegression(
        **dict(header),
        link="identity",
        intercept=found.intercept,
        coefficients={name: values[name] for name in names},
        encoding=fitted.encoding,
    )
    metrics: dict[str, Any] = {"training_loss": found.loss}
    held, weights = measurable(session, split_rows(table, session.job).held)
    if len(held):
        scores = finite_scores(table, model, held)
        metrics |= MEASURES[model.link](outcome_of(table, held).labels, scores, weights)
    deviations = fitted.encoding.apply(table, rows).std(axis=0).tolist()
    return model, {
        "rows": found.rows,
        "own_rows": len(rows),
        "held_out": len(held),
        "passes": 1,
        "converged": None,
        "columns": list(map(asdict, fitted.columns)),
        "deviations": dict(zip(names, deviations, strict=True)),
        "metrics": metrics,
    }


METHOD = Loped()
