"""Each role's epochs. It needs PyTorch."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from packfed.job.protocols.split import SplitOptions
from packfed.models.arrays import Matrix, Vector
from packfed.models.halves import Learner
from packfed.models.targets import Target
from packfed.net import Peer
from packfed.protocols.declarations.split import GRADIENTS, OUTPUTS
from packfed.protocols.disclosure import Audit
from packfed.protocols.split.layer import LabelHolderLayer, PartnerLayer, Weights

# Shares allow only plain gradient steps, which need a higher rate than Adam's.
LAYER_RATE = 10.0


@dataclass(frozen=True)
class Schedule:
    """The batches, alike at both parties. Their order is public, so `seed` need be no secret."""

    options: SplitOptions
    rows: int
    seed: str
    first_epoch: int = 0
    on_batch: Callable[[int, float], None] = lambda epoch, done: None

    @property
    def batch(self) -> int:
        return min(self.options.batch, self.rows)

    @property
    def steps_an_epoch(self) -> int:
        return -(-self.rows // self.batch)

    @property
    def layer_rate(self) -> float:
        return LAYER_RATE * self.options.learning_rate

    @property
    def epochs(self) -> range:
        return range(self.first_epoch, self.options.epochs)

    def batches(self, epoch: int) -> Iterator[NDArray[np.intp]]:
        """Of even sizes. NumPy's own shuffles may differ between the parties' releases."""
        keys = hashlib.shake_256(f"{self.seed} {epoch}".encode()).digest(8 * self.rows)
        order = np.argsort(np.frombuffer(keys, "<u8"), kind="stable")
        count = self.steps_an_epoch
        for index, rows in enumerate(np.array_split(order, count)):
            self.on_batch(epoch, (epoch + index / count) / self.options.epochs)
            yield rows


@dataclass(frozen=True)
class Examples:
    """The label holder's rows. The weights' mean is 1."""

    columns: Matrix
    target: Target
    labels: Vector
    weights: Vector

    def teach(
        self, learner: Learner, rows: NDArray[np.intp], joined: Matrix
    ) -> tuple[float, Matrix]:
        """These rows' part of the mean loss over all, and the gradient of their own mean."""
        loss, gradient = learner.learn(
            self.columns[rows], joined, self.target, self.labels[rows], self.weights[rows]
        )
        return loss * len(rows) / len(self.labels), gradient


def train_as_partner(
    peer: Peer, bottom: Learner, weights: Weights, columns: Matrix, plan: Schedule, audit: Audit
) -> Iterator[None]:
    """It yields after each epoch."""
    layer = PartnerLayer(peer, weights, plan.batch, plan.layer_rate)
    for epoch in plan.epochs:
        _report(audit, plan)
        for rows in plan.batches(epoch):
            bottom.follow(layer.step(bottom.activate(columns[rows])))
        yield


def train_as_label_holder(
    peer: Peer, top: Learner, weights: Weights, examples: Examples, plan: Schedule, audit: Audit
) -> Iterator[float]:
    """It yields each epoch's mean loss."""
    layer = LabelHolderLayer(peer, weights, plan.batch, plan.layer_rate)
    for epoch in plan.epochs:
        _report(audit, plan)
        total = 0.0
        for rows in plan.batches(epoch):
            loss, gradient = examples.teach(top, rows, layer.forward(len(rows)))
            layer.backward(gradient)
            total += loss
        yield total


def train_alone(top: Learner, examples: Examples, plan: Schedule) -> None:
    """The label holder's network, with zeros in place of the interactive layer."""
    for epoch in plan.epochs:
        for rows in plan.batches(epoch):
            examples.teach(top, rows, np.zeros((len(rows), plan.options.width)))


def _report(audit: Audit, plan: Schedule) -> None:
    for disclosure in OUTPUTS, GRADIENTS:
        disclosure.report(audit, plan.rows * plan.options.width)
