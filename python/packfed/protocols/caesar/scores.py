"""From shares of the weights to shares of each row's score: CAESAR's Protocol 1, both ways.

A weight's unit makes t stand for one period of the Fourier sigmoid. So the product wraps just where
the sigmoid repeats, its shares are used as they come, and no row's value is ever rescaled.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from packfed.batch.fixed import Fixed, from_words
from packfed.he.blocks import PREPARED_BYTES, BlockMatrix, Seeds, cut, length, streamed
from packfed.he.scheme import Product, Residues, Scheme
from packfed.models.arrays import Vector
from packfed.models.design import Design
from packfed.net import Peer
from packfed.protocols.caesar.arithmetic import as_residues
from packfed.protocols.shares import receive_key, send_key

_ROWS_IN_A_REPLY = 1 << 15
_PREPARED_ENTRY = 64  # bytes at most, with a width that is rounded up to a power of two


@dataclass(frozen=True)
class Shared:
    """Shares for both parties' weights. Within a party they are in the order of its design."""

    own: Fixed
    theirs: Fixed


class Scorer:
    """Each party's matrix is its rows, under the penalty's Hessian, cut into equal bands.

    The penalty depends on a party's whitening, which is as private as its rows.
    """

    def __init__(
        self, peer: Peer, scheme: Scheme, design: Design, other_size: int, period: float
    ) -> None:
        self._modulus, self._rows = scheme.modulus, design.rows
        self._score_unit = period / scheme.modulus.value
        self.weight_unit = Fraction(period) * design.unit / scheme.modulus.value
        height = design.rows + max(design.size, other_size)
        count = math.ceil(height / _ROWS_IN_A_REPLY)
        band = math.ceil(height / count)
        # Whitened, a row's leverage is at most 1: it is no longer than a column.
        self._plan = scheme.product(band, design.size, design.norm_bound)
        self._theirs = scheme.product(band, other_size, design.norm_bound)
        self._secret = send_key(peer, self._theirs)
        self._public = receive_key(peer, self._plan)

        matrix = np.zeros((count * band, design.size), np.int32)
        penalised = design.standardised(np.eye(design.size))
        matrix[: design.size] = np.rint(design.penalty * design.unit * penalised.T @ penalised)
        matrix[-design.rows :] = design.columns.T
        self._bands = np.split(matrix, count)
        kept = PREPARED_BYTES // (band * design.size * _PREPARED_ENTRY)
        self._prepared = [
            BlockMatrix(self._plan, each, PREPARED_BYTES * (index < kept))
            for index, each in enumerate(self._bands)
        ]

    def share(self, peer: Peer, weights: Shared) -> tuple[Vector, Shared]:
        """Shares of the scores, modulo the period, and of the penalty's gradient, modulo t."""
        seeds = Seeds()
        for block in _blocks(self._theirs, weights.theirs):
            values = as_residues(self._modulus, weights.theirs[block])
            peer.send("request", self._theirs.encrypt(self._secret, values, seeds.at(block.start)))
        requests = [
            (block, peer.receive("request", self._plan.request_size(length(block))))
            for block in _blocks(self._plan, weights.own)
        ]
        clear = as_residues(self._modulus, weights.own)
        own: list[Residues] = []
        theirs: list[Residues] = []

        def send(index: int, _: slice) -> None:
            with peer.blamed():
                product: Any = reduce(iadd, (self._prepared[index].times(*r) for r in requests))
                reply, share = self._plan.share(self._public, product, seeds.at("mask", index))
            peer.send("reply", reply)
            own.append(share + clear.times(self._bands[index]))

        for _ in streamed(cut(len(self._bands), 1), send):
            reply = peer.receive("reply", self._theirs.reply_size)
            with peer.blamed():
                theirs.append(self._theirs.decrypt(self._secret, reply))
        scores = np.concatenate([(a + b).centred() for a, b in zip(own, theirs, strict=True)])
        penalty = Shared(_head(own, len(weights.own)), _head(theirs, len(weights.theirs)))
        return scores[-self._rows :] * self._score_unit, penalty


def _blocks(plan: Product, weights: Fixed) -> list[slice]:
    return cut(len(weights), plan.block)


def _head(bands: list[Residues], count: int) -> Fixed:
    needed = bands[: math.ceil(count / len(bands[0]))]
    return from_words(np.vstack([band.words() for band in needed])[:count])
