"""The interactive layer, whose weights `W` exist only as two shares modulo t.

The partner has activations `A`. The label holder learns `A W`, and from it the loss's gradient,
which times minus the rate is the step `D`. The partner then learns `D W^T`, and `W` gains `A^T D`.
`W` has the scale of `A` times that of `D`, so no share is ever truncated.
"""

import os
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from packfed._core.diagonal import Plan
from packfed._core.engine import Modulus, Residues
from packfed.errors import JointError
from packfed.he.blocks import cut, length
from packfed.models.arrays import Matrix
from packfed.net import Peer
from packfed.protocols.declarations.split import GRADIENTS, OUTPUTS, SCORED_OUTPUTS
from packfed.protocols.disclosure import Audit
from packfed.protocols.split.products import Evaluator, KeyHolder

# Saved shares rest on these four.
MODULUS_BITS = 78
LARGEST_ACTIVATION = 8.0
ACTIVATION_UNIT = 2.0**12
WEIGHT_UNIT = 2.0**40

_STEP_UNIT = WEIGHT_UNIT / ACTIVATION_UNIT
_RANGE = 0.99 * 2.0 ** (MODULUS_BITS - 1)  # under t / 2
_SCORING_ROWS = 2048  # the more rows a ciphertext holds, the less each costs


@cache
def modulus() -> Modulus:
    return Modulus(MODULUS_BITS)


