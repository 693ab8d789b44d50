"""Regressions under `direct`."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from packfed.job import Job
from packfed.models.arrays import Matrix
from packfed.models.fit import Fit
from packfed.protocols import direct
from packfed.protocols.limits import Limits
from packfed.runs.events import Stage
from packfed.runs.method import Checkpoints, Need, Session
from packfed.runs.regression import TRAINING, VerticalRegression, outcome_of, refuse_reordered
from packfed.runs.vertical import Positions


class _State(BaseModel):
    columns: list[str]
    search: direct.Checkpoint


class Direct(VerticalRegression):
    def need(self, job: Job, widths: Mapping[str, int]) -> Need:
        partners = [widths[name] for name in job.partners]
        limits = Limits.among(job.settings, job.privacy, widths[job.label_holder], partners)
        return Need(limits.rows_for_sums, limits.rows_for_budget, limits.events)

    def fit(
        self,
        session: Session,
        names: list[str],
        matrix: Matrix,
        rows: Positions,
        checkpoints: Checkpoints,
    ) -> Fit:
        resume = _saved_passes(session, names, checkpoints)
        joint = resume is not None

        def on_pass(progress: direct.Progress) -> None:
            nonlocal joint
            joint = True
            checkpoints.save(_State(columns=names, search=progress.checkpoint).model_dump())
            detail = f"pass {progress.passes}, gradient {progress.gradient_norm:.1e}"
            detail = detail if progress.passes else "the sample is fitted"
            session.journal.watch(Stage(TRAINING, detail, progress.done))

        terms = session.job.settings, session.job.privacy
        hooks: dict[str, Any] = {"audit": session.audit, "on_pass": on_pass, "resume": resume}
        outcome = outcome_of(session.table, rows) if session.holds_label else None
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
    if (state := checkpoints.load(_State)) is None:
        return None
    refuse_reordered(session, state.columns, names)
    session.journal.tell([f"resuming, with {len(state.search.passes)} passes saved here"])
    return state.search


METHOD = Direct()
