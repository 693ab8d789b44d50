"""Nesterov's method, for parties that see no gradient: only its length steers the schedule.

With `step` as minus `RATE` times the gradient, a pass does

    momentum = carry * (momentum + step)
    weights += step + momentum

The carry grows towards 1, and starts again whenever the gradient has grown.
"""

import math
from fractions import Fraction

from packfed.models.lbfgs import MAX_PASSES, Stop

# Two whitened blocks have a joint curvature of at most 2 * 1/4, the penalty included, and the
# method is stable at any carry while rate * curvature < 4/3.
RATE = Fraction(5, 2)
TOLERANCE = 1e-4  # of the mean whitened gradient's length
_LEAST_FALL = 200  # from the first length: with rare events, even that one is short
_SHORTEST_CLIMB = 6  # passes between restarts
_PATIENCE = 30  # passes without a shorter gradient


class Schedule:
    """Call `advance` with each pass's gradient length, until `stop` is set.

    `noise` is a length that rounding alone could give.
    """

    def __init__(self, tolerance: float, noise: float, passes: int) -> None:
        self.history: list[float] = []
        self.stop: Stop | None = None
        self._tolerance, self._noise, self._passes, self._climb = tolerance, noise, passes, 0

    @property
    def carry(self) -> Fraction:
        return Fraction(self._climb, self._climb + 3)

    @property
    def progress(self) -> float:
        """An estimate, from 0 to 1."""
        if self.stop:
            return 1.0
        first = self.history[0]
        return math.log(first / min(self.history)) / math.log(first / self._tolerance)

    def advance(self, length: float) -> None:
        if not self.history:
            self._tolerance = min(self._tolerance, max(self._noise, length / _LEAST_FALL))
        if self._climb >= _SHORTEST_CLIMB and length > self.history[-1]:
            self._climb = 0
        self._climb += 1
        self.history.append(length)
        if length <= self._tolerance:
            self.stop = Stop.FLOOR
        elif len(self.history) >= self._passes:
            self.stop = Stop.PASSES if self._passes == MAX_PASSES else Stop.BUDGET
        elif min(self.history) < min(self.history[-_PATIENCE:]):
            self.stop = Stop.FLAT
