"""Regressions under `direct`."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from packfed.errors import InputError
from packfed.job import Job
from packfed.models.arrays import Matrix
from packfed.models.fit import Fit
from packfed.models.spans import Spans
from packfed.protocols import direct
from packfed.protocols.direct.cost import peak_memory, training_cost
from packfed.protocols.limits import Limits
from packfed.runs.events import Stage
from packfed.runs.method import Checkpoints, Estimate, Need, Session
from packfed.runs.outsize import Outsize, is_dask_frame, read_outsize
from packfed.runs.regression import TRAINING, VerticalRegression, outcome_of, refuse_reordered
from packfed.runs.requests import Resources
from packfed.runs.saved import ModelPart
from packfed.runs.vertical import Positions
from packfed.tables import Source, Table


class _State(BaseModel):
    columns: list[str]
    search: direct.Checkpoint


class Direct(VerticalRegression):
    def need(self, job: Job, widths: Mapping[str, int]) -> Need:
        limits = _limits(job, widths)
        return Need(limits.rows_for_sums, limits.rows_for_budget, limits.events)

    def estimate(
        self, job: Job, party: str, rows: int, widths: Mapping[str, int]
    ) -> Estimate | None:
        if job.settings.scheme != "rlwe":
            return None
        limits = _limits(job, widths)
        cost = training_cost(limits, rows)
        return Estimate(cost.seconds, cost.traffic, peak_memory(limits, rows, widths[party]))

    def read_training(self, data: Source, job: Job, party: str, resources: Resources) -> Table:
        on_cluster = resources.scheduler is not None or is_dask_frame(data)
        if on_cluster:
            _refuse_on_cluster(job)
        elif resources.memory is None:
            return super().read_training(data, job, party, resources)
        return read_outsize(data, job, party, resources.scheduler)

    def train(
        self, session: Session, header: ModelPart, checkpoints: Checkpoints
    ) -> tuple[ModelPart, dict[str, Any]]:
        try:
            return super().train(session, header, checkpoints)
        finally:
            if isinstance(session.table, Outsize):
                session.table.features.place.close()

    def fit(
        self,
        session: Session,
        names: list[str],
        matrix: Matrix | Spans,
        rows: Positions,
        checkpoints: Checkpoints,
    ) -> Fit:
        resume = _saved_passes(session, names, checkpoints)
        joint = resume is not None
        _warn_past_cap(session, len(names))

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


def _limits(job: Job, widths: Mapping[str, int]) -> Limits:
    partners = [widths[name] for name in job.partners]
    return Limits.among(job.settings, job.privacy, widths[job.label_holder], partners)


def _refuse_on_cluster(job: Job) -> None:
    unsupported = {
        "standard errors": job.settings.standard_errors,
        "more than two parties": len(job.data_parties) > 2,
        "Paillier": job.settings.scheme != "rlwe",
    }
    for what in filter(unsupported.get, unsupported):
        raise InputError(
            f"a job with {what} does not run on a Dask cluster",
            "leave out the scheduler; --memory caps the memory on one machine",
            public_cause="it cannot use its cluster for this job",
        )


def _warn_past_cap(session: Session, columns: int) -> None:
    """Some memory goes with each row, whatever is done with the columns."""
    table, cap = session.table, session.resources.memory
    if cap is None or not isinstance(table, Outsize):
        return
    limits = _limits(session.job, dict.fromkeys(session.job.data_parties, columns))
    least = peak_memory(limits, table.height, columns, in_spans=not table.features.read_whole)
    if least > cap:
        parquet = "; only Parquet is read a column at a time" * table.features.read_whole
        warning = (
            f"--memory is {cap / 1e6:,.0f} MB, but this table needs about {least / 1e6:,.0f} MB "
            f"even so, and the run goes on with that{parquet}"
        )
        session.journal.tell(warnings=[warning])


def _saved_passes(
    session: Session, names: list[str], checkpoints: Checkpoints
) -> direct.Checkpoint | None:
    if (state := checkpoints.load(_State)) is None:
        return None
    refuse_reordered(session, state.columns, names)
    session.journal.tell([f"resuming, with {len(state.search.passes)} passes saved here"])
    return state.search


METHOD = Direct()
