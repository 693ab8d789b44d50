"""One party's training of a split network, from its table to its model. It needs PyTorch."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from packfed.errors import InputError
from packfed.job.protocols.split import SplitOptions
from packfed.models import networks
from packfed.models.arrays import Matrix, Vector
from packfed.models.halves import Learner
from packfed.models.targets import Target
from packfed.models.tensors import StoredArrays, restored, stored
from packfed.protocols.split import layer
from packfed.protocols.split import train as protocol
from packfed.protocols.split.checkpoint import KEPT, last_common_epoch
from packfed.runs import split_scoring, vertical
from packfed.runs.events import Stage
from packfed.runs.method import Checkpoints, Session
from packfed.runs.regression import TRAINING, refuse_reordered
from packfed.runs.saved import ModelPart
from packfed.runs.saved_network import Inputs, Network
from packfed.runs.saved_split import Layer, SplitModel
from packfed.runs.vertical import Positions
from packfed.tables import Table, fit_encoding
from packfed.tables.sheet import counted

_NOTES = 10  # An image has a column to leave out at every pixel of its border.
_FEW_STEPS = 100


class _Epoch(BaseModel):
    number: int
    losses: list[float]
    layer: Layer
    parameters: StoredArrays
    moments: StoredArrays


class _State(BaseModel):
    columns: list[str]
    epochs: list[_Epoch]


def train(
    session: Session, header: ModelPart, checkpoints: Checkpoints
) -> tuple[ModelPart, dict[str, Any]]:
    table, journal = session.table, session.journal
    options = session.job.settings.options(SplitOptions)
    split = vertical.split_for_training(session)
    with journal.step("read", "encoding the columns"):
        fitted = fit_encoding(table, split.training, session.job)
        inputs = Inputs.fit(fitted.encoding, table, split.training)
    more = len(fitted.notes) - _NOTES
    notes = fitted.notes[:_NOTES] + [f"{more:,} more columns were left out"] * (more > 0)
    journal.tell(notes, fitted.warnings)
    if not (fitted.encoding.names or session.holds_label):
        if split.few_matched:
            raise vertical.too_few(session, split, f"any column of {session.party}'s")
        raise InputError(
            f"{table.source} has no column that the model can use",
            "see above for why each was left out",
            public_cause="its table has no usable column",
        )

    def on_batch(epoch: int, done: float) -> None:
        journal.watch(Stage(TRAINING, f"epoch {epoch + 1} of {options.epochs}", done))

    plan = protocol.Schedule(options, len(split.training), header.run_id)
    if (steps := options.epochs * plan.steps_an_epoch) < _FEW_STEPS and session.holds_label:
        warning = (
            f"training takes only {counted(steps, 'step')}, which may be too few; raise epochs"
        )
        journal.tell(warnings=[warning])
    target = _target(table, split.training) if session.holds_label else None
    with journal.step("train", TRAINING, session.link):
        joint = replace(plan, on_batch=on_batch)
        last = _fit(session, inputs, split.training, target, joint, checkpoints)

    parts: dict[str, Any] = dict(header) | {
        "module": "perceptron" if session.resources.network is None else "own",
        "hidden": tuple(options.hidden) if session.resources.network is None else (),
        "layer": last.layer,
        "network": Network(inputs=inputs, parameters=last.parameters),
    }
    if target:
        with journal.step("alone", "fitting the label holder's own model"):
            parts["alone"] = _fit_alone(session, split.outside_holdout, target, plan)
        parts["joint_share"] = split.counts["matched"] / table.height
        parts |= {"target": target, "positive": table.positive}
    model = SplitModel(**parts)

    found = {
        "rows": len(split.training),
        "ids": split.counts,
        "passes": options.epochs,
        "converged": None,
        "columns": [asdict(column) for column in fitted.columns],
    }
    held_out = split_scoring.validate(session, model, split.held_out) if split.held_out.size else {}
    if target:
        found |= {"losses": last.losses, "metrics": {"training_loss": last.losses[-1], **held_out}}
    return model, found


def _fit(
    session: Session,
    inputs: Inputs,
    rows: Positions,
    target: Target | None,
    plan: protocol.Schedule,
    checkpoints: Checkpoints,
) -> _Epoch:
    peer, audit, names = session.peer.scope("train"), session.audit, list(inputs.names)
    learner, columns = _learner(session, inputs, target, plan), inputs.apply(session.table, rows)
    state = checkpoints.load(_State) or _State(columns=names, epochs=[])
    refuse_reordered(session, state.columns, names)
    done = last_common_epoch(peer, [epoch.number for epoch in state.epochs], audit)
    if any(epoch.number > done for epoch in state.epochs):
        # Those will be done again with other masks, and must not then pass for the new ones.
        state.epochs = [epoch for epoch in state.epochs if epoch.number <= done]
        checkpoints.save(state.model_dump())

    losses = []
    if done:
        session.journal.tell([f"resuming after epoch {done}"])
        last = state.epochs[-1]
        learner.restore(restored(last.parameters), restored(last.moments))
        weights, losses = last.layer.weights(), list(last.losses)
    else:
        start = layer.start_as_label_holder if target else layer.start_as_partner
        weights = start(peer.scope("start"), plan.options.width)

    plan = replace(plan, first_epoch=done)
    if target:
        examples = _examples(session.table, rows, columns, target)
        epochs: Any = protocol.train_as_label_holder(peer, learner, weights, examples, plan, audit)
    else:
        epochs = protocol.train_as_partner(peer, learner, weights, columns, plan, audit)
    for number, loss in enumerate(epochs, done + 1):
        losses += [] if loss is None else [loss]
        last = _Epoch(
            number=number,
            losses=losses,
            layer=Layer.of(weights),
            parameters=stored(networks.arrays(learner.half.module)),
            moments=stored(learner.moments()),
        )
        state.epochs = [*state.epochs, last][-KEPT:]
        checkpoints.save(state.model_dump())
    return state.epochs[-1]


def _fit_alone(
    session: Session, rows: Positions, target: Target, plan: protocol.Schedule
) -> Network:
    table, plan = session.table, replace(plan, rows=len(rows))
    inputs = Inputs.fit(fit_encoding(table, rows, session.job).encoding, table, rows)
    learner = _learner(session, inputs, target, plan)
    protocol.train_alone(learner, _examples(table, rows, inputs.apply(table, rows), target), plan)
    return Network(inputs=inputs, parameters=stored(networks.arrays(learner.half.module)))


def _learner(
    session: Session, inputs: Inputs, target: Target | None, plan: protocol.Schedule
) -> Learner:
    options = plan.options
    half = split_scoring.new_half(session, inputs, options.hidden, options.width, target)
    return Learner(half, options.learning_rate, session.job.settings.l2 / plan.rows)


def _target(table: Table, rows: Positions) -> Target:
    assert table.labels is not None
    if table.classes:
        return Target(kind="classes", classes=table.classes)
    if table.positive is not None:
        return Target(kind="binary")
    labels = table.labels[rows]
    return Target(kind="quantity", mean=labels.mean(), deviation=labels.std() or 1.0)


def _examples(table: Table, rows: Positions, columns: Matrix, target: Target) -> protocol.Examples:
    assert table.labels is not None
    weights: Vector = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    if not weights.any():
        raise InputError(
            f"{table.source}: every training row has weight 0",
            "check the weights of the rows that the parties share",
            public_cause="its training rows' weights are all zero",
        )
    return protocol.Examples(columns, target, table.labels[rows], weights / weights.mean())
