"""Boosted trees under `secureboost`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from packfed import files
from packfed.errors import InputError
from packfed.he.histograms import planner
from packfed.job import Job
from packfed.job.protocols.secureboost import Boosting
from packfed.models.arrays import Vector
from packfed.models.bins import Binned, binned
from packfed.models.boosting import Targets
from packfed.models.tensors import restored, stored
from packfed.models.trees import SCORE_BOUND, Tree
from packfed.net import Peer
from packfed.protocols import secureboost
from packfed.protocols.secureboost import Forest, Sample, Terms
from packfed.runs import vertical
from packfed.runs.events import Stage
from packfed.runs.forests import Boosted, SavedTrees, Trees, batch_at, columns_at, mean_of
from packfed.runs.method import Checkpoints, Method, Session
from packfed.runs.regression import MEASURES, TRAINING
from packfed.runs.saved import ModelPart
from packfed.runs.stored import decode
from packfed.runs.vertical import Positions
from packfed.tables import Encoding, Source, Table, fit_encoding, read_scoring, scores_frame
from packfed.tables.sheet import counted

_ALONE = "fitting the label holder's own model"
_SCORES = ("scores", "held_scores", "kept_scores")


class SecureBoost(Method):
    def train(
        self, session: Session, header: ModelPart, checkpoints: Checkpoints
    ) -> tuple[ModelPart, dict[str, Any]]:
        split = vertical.split_for_training(session)
        with session.journal.step("read", "binning the columns"):
            fitted = fit_encoding(session.table, split.training, session.job)
            own = _binned(session, fitted.encoding, split.training)
        session.journal.tell(fitted.notes, fitted.warnings)
        if not (own.splits or session.holds_label) and split.few_matched:
            raise vertical.too_few(session, split, f"any column of {session.party}'s")
        saved = _saved_trees(session, fitted.encoding, checkpoints)
        role = _lead if session.holds_label else _follow
        parts, figures = role(session, split, fitted.encoding, own, saved, checkpoints)
        model = Boosted(**dict(header), encoding=fitted.encoding, **parts)
        return model, {
            "rows": len(split.training),
            "ids": split.counts,
            "passes": len(model.trees),
            "converged": None,
            "columns": [asdict(column) for column in fitted.columns],
            "importance": _importance(model.trees),
            **figures,
        }

    def decode_model(self, data: bytes, path: Path) -> Boosted:
        return decode(Boosted, data, path)

    def read_for_scoring(self, data: Source, job: Job, party: str, model: Boosted) -> Table:
        return read_scoring(data, job, party, model.encodings)

    def predict(
        self, session: Session, model: Boosted
    ) -> tuple[pl.DataFrame | None, dict[str, Any]]:
        table, peers = session.table, _peers(session, "")
        shared = vertical.match_for_scoring(session)
        joint = np.flatnonzero(shared.joint)
        again = joint != shared.rows[shared.places]  # whether the row's id came before
        used = {split.column for split in model.splits}
        encoding = Encoding(columns=tuple(c for c in model.encoding.columns if c.name in used))
        with session.journal.step("score", "scoring", session.link):
            if model.alone is None:
                if again.any():
                    _refuse_conflicting_repeats(table, encoding, shared)
                batch = batch_at(table, encoding, shared.rows)
                secureboost.score_as_partner(peers[0], model.trees, batch, session.audit)
                return None, shared.counts
            assert model.intercept is not None
            assert model.joint_share is not None
            rows, scores = np.r_[shared.rows, joint[again]], np.empty(table.height)
            batch, repeats = batch_at(table, encoding, rows), shared.places[again]
            scores[rows] = model.intercept + secureboost.score_as_label_holder(
                session.party, peers, model.trees, batch, session.audit, repeats
            )
            scores[~shared.joint] = _own_scores(session, model.alone, np.flatnonzero(~shared.joint))
        vertical.report_scoring(session, shared, model.joint_share)
        return scores_frame(table.ids, mean_of(model.link, scores), shared.joint), shared.counts


def _refuse_conflicting_repeats(table: Table, encoding: Encoding, shared: vertical.Shared) -> None:
    for column in columns_at(table, encoding, np.arange(table.height)):
        vertical.refuse_conflicting_repeats(table, shared, np.nan_to_num(column.values, nan=np.inf))


def _saved_trees(
    session: Session, encoding: Encoding, checkpoints: Checkpoints
) -> SavedTrees | None:
    if (saved := checkpoints.load(SavedTrees)) is None:
        return None
    try:
        part = Trees(trees=saved.trees, encoding=encoding)
        part.check(session.party, session.job.data_parties, holds_label=session.holds_label)
    except ValueError:
        raise files.damaged(checkpoints.path, "its trees do not fit the columns") from None
    session.journal.tell([f"resuming, with {counted(len(saved.trees), 'tree')} saved here"])
    return saved


def _follow(
    session: Session,
    split: vertical.Split,
    encoding: Encoding,
    own: Binned,
    saved: SavedTrees | None,
    checkpoints: Checkpoints,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A partner's keys of the model, and of run.json."""

    def on_tree(trees: list[Tree]) -> None:
        checkpoints.save(SavedTrees(trees=tuple(trees)).model_dump(exclude_defaults=True))
        _show(session, TRAINING, len(trees))

    with session.journal.step("train", TRAINING, session.link):
        trees = secureboost.train_as_partner(
            session.party,
            _peers(session, "train")[0],
            own,
            batch_at(session.table, encoding, split.held_out),
            _terms(session),
            saved=saved.trees if saved else (),
            on_tree=on_tree,
        )
    if not any(node.split for tree in trees for node in tree):
        session.journal.tell(warnings=[_adds_nothing(session.party)])
    return {"trees": tuple(trees)}, {}


