"""An estimate of a large table's inverse Hessian, from a sample and from each party's own rows.

The sample knows how the two parties' columns go together, but misses rare levels and outliers. Each
party can see which of its own directions those are, with no help: it guesses each row's curvature
from its own score, and compares the sample's weighted moments with all rows'. Where the sample
falls short, its own moments take the sample's place.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh

from packfed.models.arrays import Matrix, Vector
from packfed.models.design import Design
from packfed.models.krylov import Krylov, Total
from packfed.models.links import Link, ScaledOutcome
from packfed.models.samples import Small

_FAITHFUL = 0.7  # a sample with this share of a direction's curvature, or its inverse, is trusted
_SHIFTS = np.arange(-12.0, 12.5, 0.5)


class Preconditioner:
    def __init__(
        self,
        design: Design,
        link: Link,
        outcome: ScaledOutcome | None,
        sample: Small,
        centre: Vector,
        times: Callable[[Vector], Vector],
        total: Total,
    ) -> None:
        """`times` multiplies by the sample's Hessian at `centre`, in the sample's parameters."""
        self._design, self._link, self._outcome, self._sample = design, link, outcome, sample
        self._krylov = Krylov(times, total, design.size)
        # The intercept's column of the Hessian has the mean curvature, and the mean score under it.
        image, curvature = self._krylov.add(np.eye(design.size)[0] * design.intercept)
        scores, self._shift = sample.scores(centre), 0.0
        if link.binary and not outcome and curvature > 0:
            # A partner does not know where the other's scores lie, but that mean shows it.
            self._shift = self._matching_shift(scores, float(image @ centre) / curvature)
        guess = self._guess(scores)
        self._scale = max(curvature, 0.0) / (float(guess.mean()) or 1.0)
        axes = sample.turn @ sample.root
        self._in_sample = axes.T @ sample.design.rough_moments(guess * self._scale) @ axes
        self._trusted: Matrix = np.eye(design.size)
        self._own: Matrix = np.zeros_like(self._trusted)
        self._settled = False

    def times(self, point: Vector, gradient: Vector, tolerance: float) -> Vector | None:
        """The inverse Hessian at `point`, times `gradient`; None if the sample's is singular."""
        if not self._settled:
            self._compare(point)
        mapping = self._trusted @ self._sample.inverse_root
        solution = self._krylov.solve(gradient @ mapping, tolerance)
        return None if solution is None else mapping @ solution + self._own @ gradient

    def _compare(self, point: Vector) -> None:
        design = self._design
        whole = design.rough_moments(self._guess(design.scores(point)) * self._scale)
        penalised = design.to_standard[design.intercept :]
        # Dependent columns leave directions that mean nothing. A curvature of 1 keeps them still.
        idle = np.eye(design.size) - design.from_standard @ design.to_standard
        whole += design.penalty * penalised.T @ penalised + idle
        whole += np.eye(design.size) * (1e-6 * whole.diagonal().max() or 1.0)
        shares, axes = eigh(self._in_sample, whole)
        trust = (shares / _FAITHFUL).clip(0, 1)
        rest = np.maximum(1 - trust, 1 - 1 / (_FAITHFUL * shares.clip(1)))
        self._trusted, self._own = axes * trust @ axes.T @ whole, axes * rest @ axes.T
        self._settled = not rest.any()

    def _guess(self, scores: Vector) -> Vector:
        """Each row's curvature, up to a factor, from this party's part of its score."""
        rows, outcome = len(scores), self._outcome
        if outcome is None:
            return self._link.curvature.of(scores + self._shift, np.zeros(rows))
        own = self._link.curvature.of(scores + outcome.offsets[:rows], outcome.labels[:rows])
        return own * outcome.weights[:rows]

    def _matching_shift(self, scores: Vector, mean: float) -> float:
        weights = (self._guess(scores + shift) + 1e-300 for shift in _SHIFTS)
        misses = [abs(each @ scores / each.sum() - mean) for each in weights]
        return float(_SHIFTS[np.argmin(misses)])
