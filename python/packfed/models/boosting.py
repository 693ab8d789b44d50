"""The label holder's mathematics of boosting, as in "XGBoost: A Scalable Tree Boosting System"."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from packfed._core.trees import SUM_BITS
from packfed.models.arrays import Vector
from packfed.models.bins import Integers
from packfed.models.links import LINKS, Factored, Quantity

_LEAST_GAIN = 1e-9  # of the node's own score; below it, a gain is rounding


@dataclass(frozen=True)
class Targets:
    """Some rows' labels. `weights` are not all zero."""

    labels: Vector
    weights: Vector
    binary: bool  # logistic loss, or else squared

    def _at(self, quantity: str, scores: Vector) -> Vector:
        """Of each row, under weights whose mean is 1."""
        of: Quantity | Factored = getattr(LINKS["logistic" if self.binary else "linear"], quantity)
        values = of.of(scores if self.binary else scores - self.labels, self.labels)
        return values * (self.weights / float(self.weights.mean()))

    def intercept(self) -> float:
        mean = float(np.average(self.labels, weights=self.weights))
        return float(logit(np.clip(mean, 1e-9, 1 - 1e-9))) if self.binary else mean

    def loss(self, scores: Vector) -> float:
        return float(self._at("loss", scores).mean())

    def gradients(self, scores: Vector, l2: float) -> "Gradients":
        g, g_unit = _whole(self._at("residual", scores))
        h, h_unit = _whole(self._at("curvature", scores))
        per_row = float(self.weights.mean())
        # XGBoost's min_child_weight of 1, or one row's worth if weights are smaller.
        least = min(1.0, 1 / per_row) * (1 - 2**-10)
        pairs = np.column_stack([g, h])
        return Gradients(pairs, g_unit, h_unit, l2 / per_row / h_unit, max(least / h_unit, 1.0))


def _whole(values: Vector) -> tuple[Integers, float]:
    """Integers whose magnitudes add up to less than 2^SUM_BITS, rounding included; and their unit.

    So no sum over any rows can wrap, and an outlier costs the others little precision.
    """
    unit = max(float(np.abs(values).sum()), 1e-250) / (2**SUM_BITS - len(values))
    return np.rint(values / unit).astype(np.int64), unit


@dataclass(frozen=True)
class Gradients:
    """Each row's gradient and Hessian for one tree, in whole units. Sums of them are exact."""

    pairs: Integers
    g_unit: float
    h_unit: float
    l2: float  # in the Hessians' unit
    least: float  # the smallest sum of Hessians that a node may have, likewise

    def gains(self, left: Integers, total: Integers, allowed: NDArray[np.bool_]) -> Vector:
        """Eq. 7 for each candidate's `left` sums, in whole units; 0 if it is not worth taking."""
        right = total - left
        usable = allowed & (np.minimum(left[:, 1], right[:, 1]) >= self.least)
        before = self._score(total[None])
        gains = self._score(left) + self._score(right) - before
        return np.where(usable & (gains > _LEAST_GAIN * before), gains, 0.0)

    def _score(self, sums: Integers) -> Vector:
        g, h = sums.T.astype(np.float64)
        score: Vector = g * g / (np.maximum(h, self.least) + self.l2)
        return score

    def fall_in_loss(self, gain: float) -> float:
        return gain * self.g_unit * (self.g_unit / self.h_unit) / (2 * len(self.pairs))

    def leaf(self, total: Integers) -> float:
        """Eq. 5: the Newton step."""
        g, h = total.tolist()
        return float(-g / (h + self.l2) * (self.g_unit / self.h_unit)) if h >= self.least else 0.0
