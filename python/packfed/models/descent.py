"""Least squares over fixed mini-batches: one pass of gradient steps, and L-BFGS from there.

Steps alone circle the minimum, and crawl along directions in which the parties' columns nearly
repeat each other. So they only give the start: the mean of the first pass's later points.
"""

from packfed.models.arrays import Vector
from packfed.models.design import Design
from packfed.models.lbfgs import Search
from packfed.models.links import LINKS


class Descent(Search):
    """While `rate` is not 0, step by it after each batch, and end the pass with `start_from`."""

    def __init__(self, design: Design, size: int, passes: int, rate: float) -> None:
        super().__init__(design, size, LINKS["linear"], passes - bool(rate))
        self.rate = rate
        self._stepped: list[float] = []

    @property
    def norms(self) -> list[float]:
        """The mean gradient's norm in each pass, the one with steps included."""
        return self._stepped + self.history

    def start_from(self, point: Vector, norm: float) -> None:
        self.point = self._origin = point
        self.rate, self._stepped = 0.0, [norm]
