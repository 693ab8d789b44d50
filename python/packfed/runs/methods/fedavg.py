"""`fedavg`: regressions and networks on several owners' rows, with an aggregator between them."""

from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from packfed.errors import InputError
from packfed.job import Job
from packfed.models.newton import Search
from packfed.net import Link
from packfed.protocols import horizontal
from packfed.protocols.fedavg import regression
from packfed.protocols.horizontal import Circle, Pooled
from packfed.protocols.horizontal.schema import match_columns
from packfed.runs.events import Stage
from packfed.runs.horizontal import HorizontalRegression
from packfed.runs.method import Checkpoints, Presence, Session
from packfed.runs.owners import Rows, measurable, split_rows
from packfed.runs.regression import (
    MEASURES,
    TRAINING,
    finite_scores,
    inference_keys,
    linear_score,
    outcome_of,
    refuse_reordered,
)
from packfed.runs.requests import Resources
from packfed.runs.saved import LINKS, ModelPart, WholeRegression
from packfed.runs.stored import decode
from packfed.tables import Source, Table
from packfed.tables.fit import leave_out

_ADDING = "adding the owners' uploads"


class _State(BaseModel):
    columns: list[str]
    search: Search


def _networks() -> Any:
    """It loads PyTorch, or says how to install it."""
    return import_module("packfed.runs.averaged_network")


class Fedavg(HorizontalRegression):
    def read_training(self, data: Source, job: Job, party: str, resources: Resources) -> Table:
        if job.settings.model == "network":
            _networks().refuse_misfits(job, party, resources)
        table = super().read_training(data, job, party, resources)
        if not len(split_rows(table, job).training):
            raise InputError(
                f"{table.source}: every row is held out",
                "hold fewer out, or train without this owner",
                public_cause="it has no training rows",
            )
        return table

    def compare(self, link: Link, job: Job, table: Table) -> None:
        match_columns(Circle.gather(link, job, lambda _: None), table)

    def train(
        self, session: Session, header: ModelPart, checkpoints: Checkpoints
    ) -> tuple[ModelPart, dict[str, Any]]:
        journal, rows = session.journal, split_rows(session.table, session.job)
        with journal.step("train", "agreeing the columns", session.link):
            circle = Circle.gather(session.link, session.job, session.audit)
            pooled = horizontal.agree_columns(circle, session.table, rows.training)
        journal.tell(pooled.fitted.notes, pooled.fitted.warnings)
        session = replace(session, table=pooled.table)
        train = _networks().train if header.model == "network" else _train_regression
        with journal.step("train", TRAINING, session.link):
            model, found = train(session, circle, pooled, rows, header, checkpoints)
            circle.leave()
        counts = {"rows": pooled.rows, "own_rows": len(rows.training), "held_out": len(rows.held)}
        return model, counts | {"columns": list(map(asdict, pooled.fitted.columns))} | found

    def serve(self, presence: Presence, checkpoints: Checkpoints) -> dict[str, Any]:
        journal, sums = presence.journal, 0
        with journal.step("train", _ADDING, presence.link):
            for name in horizontal.serve(presence.link, presence.job, presence.audit):
                sums += 1
                journal.watch(Stage(_ADDING, f"sum {sums}: {name}"))
        return {"sums": sums}

    def decode_model(self, data: bytes, path: Path) -> Any:
        if decode(ModelPart, data, path).model == "network":
            return decode(_networks().AveragedNetwork, data, path)
        return super().decode_model(data, path)

    def predict_locally(self, table: Table, model: Any, resources: Resources) -> pl.DataFrame:
        if model.model != "network":
            return super().predict_locally(table, model, resources)
        scores: pl.DataFrame = _networks().predict(table, model, resources)
        return scores


def _train_regression(
    session: Session,
    circle: Circle,
    pooled: Pooled,
    rows: Rows,
    header: ModelPart,
    checkpoints: Checkpoints,
) -> tuple[ModelPart, dict[str, Any]]:
    table, journal, names = session.table, session.journal, pooled.fitted.encoding.names
    if saved := checkpoints.load(_State):
        refuse_reordered(session, saved.columns, names)
        journal.tell([f"resuming, with {len(saved.search.history)} passes saved here"])

    def on_pass(search: Search) -> None:
        checkpoints.save(_State(columns=names, search=search).model_dump(mode="json"))
        detail = f"pass {len(search.history)}, gradient {search.history[-1]:.1e}"
        journal.watch(Stage(TRAINING, detail))

    outcome = outcome_of(table, rows.training)
    fit, used = regression.train_as_owner(
        circle, pooled, outcome, saved.search if saved else None, on_pass
    )
    fitted = leave_out(pooled.fitted, table, [names[place] for place in np.flatnonzero(~used)])
    journal.tell(fitted.notes[len(pooled.fitted.notes) :], fit.warnings)
    kept = fitted.encoding.names
    parts = dict(header) | dict(linear_score(fit, fitted.encoding)) | inference_keys(fit, kept)
    parts["link"], parts["positive"] = LINKS[header.model], table.positive
    model = WholeRegression(**parts)

    metrics: dict[str, Any] = {"training_loss": fit.loss}
    held, weights = measurable(session, rows.held)
    if len(held):
        means = model.mean(finite_scores(table, model, held))
        metrics |= MEASURES[model.link](outcome_of(table, held).labels, means, weights)
    return model, {
        "passes": fit.passes,
        "converged": fit.converged,
        "why_not_converged": fit.why_not,
        "gradient_norms": list(fit.history),
        "columns": list(map(asdict, fitted.columns)),
        "deviations": dict(zip(kept, pooled.deviations[used].tolist(), strict=True)),
        "metrics": metrics,
    }


METHOD = Fedavg()