@dataclass
class Weights:
    """One party's share of `W`, and the label holder's bound on the entries of `W` itself."""

    width: int
    share: Residues
    reach: float = 1.01  # an orthogonal matrix, rounded

    def words(self) -> NDArray[np.uint64]:
        """Each share as a signed 128-bit integer: its low word, then its high one."""
        low, high = self.share.words().astype(object).T
        values, t = low + (high << 64), modulus().value
        values = np.where(values > t // 2, values - t, values) % 2**128
        return np.stack([values % 2**64, values >> 64], axis=1).astype(np.uint64)


def plans(batch: int, width: int) -> tuple[Plan, Plan]:
    """For `[[A]] W` and `[[A]]^T D`; and for `[[W]] D^T`."""
    return (
        Plan(modulus(), (batch, width, width), True),
        Plan(modulus(), (width, width, batch), False),
    )


def step_bytes(batch: int, width: int) -> int:
    """The traffic of one batch, both ways."""
    first, second = plans(batch, width)
    sealed = first.request_size + 2 * first.reply_size + second.request_size + second.reply_size
    return sealed + 2 * modulus().size(batch * width)


def start_as_partner(peer: Peer, width: int) -> Weights:
    """`W` starts as the product of two secret orthogonal matrices, one from each party.

    That is independent of either, and the shares are uniform from the first step. (In the scheme
    that the paper builds on, the partner's share starts at zero, so the label holder knows `W`.)
    """
    product = KeyHolder(peer, Plan(modulus(), (width, width, width), False))
    product.send(_encode(_orthogonal(width) * WEIGHT_UNIT**0.5))
    return Weights(width, product.share())


def start_as_label_holder(peer: Peer, width: int) -> Weights:
    product = Evaluator(peer, Plan(modulus(), (width, width, width), False))
    factor = _encode(_orthogonal(width) * WEIGHT_UNIT**0.5)
    return Weights(width, product.share(product.receive(), factor))


class PartnerLayer:
    def __init__(self, peer: Peer, weights: Weights, batch: int, rate: float) -> None:
        self._peer, self._weights, self._batch, self._rate = peer, weights, batch, rate
        first, second = plans(batch, weights.width)
        self._activations = KeyHolder(peer.scope("activations"), first)
        self._share = KeyHolder(peer.scope("share"), second)

    def step(self, activations: Matrix) -> Matrix:
        """Algorithms 3 and 4. It gives the loss's gradient with respect to the activations."""
        weights, batch = self._weights, self._batch
        outputs = _forward(self._activations, weights, _padded(activations, batch))
        self._peer.send(OUTPUTS.name, bytes(outputs))

        self._share.send(weights.share)
        steps = _open(self._peer, GRADIENTS.name, self._share.share()).reshape(-1, batch)
        weights.share += self._activations.share(transposed=True)
        return steps.T[: len(activations)] / (-self._rate * _STEP_UNIT * WEIGHT_UNIT)


class LabelHolderLayer:
    def __init__(self, peer: Peer, weights: Weights, batch: int, rate: float) -> None:
        self._peer, self._weights, self._batch, self._rate = peer, weights, batch, rate
        first, second = plans(batch, weights.width)
        self._activations = Evaluator(peer.scope("activations"), first)
        self._share = Evaluator(peer.scope("share"), second)

    def forward(self, rows: int) -> Matrix:
        """Algorithm 3. The transposition fills the wait for the partner's answer."""
        activations = self._activations.receive()
        own = self._activations.share(activations, self._weights.share)
        self._transposed = self._activations.transposed(activations)
        return _open_outputs(self._peer, OUTPUTS.name, own, self._weights)[:rows]

    def backward(self, gradient: Matrix) -> None:
        """Algorithm 4, from the loss's gradient with respect to what `forward` gave."""
        weights = self._weights
        steps = np.rint(_padded(gradient, self._batch) * (-self._rate * _STEP_UNIT))
        reach = _reach_after(weights, steps)
        across = _encode(steps.T)
        own = self._share.share(self._share.receive(), across)
        own += self._share.plan.multiply_in_clear(weights.share, across)
        self._peer.send(GRADIENTS.name, bytes(own))
        weights.share += self._activations.share(self._transposed, _encode(steps))
        weights.reach = reach


def score_as_partner(peer: Peer, weights: Weights, activations: Matrix, audit: Audit) -> None:
    SCORED_OUTPUTS.report(audit, activations.size)
    if size := min(len(activations), _SCORING_ROWS):
        product = KeyHolder(peer, Plan(modulus(), (size, weights.width, weights.width), False))
        for block in cut(len(activations), size):
            outputs = _forward(product, weights, _padded(activations[block], size))
            peer.send(SCORED_OUTPUTS.name, bytes(outputs))


def score_as_label_holder(peer: Peer, weights: Weights, rows: int, audit: Audit) -> Matrix:
    outputs = np.empty((rows, weights.width))
    SCORED_OUTPUTS.report(audit, outputs.size)
    if size := min(rows, _SCORING_ROWS):
        product = Evaluator(peer, Plan(modulus(), (size, weights.width, weights.width), False))
        for block in cut(rows, size):
            own = product.share(product.receive(), weights.share)
            outputs[block] = _open_outputs(peer, SCORED_OUTPUTS.name, own, weights)[: length(block)]
    return outputs


def _forward(product: KeyHolder, weights: Weights, activations: Matrix) -> Residues:
    """The partner's share of `A W`."""
    assert np.abs(activations).max() <= LARGEST_ACTIVATION
    encoded = _encode(activations * ACTIVATION_UNIT)
    product.send(encoded)
    return product.plan.multiply_in_clear(encoded, weights.share) + product.share()


def _open_outputs(peer: Peer, name: str, own: Residues, weights: Weights) -> Matrix:
    outputs = _open(peer, name, own) / (ACTIVATION_UNIT * WEIGHT_UNIT)
    if np.abs(outputs).max() > weights.width * LARGEST_ACTIVATION * weights.reach:
        raise JointError(
            "the parties' shares of the interactive layer do not belong together",
            "use each party's files as one and the same `train` wrote them",
        )
    return outputs.reshape(-1, weights.width)


def _reach_after(weights: Weights, steps: Matrix) -> float:
    """Nobody sees `W`, but the label holder knows every step, and so how far it can have moved."""
    sizes = np.abs(steps)
    reach = weights.reach + LARGEST_ACTIVATION * float(sizes.sum(axis=0).max()) / _STEP_UNIT
    largest_gradient = sizes.sum(axis=1).max() * weights.reach
    largest_output = weights.width * LARGEST_ACTIVATION * ACTIVATION_UNIT * reach
    if not np.max([largest_gradient, largest_output]) * WEIGHT_UNIT < _RANGE:
        raise JointError(
            "the interactive layer's steps have added up to more than its range allows",
            "lower learning_rate or epochs, or raise batch; look for extreme labels and weights",
        )
    return reach


def _open(peer: Peer, name: str, own: Residues) -> Matrix:
    data = peer.receive(name, modulus().size(len(own)))
    with peer.blamed():
        return (own + modulus().load(data, len(own))).centred()


def _padded(matrix: Matrix, rows: int) -> Matrix:
    return np.pad(matrix, [(0, rows - len(matrix)), (0, 0)])


def _encode(matrix: Matrix) -> Residues:
    return modulus().encode(np.rint(matrix).astype(np.int64).ravel())


def _orthogonal(width: int) -> Matrix:
    """Uniform among orthogonal matrices, from the operating system's generator."""
    words = np.frombuffer(os.urandom(8 * width * width), np.uint64)
    q, r = np.linalg.qr(ndtri(((words >> 12) + 0.5) / 2**52).reshape(width, width))
    return np.asarray(q * np.copysign(1.0, np.diag(r)))
