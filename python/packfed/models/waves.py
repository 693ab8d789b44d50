"""The sigmoid of a sum whose two terms are known only modulo a period, as a Fourier series.

Sigmoids that rise and fall in turn, half a period apart, make a smooth square wave. It has odd
harmonics only, they fall off exponentially, and sin(a + b) has rank 2. A score is held as a phase,
an integer modulo 2^64, so that a uniform mask hides it and cancels exactly.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from packfed.models.arrays import Matrix, Vector

Phases = NDArray[np.uint64]

MARGIN = 12  # sigmoid(-12) is 6e-6
# The harmonics past this frequency add up to about (2 / pi) exp(-pi * frequency), which is 1e-5.
_HIGHEST = 3.52


@dataclass(frozen=True)
class Waves:
    """For |s| up to `reach`, and with w the frequencies:

    sigmoid(s)     = 1/2 + sum of `of_sigmoid` * sin(w s)
    log(1 + e^s)   = s/2 + log 2 + sum of `of_softplus` * (1 - cos(w s))
    """

    reach: float

    @property
    def half_period(self) -> float:
        return self.reach + MARGIN

    @property
    def harmonics(self) -> Phases:
        return np.arange(1, _HIGHEST * self.half_period / math.pi + 2, 2).astype(np.uint64)

    @property
    def of_sigmoid(self) -> Vector:
        amplitudes: Vector = 2 * math.pi / (self.half_period * np.sinh(math.pi * self._frequencies))
        return amplitudes

    @property
    def of_softplus(self) -> Vector:
        return self.of_sigmoid / self._frequencies

    def phases(self, scores: Vector) -> Phases:
        return (scores * (2.0**63 / self.half_period)).astype(np.int64).view(np.uint64)

    def angles(self, phases: Phases) -> Matrix:
        """Harmonics by rows."""
        turned = np.multiply.outer(self.harmonics, phases).view(np.int64)
        return np.multiply(turned, math.pi / 2.0**63, dtype=np.float64)

    def turns(self, scores: Vector) -> NDArray[np.complex128]:
        """exp(i w s), harmonics by rows. Each is the last times a square, so a row has one sine."""
        turns = np.empty((len(self.harmonics), len(scores)), np.complex128)
        turns[0] = np.exp(1j * self._frequencies[0] * scores)
        square = turns[0] ** 2
        for last, each in itertools.pairwise(turns):
            np.multiply(last, square, out=each)
        return turns

    @property
    def _frequencies(self) -> Vector:
        return self.harmonics.astype(np.float64) * (math.pi / self.half_period)
