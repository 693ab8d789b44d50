"""What the vertical regressions share: from tables to a fit's inputs, and from it to scores."""

from abc import abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from packfed.errors import InputError
from packfed.job import Job
from packfed.models import metrics
from packfed.models.arrays import Matrix, Vector
from packfed.models.design import deviations_of
from packfed.models.fit import Fit, fit_alone
from packfed.models.links import Outcome
from packfed.protocols import scoring
from packfed.runs import vertical
from packfed.runs.method import Checkpoints, Method, Session
from packfed.runs.outsize import Outsize
from packfed.runs.saved import LINKS, LinearScore, ModelPart, Regression
from packfed.runs.stored import decode
from packfed.runs.vertical import Positions
from packfed.tables import Encoding, Source, Table, fit_encoding, read_scoring, scores_frame

MEASURES = {
    "identity": metrics.of_means,
    "logit": metrics.of_probabilities,
    "log": metrics.of_counts,
}
TRAINING = "training under encryption"


class VerticalRegression(Method):
    """All but the fit itself."""

    @abstractmethod
    def fit(
        self,
        session: Session,
        names: list[str],
        matrix: Matrix,
        rows: Positions,
        checkpoints: Checkpoints,
    ) -> Fit:
        """`matrix` has the encoded columns `names` of the table's training `rows`."""

    def train(
        self, session: Session, header: ModelPart, checkpoints: Checkpoints
    ) -> tuple[ModelPart, dict[str, Any]]:
        job, table, journal = session.job, session.table, session.journal
        split = vertical.split_for_training(session)
        with journal.step("read", "encoding the columns"):
            fitted = fit_encoding(table, split.training, job)
            matrix = _encoded(table, fitted.encoding, split.training)
            deviations = deviations_of(matrix)
        journal.tell(fitted.notes, fitted.warnings)
        names = fitted.encoding.names
        if not (names or session.holds_label) and split.few_matched:
            raise vertical.too_few(session, split, f"any column of {session.party}'s")
        with journal.step("train", TRAINING, session.link):
            fit = self.fit(session, names, matrix, split.training, checkpoints)
        del matrix
        journal.tell(warnings=fit.warnings)

        parts = dict(header) | dict(linear_score(fit, fitted.encoding)) | inference_keys(fit, names)
        parts["link"] = LINKS[job.settings.model]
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
            "small_passes": fit.small_passes,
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

    def decode_model(self, data: bytes, path: Path) -> Regression:
        return decode(Regression, data, path)

    def read_for_scoring(self, data: Source, job: Job, party: str, model: Regression) -> Table:
        return read_scoring(data, job, party, model.encodings)

    def predict(
        self, session: Session, model: Regression
    ) -> tuple[pl.DataFrame | None, dict[str, Any]]:
        table = session.table
        shared = vertical.match_for_scoring(session)
        with session.journal.step("score", "scoring", session.link):
            own = finite_scores(session.table, model, None)
            if model.alone is None:
                vertical.refuse_conflicting_repeats(table, shared, own)
                _give_scores(session, model, "", own[shared.rows])
                return None, shared.counts
            theirs = _take_scores(session, model, "", len(shared.rows))
            scores = finite_scores(session.table, model.alone, None)
            scores[shared.joint] = own[shared.joint] + theirs[shared.places]
        assert model.joint_share is not None
        vertical.report_scoring(session, shared, model.joint_share)
        return scores_frame(table.ids, model.mean(scores), shared.joint), shared.counts


def refuse_reordered(session: Session, saved: list[str], names: list[str]) -> None:
    """A checkpoint holds the columns by position, and the data's hash ignores their order."""
    if saved != names:
        raise InputError(
            f"cannot resume: the columns of {session.table.source} are in another order now",
            "give the same file, or train afresh without --resume",
            public_cause="it cannot resume, since its data has changed",
        )


def _encoded(table: Table, encoding: Encoding, rows: Positions) -> Any:
    """A matrix, or spans for a method that has read its table as an outsize one."""
    return (
        table.encoded(encoding, rows) if isinstance(table, Outsize) else encoding.apply(table, rows)
    )


def _fit_alone(session: Session, rows: Positions) -> LinearScore:
    table, job = session.table, session.job
    encoding = fit_encoding(table, rows, job).encoding
    fit = fit_alone(_encoded(table, encoding, rows), outcome_of(table, rows), job.settings)
    if fit.why_not:
        session.journal.tell(warnings=[f"the `alone` model did not converge: {fit.why_not}"])
    return linear_score(fit, encoding)


def outcome_of(table: Table, rows: Positions) -> Outcome:
    assert table.labels is not None
    weights, offsets = (None if v is None else v[rows] for v in (table.weights, table.offsets))
    return Outcome(table.labels[rows], weights, offsets)


def linear_score(fit: Fit, encoding: Encoding) -> LinearScore:
    coefficients = dict(zip(encoding.names, fit.coefficients.tolist(), strict=True))
    return LinearScore(intercept=fit.intercept, coefficients=coefficients, encoding=encoding)


def inference_keys(fit: Fit, names: list[str]) -> dict[str, Any]:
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


def finite_scores(table: Table, model: LinearScore, rows: Positions | None) -> Vector:
    with np.errstate(over="ignore", invalid="ignore"):
        scores = _scores(table, model, rows)
    if not np.isfinite(scores).all():
        raise InputError(
            f"{table.source}: a row's score overflows",
            "look for an absurdly large number in the table",
            public_cause="a score overflows",
        )
    return scores


def _scores(table: Table, model: LinearScore, rows: Positions | None) -> Vector:
    if not isinstance(table, Outsize):
        return model.scores(table, rows)
    scores = np.concatenate(list(table.encoded(model.encoding, rows).map(model.of_columns)))
    return scores if table.offsets is None else scores + table.offsets[rows]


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
        own = finite_scores(session.table, model, rows)
        if model.alone is None:
            _give_scores(session, model, "holdout", own)
            return {}
        joint = own + _take_scores(session, model, "holdout", len(rows))
    outcome = outcome_of(session.table, rows)
    weights = np.ones(len(rows)) if outcome.weights is None else outcome.weights
    if not weights.any():
        session.journal.tell(warnings=["every held-out row has weight 0, so there are no metrics"])
        return {}
    measure = MEASURES[model.link]
    alone = finite_scores(session.table, model.alone, rows)
    return measure(outcome.labels, model.mean(joint), weights) | {
        "alone": measure(outcome.labels, model.mean(alone), weights)
    }
