"""A split network's modules, and its scores on held-out and on new rows. It needs PyTorch."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from packfed.errors import InputError
from packfed.models import halves, networks
from packfed.models.arrays import Matrix
from packfed.models.halves import Half
from packfed.models.targets import Target
from packfed.models.tensors import restored
from packfed.net import Peer
from packfed.protocols.split import layer
from packfed.runs import vertical
from packfed.runs.method import Session
from packfed.runs.saved_network import Inputs, Network
from packfed.runs.saved_split import SplitModel
from packfed.runs.vertical import Positions
from packfed.tables import scores_frame


def new_half(
    session: Session, inputs: Inputs, hidden: Sequence[int], width: int, target: Target | None
) -> Half:
    """A copy of the party's own module, or a perceptron from a secret start."""
    if session.resources.network is not None:
        with networks.users_code("being copied"):
            module = copy.deepcopy(networks.checked(session.resources.network))
    else:
        with networks.seeded():
            if target:
                module = halves.LabelHolderPerceptron(
                    len(inputs.names), hidden, width, target.outputs
                )
            else:
                module = halves.partner_perceptron(len(inputs.names), hidden, width)
    return Half(module, target.outputs) if target else Half(module, width, layer.LARGEST_ACTIVATION)


class _Scorer:
    """One party's saved networks, on rows of its table."""

    def __init__(self, session: Session, model: SplitModel, peer: Peer) -> None:
        if (own := model.module == "own") == (session.resources.network is None):
            raise InputError(
                f"{session.party}'s model was trained with "
                + ("its own module" if own else "the job's perceptron"),
                "score it from Python, and give such a module as `network`; the weights are saved"
                if own
                else "leave out `network`",
                public_cause="it was not given the kind of network that it trained",
            )
        self._session, self._model, self._peer = session, model, peer
        self._joint = self._loaded(model.network)

    def _loaded(self, saved: Network) -> Half:
        model = self._model
        half = new_half(self._session, saved.inputs, model.hidden, model.layer.width, model.target)
        networks.load(half.module, restored(saved.parameters))
        return half

    def columns(self, rows: Positions) -> Matrix:
        return self._model.network.inputs.apply(self._session.table, rows)

    def give(self, rows: Positions) -> None:
        activations, weights = self._joint.score(self.columns(rows)), self._model.layer.weights()
        layer.score_as_partner(self._peer, weights, activations, self._session.audit)

    def take(self, count: int) -> Matrix:
        weights = self._model.layer.weights()
        return layer.score_as_label_holder(self._peer, weights, count, self._session.audit)

    def joint(self, rows: Positions, joined: Matrix) -> Matrix:
        return self._joint.score(self.columns(rows), joined)

    def alone(self, rows: Positions) -> Matrix:
        saved = self._model.alone
        assert saved is not None
        zeros = np.zeros((len(rows), self._model.layer.width))
        return self._loaded(saved).score(saved.inputs.apply(self._session.table, rows), zeros)


def validate(session: Session, model: SplitModel, rows: Positions) -> dict[str, Any]:
    """The joint network's metrics on the held-out rows, and the `alone` one's on the same rows."""
    table, target = session.table, model.target
    with session.journal.step("train", "scoring the held-out rows", session.link):
        scorer = _Scorer(session, model, session.peer.scope("holdout"))
        if target is None:
            scorer.give(rows)
            return {}
        joint = scorer.joint(rows, scorer.take(len(rows)))
    assert table.labels is not None
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    if not weights.any():
        session.journal.tell(warnings=["every held-out row has weight 0, so there are no metrics"])
        return {}
    alone = target.measure(table.labels[rows], scorer.alone(rows), weights)
    return target.measure(table.labels[rows], joint, weights) | {"alone": alone}


def predict(session: Session, model: SplitModel) -> tuple[pl.DataFrame | None, dict[str, Any]]:
    table, target, scorer = session.table, model.target, _Scorer(session, model, session.peer)
    shared = vertical.match_for_scoring(session)
    joint, rest = np.flatnonzero(shared.joint), np.flatnonzero(~shared.joint)
    with session.journal.step("score", "scoring", session.link):
        if target is None:
            firsts = shared.rows[shared.places]
            repeats, differs = joint != firsts, np.zeros(table.height)
            again = scorer.columns(joint[repeats]) != scorer.columns(firsts[repeats])
            differs[joint[repeats]] = again.any(axis=1)
            vertical.refuse_conflicting_repeats(table, shared, differs)
            scorer.give(shared.rows)
            return None, shared.counts
        outputs = np.empty((table.height, target.outputs))
        outputs[joint] = scorer.joint(joint, scorer.take(len(shared.rows))[shared.places])
        outputs[rest] = scorer.alone(rest)
    assert model.joint_share is not None
    vertical.report_scoring(session, shared, model.joint_share)
    classes = target.likeliest(outputs) if target.classes else None
    return scores_frame(
        table.ids, target.predictions(outputs), shared.joint, classes
    ), shared.counts
