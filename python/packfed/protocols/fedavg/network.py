"""Federated averaging, after "Communication-Efficient Learning of Deep Networks from Decentralized
Data": in each round every owner trains from the common network, and their changes are averaged.

Decoding a sum rounds each value alone, so all owners keep the same network bit for bit.
"""

import hashlib
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from packfed.errors import InputError, JointError
from packfed.he.sums.layout import Entry, Layout
from packfed.he.sums.parts import Values
from packfed.job.protocols.fedavg import Averaging
from packfed.models.learner import Learner
from packfed.models.tensors import Arrays
from packfed.net import Record
from packfed.protocols.declarations.fedavg import LAYERS, UPDATE
from packfed.protocols.fedavg.outcome import MEAN_BITS
from packfed.protocols.horizontal import Circle
from packfed.tables.columns_differ import odd_one_out

_BITS = 24


class _Layers(Record):
    digest: str


class _Start(Record):
    losses: list[float]  # of the rounds so far


def train_as_owner(
    circle: Circle,
    learner: Learner,
    losses: list[float],
    on_round: Callable[[list[float], Arrays], None],
) -> tuple[list[float], float]:
    """Each round's mean loss, and the final network's, which `learner` is left with.

    It goes on from the first owner's network and `losses`.
    """
    options, common = circle.job.settings.options(Averaging), learner.arrays()
    _refuse_other_layers(circle, common)
    UPDATE.report(circle.audit, sum(array.size for array in common.values()))
    losses = circle.follow("start", _Start(losses=losses), _Start).losses
    for name, own in common.items():  # as integers, since a mask may hold infinities
        common[name] = circle.follow_array("start", own.view(f"i{own.itemsize}")).view(own.dtype)

    entries = [
        Entry(f"the change in {name}", array.shape, array.dtype, options.update_bound)
        for name, array in common.items()
    ]
    layout = Layout(entries, _BITS, 1.0)
    parts = circle.cut(layout.runs)
    for number in range(len(losses), options.rounds):
        learner.load(common)
        loss = learner.train(number, circle.link.check)
        changes = list(map(_change, common.values(), learner.arrays().values()))
        own_parts = _naming(layout.encode(parts, changes, learner.share), circle, number)
        this_round = circle.in_pass(number + 1)
        sums = this_round.stream(UPDATE, layout.runs, parts, own_parts)
        mean = layout.decode(parts, sums, average=True)
        common = {n: np.asarray(a + m) for (n, a), m in zip(common.items(), mean, strict=True)}
        losses = [*losses, _mean_loss(this_round, learner, loss)]
        on_round(losses, common)
    learner.load(common)
    return losses, _mean_loss(circle, learner, learner.loss())


def _naming(parts: Iterator[Values], circle: Circle, number: int) -> Iterator[Values]:
    """A change that is NaN or past its bound stops the run before its part is encrypted."""
    try:
        yield from parts
    except InputError as error:
        raise InputError(
            f"in round {number + 1} at {circle.link.me}, {error.message}",
            "lower job.learning_rate, and look for outliers in this site's table; if the changes "
            "are sound, raise job.update_bound",
            public_cause=error.public_cause,
        ) from None


def _change(before: NDArray[np.generic], after: NDArray[np.generic]) -> NDArray[np.generic]:
    change = np.zeros_like(before)
    np.subtract(after, before, out=change, where=after != before)
    return change


def _mean_loss(circle: Circle, learner: Learner, own: float) -> float:
    return float(circle.sum(UPDATE, learner.share * own, *MEAN_BITS))


def _refuse_other_layers(circle: Circle, arrays: Arrays) -> None:
    layers = [(name, array.shape, array.dtype.name) for name, array in arrays.items()]
    own = _Layers(digest=hashlib.sha256(repr(layers).encode()).hexdigest())
    if pair := odd_one_out(circle.call_roll(LAYERS, own)):
        raise JointError(
            "{}'s network has other layers than {}'s".format(*pair),
            "every owner gives a module with the same names, shapes and types, or none gives one",
        )