def _lead(
    session: Session,
    split: vertical.Split,
    encoding: Encoding,
    own: Binned,
    saved: SavedTrees | None,
    checkpoints: Checkpoints,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The label holder's keys of the model, and of run.json."""
    table, journal, terms = session.table, session.journal, _terms(session)
    sample = _sample(session, encoding, own, split.training, split.held_out)

    def on_tree(forest: Forest) -> None:
        keys = dict(vars(forest))
        scores = stored({name: keys.pop(name) for name in _SCORES})
        checkpoints.save(SavedTrees(**keys, scores=scores).model_dump(exclude_defaults=True))
        _show(session, TRAINING, len(forest.trees), f", loss {forest.losses[-1]:.4g}")

    resumed = _forest(saved, sample, checkpoints.path) if saved else None
    with journal.step("train", TRAINING, session.link):
        forest = secureboost.train_as_label_holder(
            session.party, _peers(session, "train"), sample, terms, saved=resumed, on_tree=on_tree
        )
    with journal.step("alone", _ALONE):
        alone = _fit_alone(session, split.outside_holdout)
    trees, link = forest.trees[: forest.kept], "logit" if sample.targets.binary else "identity"
    parts = {"intercept": sample.targets.intercept(), "trees": trees, "link": link, "alone": alone}
    parts |= {"positive": table.positive, "joint_share": split.counts["matched"] / table.height}

    metrics: dict[str, Any] = {"training_loss": forest.losses[forest.kept - 1]}
    if held := sample.held_targets:

        def measured(scores: Vector) -> dict[str, Any]:
            return MEASURES[link](held.labels, mean_of(link, scores), held.weights)

        metrics |= measured(forest.kept_scores)
        metrics["alone"] = measured(_own_scores(session, alone, split.held_out))
    elif len(split.held_out):
        journal.tell(warnings=["every held-out row has weight 0, so there are no metrics"])
    if forest.kept < len(forest.trees):
        grown = len(forest.trees)
        journal.tell([f"the held-out loss was least after tree {forest.kept} of {grown}"])
    gains = dict.fromkeys(session.job.data_parties, 0.0)
    for node in (node for tree in trees for node in tree):
        if node.party and node.gain:
            gains[node.party] += node.gain
    journal.tell(warnings=[_adds_nothing(p) for p in session.job.partners if not gains[p]])
    losses = {"losses": list(forest.losses), "held_out_losses": list(forest.held_losses)}
    return parts, {"gains": gains, **losses, "metrics": metrics}


def _fit_alone(session: Session, rows: Positions) -> Trees:
    """On all the label holder's rows outside the holdout, shared or not."""
    table, terms = session.table, _terms(session)
    encoding = fit_encoding(table, rows, session.job).encoding
    held_out = np.setdiff1d(np.arange(table.height), rows, assume_unique=True)
    sample = _sample(session, encoding, _binned(session, encoding, rows), rows, held_out)
    forest = secureboost.train_as_label_holder(
        session.party,
        [],
        sample,
        replace(terms, options=terms.options.model_copy(update={"local_trees": 0})),
        on_tree=lambda forest: _show(session, _ALONE, len(forest.trees)),
    )
    intercept = sample.targets.intercept()
    return Trees(intercept=intercept, trees=forest.trees[: forest.kept], encoding=encoding)


def _own_scores(session: Session, alone: Trees, rows: Positions) -> Vector:
    assert alone.intercept is not None
    batch = batch_at(session.table, alone.encoding, rows)
    leaves = secureboost.score_as_label_holder(session.party, [], alone.trees, batch, session.audit)
    return alone.intercept + leaves


def _terms(session: Session) -> Terms:
    settings, min_cell = session.job.settings, max(session.job.privacy.min_cell, 1)
    options = settings.options(Boosting)
    return Terms(options, settings.l2, min_cell, planner(settings), session.audit)


def _peers(session: Session, scope: str) -> list[Peer]:
    """The partners talk to the label holder alone."""
    names = session.job.partners if session.holds_label else [session.job.label_holder]
    return [session.link.peer(name).scope(scope) for name in names]


def _binned(session: Session, encoding: Encoding, rows: Positions) -> Binned:
    terms, columns = _terms(session), columns_at(session.table, encoding, rows)
    return binned(columns, len(rows), terms.options.bins, terms.min_cell)


def _sample(
    session: Session, encoding: Encoding, own: Binned, rows: Positions, held_out: Positions
) -> Sample:
    table = session.table

    def targets(rows: Positions) -> Targets | None:
        assert table.labels is not None
        weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
        binary = table.positive is not None
        return Targets(table.labels[rows], weights, binary) if weights.any() else None

    training = targets(rows)
    if training is None or np.ptp(training.labels[training.weights > 0]) == 0:
        raise InputError(
            f"{table.source}: the label has fewer than two values in the training rows"
            + " that carry weight" * (table.weights is not None),
            "bring more rows that the parties share, or hold fewer out",
            public_cause="its label does not vary in the training rows",
        )
    return Sample(own, training, batch_at(table, encoding, held_out), targets(held_out))


def _forest(saved: SavedTrees, sample: Sample, path: Path) -> Forest:
    scores, held = restored(saved.scores), (sample.held_out.rows,)
    shapes = dict(zip(_SCORES, (sample.targets.labels.shape, held, held), strict=True))
    count = len(saved.trees)
    counts = len(saved.losses), len(saved.held_losses) if sample.held_targets else count
    fits = {name: array.shape for name, array in scores.items()} == shapes
    fits = fits and all((np.abs(array) < SCORE_BOUND).all() for array in scores.values())
    if not (fits and counts == (count, count) and 0 < saved.kept <= count):
        raise files.damaged(path, "its trees and scores do not fit the rows")
    keys: dict[str, Any] = {**dict(saved), **scores}
    return Forest(**keys)


def _show(session: Session, stage: str, trees: int, detail: str = "") -> None:
    most = session.job.settings.options(Boosting).trees
    session.journal.watch(Stage(stage, f"tree {trees}{detail}", trees / most))


def _adds_nothing(partner: str) -> str:
    return f"no tree splits on a column of {partner}'s, so it adds nothing to the model"


def _importance(trees: Sequence[Tree]) -> dict[str, dict[str, float]]:
    """For each of this party's columns that is used. Only the label holder knows gains."""
    totals: dict[str, Counter[str]] = {}
    for node in (node for tree in trees for node in tree):
        if node.split:
            figures: Any = {"splits": 1, "rows": node.rows, "gain": node.gain}
            total = totals.setdefault(node.split.column, Counter())
            total.update({key: value for key, value in figures.items() if value is not None})
    ranked = sorted(totals.items(), key=lambda item: (-item[1]["gain"], -item[1]["rows"]))
    return {column: dict(total) for column, total in ranked}


METHOD = SecureBoost()
