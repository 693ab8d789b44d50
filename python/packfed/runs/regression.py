"""Vertical regressions under `direct`: the `Method` that turns tables into models and scores."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, ValidationError

from packfed import files
from packfed.errors import InputError
from packfed.job import Job
from packfed.models import metrics
from packfed.models.arrays import Matrix, Vector
from packfed.models.fit import Fit, fit_alone
from packfed.models.links import Outcome
from packfed.protocols import direct, scoring
from packfed.protocols.limits import Limits
from packfed.runs import vertical
from packfed.runs.events import Stage
from packfed.runs.method import Checkpoints, Need, Session
from packfed.runs.saved import LinearScore, ModelPart, Regression
from packfed.runs.stored import decode
from packfed.runs.vertical import Positions
from packfed.tables import Encoding, Source, Table, fit_encoding, read_scoring, scores_frame

_LINK_NAMES = {"linear": "identity", "logistic": "logit", "poisson": "log"}
_MEASURES = {
    "identity": metrics.of_means,
    "logit": metrics.of_probabilities,
    "log": metrics.of_counts,
}
_TRAINING = "training under encryption"


class _State(BaseModel):
    columns: list[str]  # The passes hold them by position, and the data's hash ignores their order.
    search: direct.Checkpoint


def need(job: Job, widths: Mapping[str, int]) -> Need:
    partners = [widths[name] for name in job.partners]
    limits = Limits.among(job.settings, job.privacy, widths[job.label_holder], partners)
    return Need(limits.rows_for_sums, limits.rows_for_budget, limits.events)


def train(
    session: Session, header: ModelPart, checkpoints: Checkpoints
) -> tuple[ModelPart, dict[str, Any]]:
    job, table, journal = session.job, session.table, session.journal
    split = vertical.split_for_training(session)
    with journal.step("read", "encoding the columns"):
        fitted = fit_encoding(table, split.training, job)
        matrix = fitted.encoding.apply(table, split.training)
        deviations = np.array([column.std() for column in matrix.T])
    journal.tell(fitted.notes, fitted.warnings)
    names = fitted.encoding.names
    if not (names or session.holds_label) and split.few_matched:
        raise vertical.too_few(session, split, f"any column of {session.party}'s")
    with journal.step("train", _TRAINING, session.link):
        fit = _fit(session, names, matrix, split.training, checkpoints)
    del matrix
    journal.tell(warnings=fit.warnings)

    parts = dict(header) | dict(_linear(fit, fitted.encoding)) | _inference(fit, names)
    parts["link"] = _LINK_NAMES[job.settings.model]
    parts["score_unit"] = fit.score_unit
    if session.holds_label:
        with journal.step("alone", "fitting the label holder's own model"):
            parts["alone"] = _fit_alone(session, split.outside_holdout)
        parts["joint_share"] = split.counts["matched"] / table.height
        parts["positive"] = table.positive
    model = Regression(**parts)

    found = {
        "rows": len(split.training),
        "ids": split.counts,
        "passes": fit.passes,
        "converged": fit.converged,
        "why_not_converged": fit.why_not,
        "gradient_norms": list(fit.history),
        "columns": [asdict(column) for column in fitted.columns],
        "deviations": dict(zip(names, deviations.tolist(), strict=True)),
    }
    held_out = _validate(session, model, split.held_out) if len(split.held_out) else {}
    if session.holds_label:
        found["metrics"] = {"training_loss": fit.loss, **held_out}
    return model, found


def decode_model(data: bytes, path: Path) -> Regression:
    return decode(Regression, data, path)


def read_for_scoring(data: Source, job: Job, party: str, model: Regression) -> Table:
    return read_scoring(data, job, party, model.encodings)


def predict(session: Session, model: Regression) -> tuple[pl.DataFrame | None, dict[str, Any]]:
    table = session.table
    shared = vertical.match_for_scoring(session)
    with session.journal.step("score", "scoring", session.link):
        own = _scores(session, model, None)
        if model.alone is None:
            vertical.refuse_conflicting_repeats(table, shared, own)
            _give_scores(session, model, "", own[shared.rows])
            return None, shared.counts
        theirs = _take_scores(session, model, "", len(shared.rows))
        scores = _scores(session, model.alone, None)
        scores[shared.joint] = own[shared.joint] + theirs[shared.places]
    assert model.joint_share is not None
    vertical.report_scoring(session, shared, model.joint_share)
    return scores_frame(table.ids, model.mean(scores), shared.joint), shared.counts


def _fit(
    session: Session, names: list[str], matrix: Matrix, rows: Positions, checkpoints: Checkpoints
) -> Fit:
    resume = _saved_passes(session, names, checkpoints)
    joint = resume is not None

    def on_pass(progress: direct.Progress) -> None:
        nonlocal joint
        joint = True
        checkpoints.save(_State(columns=names, search=progress.checkpoint).model_dump())
        detail = f"pass {progress.passes}, gradient {progress.gradient_norm:.1e}"
        session.journal.watch(Stage(_TRAINING, detail, progress.done))

    terms = session.job.settings, session.job.privacy
    hooks: dict[str, Any] = {"audit": session.audit, "on_pass": on_pass, "resume": resume}
    outcome = _outcome(session.table, rows) if session.holds_label else None
    if group := session.group:
        return direct.train_in_group(group.scope("train"), matrix, outcome, *terms, **hooks)
    peer = session.peer.scope("train")
    if outcome:
        fit = direct.train_as_label_holder(peer, matrix, outcome, *terms, **hooks)
    else:
        fit = direct.train_as_partner(peer, matrix, *terms, **hooks)
    if not joint:
        warning = "the partner has no usable column, so it adds nothing to the model"
        session.journal.tell(warnings=[warning])
    return fit


def _saved_passes(
    session: Session, names: list[str], checkpoints: Checkpoints
) -> direct.Checkpoint | None:
    if checkpoints.last is None:
        return None
    try:
        state = _State.model_validate(checkpoints.last)
    except ValidationError:
        raise files.damaged(checkpoints.path, "its passes cannot be read") from None
    if state.columns != names:
        raise InputError(
            f"cannot resume: the columns of {session.table.source} are in another order now",
            "give the same file, or train afresh without --resume",
            public_cause="it cannot resume, since its data has changed",
        )
    session.journal.tell([f"resuming, with {len(state.search.passes)} passes saved here"])
    return state.search


def _fit_alone(session: Session, rows: Positions) -> LinearScore:
    table, job = session.table, session.job
    encoding = fit_encoding(table, rows, job).encoding
    fit = fit_alone(encoding.apply(table, rows), _outcome(table, rows), job.settings)
    if fit.why_not:
        session.journal.tell(warnings=[f"the `alone` model did not converge: {fit.why_not}"])
    return _linear(fit, encoding)


def _outcome(table: Table, rows: Positions) -> Outcome:
    assert table.labels is not None
    weights, offsets = (None if v is None else v[rows] for v in (table.weights, table.offsets))
    return Outcome(table.labels[rows], weights, offsets)


def _linear(fit: Fit, encoding: Encoding) -> LinearScore:
    coefficients = dict(zip(encoding.names, fit.coefficients.tolist(), strict=True))
    return LinearScore(intercept=fit.intercept, coefficients=coefficients, encoding=encoding)


def _inference(fit: Fit, names: list[str]) -> dict[str, Any]:
    if (found := fit.inference) is None:
        return {}
    known = np.isfinite(found.standard_errors)
    columns = {
        "standard_errors": found.standard_errors.tolist(),
        "p_values": found.p_values.tolist(),
        "intervals": list(zip(found.lower.tolist(), found.upper.tolist(), strict=True)),
    }
    return {
        key: {name: v if k else None for name, v, k in zip(names, values, known, strict=True)}
        for key, values in columns.items()
    }


def _scores(session: Session, model: LinearScore, rows: Positions | None) -> Vector:
    with np.errstate(over="ignore", invalid="ignore"):
        scores = model.scores(session.table, rows)
    if not np.isfinite(scores).all():
        raise InputError(
            f"{session.table.source}: a row's score overflows",
            "look for an absurdly large number in the table",
            public_cause="a score overflows",
        )
    return scores


def _give_scores(session: Session, model: Regression, scope: str, scores: Vector) -> None:
    if (group := session.group) and model.score_unit:
        scoring.add_score_as_partner(group.scope(scope), scores, model.score_unit, session.audit)
    else:
        scoring.score_as_partner(session.peer.scope(scope), scores, session.audit)


def _take_scores(session: Session, model: Regression, scope: str, rows: int) -> Vector:
    if (group := session.group) and (unit := model.score_unit):
        return scoring.sum_scores_as_label_holder(group.scope(scope), rows, unit, session.audit)
    return scoring.score_as_label_holder(session.peer.scope(scope), rows, session.audit)


def _validate(session: Session, model: Regression, rows: Positions) -> dict[str, Any]:
    """The joint model's metrics on the held-out rows, and the `alone` model's on the same rows."""
    with session.journal.step("train", "scoring the held-out rows", session.link):
        own = _scores(session, model, rows)
        if model.alone is None:
            _give_scores(session, model, "holdout", own)
            return {}
        joint = own + _take_scores(session, model, "holdout", len(rows))
    outcome = _outcome(session.table, rows)
    weights = np.ones(len(rows)) if outcome.weights is None else outcome.weights
    if not weights.any():
        session.journal.tell(warnings=["every held-out row has weight 0, so there are no metrics"])
        return {}
    measure = _MEASURES[model.link]
    alone = _scores(session, model.alone, rows)
    return measure(outcome.labels, model.mean(joint), weights) | {
        "alone": measure(outcome.labels, model.mean(alone), weights)
    }
