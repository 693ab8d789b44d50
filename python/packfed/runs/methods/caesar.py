"""Logistic regression under `caesar`."""

from collections.abc import Mapping

from pydantic import BaseModel

from packfed.job import Job
from packfed.models.arrays import Matrix
from packfed.models.fit import Fit
from packfed.protocols import caesar
from packfed.runs.events import Stage
from packfed.runs.method import Checkpoints, Need, Session
from packfed.runs.regression import TRAINING, VerticalRegression, outcome_of, refuse_reordered
from packfed.runs.vertical import Positions


class _Saved(BaseModel):
    columns: list[str]
    shares: caesar.Checkpoint


class Caesar(VerticalRegression):
    def need(self, job: Job, widths: Mapping[str, int]) -> Need:
        sizes = (widths[name] for name in (job.label_holder, *job.partners))
        limits = caesar.CaesarLimits.among(job.settings, job.privacy, next(sizes), list(sizes))
        return Need(limits.rows_for_sums, limits.rows_for_budget, limits.events)

    def fit(
        self,
        session: Session,
        names: list[str],
        matrix: Matrix,
        rows: Positions,
        checkpoints: Checkpoints,
    ) -> Fit:
        journal = session.journal
        if saved := checkpoints.load(_Saved):
            refuse_reordered(session, saved.columns, names)
            journal.tell([f"resuming, with {saved.shares.passes} passes saved here"])

        def on_pass(progress: caesar.Progress) -> None:
            checkpoints.save(_Saved(columns=names, shares=progress.checkpoint).model_dump())
            passes = progress.checkpoint.passes
            journal.watch(
                Stage(TRAINING, f"pass {passes}, gradient {progress.length:.1e}", progress.done)
            )

        def warn(text: str) -> None:
            journal.tell(warnings=[text])

        hooks = caesar.Hooks(session.audit, warn, on_pass, saved.shares if saved else None)
        peer, terms = (
            session.peer.scope("train"),
            (session.job.settings, session.job.privacy, hooks),
        )
        if session.holds_label:
            return caesar.train_as_label_holder(
                peer, matrix, outcome_of(session.table, rows), *terms
            )
        return caesar.train_as_partner(peer, matrix, *terms)


METHOD = Caesar()
