"""L-BFGS for parameters that are split between parties, with only dot products shared.

Each party runs its own `Search` on its own block. After each pass the parties add up their
`products`, and every decision follows from those totals by scalar arithmetic, so they all take it
alike on any processor. No loss is needed: the line search compares slopes.
"""

import math
from enum import StrEnum

import numpy as np
from scipy.linalg import solve_triangular

from packfed.models.arrays import Matrix, Vector
from packfed.models.design import COLUMN_UNIT, Design

MAX_PASSES = 200
_TOLERANCE = 2.5e-4  # of a standardised coefficient
_ROUNDING = 0.25 / COLUMN_UNIT  # what rounding the columns does to one row's part of a gradient
_OVERSHOOT = -0.5  # a step is too long if the slope after it, over the slope before, is below this
_TRIES = 4
_PATIENCE = 10


class Stop(StrEnum):
    PROVED = "proved"  # the penalty's convexity bounds the coefficients' error
    FLOOR = "floor"  # the gradient is no larger than rounding errors that average out
    STALLED = "stalled"  # it is no larger than those that do not, and has stopped falling
    PASSES = "passes"
    BUDGET = "budget"
    SCORES = "scores"  # every step tried gave scores out of range

    @property
    def converged(self) -> bool:
        return self in (Stop.PROVED, Stop.FLOOR, Stop.STALLED)


class Search:
    """Evaluate the mean gradient at `point` and call `advance`, until `stop` is set.

    `point` is then the result. `size` counts every party's parameters.
    """

    def __init__(self, design: Design, size: int, first_step: float, passes: int) -> None:
        self.point: Vector = np.zeros(design.size)
        self.stop: Stop | None = None
        self.history: list[float] = []  # the gradient's norm in each pass
        self.size, self._design, self._passes = size, design, passes
        self._origin = self._best = self._gradient = self.point  # the last accepted point's
        self._steps: Matrix = np.empty((0, design.size))  # S, with every pair kept
        self._changes: Matrix = np.empty((0, design.size))  # Y
        self._sy: Matrix = np.empty((0, 0))  # the upper triangle of S Y^T
        self._yy: Matrix = np.empty((0, 0))
        self._sg: Vector = np.empty(0)
        self._yg: Vector = np.empty(0)
        self._scaling = first_step
        self._tries = self._out_of_range = 0
        self._noise = _ROUNDING

    @property
    def progress(self) -> float:
        """The share of the gradient's orders of magnitude, down to its floor, that is gone."""
        if self.stop or not self.history:
            return float(self.stop is not None)
        return math.log(self.history[0] / min(self.history)) / math.log(
            self.history[0] / min(self._floor, self.history[0] / 2, *self.history)
        )

    @property
    def product_count(self) -> int:
        return 6 + 2 * len(self._steps)

    def products(self, gradient: Vector) -> Vector:
        """This party's part of the dot products that `advance` needs."""
        g, s, y = gradient, self.point - self._origin, gradient - self._gradient
        standard = self._design.from_standard @ g
        latest = [g @ g, standard @ standard, s @ g, y @ g, s @ y, y @ y]
        return np.concatenate([latest, self._steps @ g, self._changes @ g])

    def advance(self, gradient: Vector, totals: Vector, noise: float = 0.0) -> None:
        """`totals` sums all parties' `products`; `noise` is the rounding step of a residual."""
        gg, standard, sg, yg, sy, yy = totals[:6].tolist()
        self._noise = max(noise, _ROUNDING)
        self.history.append(math.sqrt(abs(gg)))
        if self.history[-1] <= min(self.history):
            self._best = self.point
        self.stop = self._converged(math.sqrt(abs(standard)))
        if self.stop in (Stop.PROVED, Stop.FLOOR):
            return
        if self.stop or len(self.history) >= self._passes:
            self._give_up(self.stop or (Stop.PASSES if self._passes == MAX_PASSES else Stop.BUDGET))
            return

        slope = sg - sy  # along the step, at its start
        self._tries += 1
        if slope < 0 and sg / slope < _OVERSHOOT and self._tries < _TRIES:
            self._shorten(max(0.1, -slope / sy))  # to where the secant crosses zero
            return
        with_steps, with_changes = np.split(totals[6:], 2)
        if sy > 0:
            self._remember(gradient, with_steps - self._sg, with_changes - self._yg, sy, yy)
            with_steps, with_changes = np.append(with_steps, sg), np.append(with_changes, yg)
        self._origin, self._gradient, self._tries = self.point, gradient, 0
        self._sg, self._yg = with_steps, with_changes
        self.point = self._origin + self._direction()

    def retreat(self) -> None:
        """The scores at `point` are too large to evaluate."""
        self._out_of_range += 1
        if self._out_of_range >= _TRIES:
            self._give_up(Stop.SCORES)
        else:
            self._shorten(0.25)

    @property
    def _floor(self) -> float:
        return self._noise * math.sqrt(self.size / self._design.rows)

    def _converged(self, standardised_norm: float) -> Stop | None:
        least = min(self.history)
        if standardised_norm <= _TOLERANCE * self._design.penalty:
            return Stop.PROVED
        if self.history[-1] <= self._floor:
            return Stop.FLOOR
        if least <= self._noise and least not in self.history[-_PATIENCE:]:
            return Stop.STALLED
        return None

    def _give_up(self, stop: Stop) -> None:
        self.stop, self.point = stop, self._best

    def _shorten(self, share: float) -> None:
        self.point = self._origin + share * (self.point - self._origin)

    def _remember(
        self, gradient: Vector, old_sy: Vector, old_yy: Vector, sy: float, yy: float
    ) -> None:
        self._steps = np.vstack([self._steps, self.point - self._origin])
        self._changes = np.vstack([self._changes, gradient - self._gradient])
        self._sy, self._yy = np.pad(self._sy, (0, 1)), np.pad(self._yy, (0, 1))
        self._sy[:, -1] = np.append(old_sy, sy)
        self._yy[:, -1] = self._yy[-1] = np.append(old_yy, yy)
        self._scaling = sy / yy

    def _direction(self) -> Vector:
        """The two-loop recursion, each loop being a triangular solve on the dot products."""
        alpha = solve_triangular(self._sy, self._sg)
        along_changes = self._scaling * (self._yg - self._yy @ alpha)
        beta = solve_triangular(self._sy, self._sy.diagonal() * alpha - along_changes, trans="T")
        direction: Vector = self._scaling * (alpha @ self._changes - self._gradient)
        return direction - beta @ self._steps
