"""Regressions under `arbiter`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from packfed.job import Job
from packfed.models.arrays import Matrix
from packfed.models.descent import Descent
from packfed.models.fit import Fit
from packfed.protocols import arbiter
from packfed.protocols.arbiter import batches
from packfed.protocols.limits import Limits
from packfed.runs.events import Stage
from packfed.runs.method import Checkpoints, Need, Presence, Session
from packfed.runs.regression import TRAINING, VerticalRegression, outcome_of, refuse_reordered
from packfed.runs.vertical import Positions
from packfed.tables import Encoding, Table


class _State(BaseModel):
    columns: list[str]
    search: arbiter.Checkpoint


class Arbiter(VerticalRegression):
    def need(self, job: Job, widths: Mapping[str, int]) -> Need:
        limits = Limits(
            job.settings, job.privacy, widths[job.label_holder], widths[job.partners[0]]
        )
        return Need(limits.rows_for_sums, limits.rows_for_budget, limits.events)

    def batches(self, job: Job, table: Table, rows: NDArray[np.bool_], encoding: Encoding) -> int:
        count = batches.count(int(rows.sum()), job.settings)
        if count > 1:
            columns = encoding.apply(table, np.flatnonzero(rows))
            batches.foresee_cells(count, columns, encoding.names, job.privacy.min_cell)
        return count

    def fit(
        self,
        session: Session,
        names: list[str],
        matrix: Matrix,
        rows: Positions,
        checkpoints: Checkpoints,
    ) -> Fit:
        job, journal = session.job, session.journal
        if state := checkpoints.load(_State):
            refuse_reordered(session, state.columns, names)
            journal.tell([f"resuming, with {len(state.search.passes)} passes saved here"])

        def on_pass(checkpoint: arbiter.Checkpoint, search: Descent) -> None:
            checkpoints.save(_State(columns=names, search=checkpoint).model_dump())
            if search.norms:
                detail = f"pass {len(search.norms)}, gradient {search.norms[-1]:.1e}"
                journal.watch(Stage(TRAINING, detail, search.progress))

        party = arbiter.Party(
            other=session.peer.scope("train"),
            arbiter=session.link.peer(job.helper("arbiter")).scope("train"),
            columns=matrix,
            names=names,
            settings=job.settings,
            privacy=job.privacy,
            audit=session.audit,
            on_pass=on_pass,
            resume=state.search if state else None,
        )
        if session.holds_label:
            return arbiter.train_as_label_holder(party, outcome_of(session.table, rows))
        return arbiter.train_as_partner(party)

    def serve(self, presence: Presence, checkpoints: Checkpoints) -> dict[str, Any]:
        job, link = presence.job, presence.link
        checkpoints.save({})  # its keys are fresh in each run, so this is all that it resumes from
        holder, partner = (link.peer(n).scope("train") for n in (job.label_holder, *job.partners))
        with presence.journal.step("train", "decrypting masked sums", link):
            return {"passes": arbiter.serve(holder, partner, job.settings, presence.audit)}


METHOD = Arbiter()
