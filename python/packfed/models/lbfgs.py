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
from packfed.models.design import Design
from packfed.models.links import Link

MAX_PASSES = 200
_TOLERANCE = 2.5e-4  # of a standardised coefficient
_INTERCEPT_CURVATURE = 1e-3  # it has no penalty; this is the loss's own at one event in 1,000
_OVERSHOOT = -0.5  # a step is too long if the slope after it, over the slope before, is below this
_TRIES = 4
_STEEP_RETREATS = 40  # under an exponential, a sound step's first try is often out of range
_QUADRATIC = 1e-3  # the gradient's norm below which the loss is taken to be quadratic
_FURTHEST = 10.0  # steps to extrapolate by, which multiplies the gradient's noise too
_ADRIFT = 3e-3  # parameters that the floor leaves this uncertain are not pinned down
_PATIENCE = 10


class Stop(StrEnum):
    PROVED = "proved"  # the penalty's convexity bounds the coefficients' error
    FLOOR = "floor"  # the gradient is no larger than rounding errors that average out
    STALLED = "stalled"  # it is no larger than those that do not, and has stopped falling
    STEP = "step"  # on a large table, the steps have shrunk so that the rest would not matter
    FLAT = "flat"  # it is that small, but with no penalty that does not pin the parameters down
    PASSES = "passes"
    BUDGET = "budget"
    SCORES = "scores"  # step after step gave scores out of range

    @property
    def converged(self) -> bool:
        return self in (Stop.PROVED, Stop.FLOOR, Stop.STALLED, Stop.STEP)


class Search:
    """Evaluate the mean gradient at `point` and call `advance`, until `stop` is set.

    `point` is then the result. `size` counts every party's parameters.
    """

    def __init__(self, design: Design, size: int, link: Link, passes: int) -> None:
        self.size = size
        self.point: Vector = np.zeros(design.size)
        self.stop: Stop | None = None
        self.history: list[float] = []  # the gradient's norm in each pass
        self._design, self._passes = design, passes
        self._origin = self._gradient = self.point  # where the step to `point` began
        self._best = self.point, self.point  # the point with the least gradient, and that gradient
        self._steps: Matrix = np.empty((0, design.size))  # S, with every pair kept
        self._changes: Matrix = np.empty((0, design.size))  # Y, the gradient's changes
        self._sy: Matrix = np.empty((0, 0))  # the upper triangle of S Y^T
        self._yy: Matrix = np.empty((0, 0))
        self._sg: Vector = np.empty(0)
        self._yg: Vector = np.empty(0)
        self._scaling = 1 / link.largest_curvature
        self._stride = 0.0  # the last accepted step's length
        self._flattest = math.inf  # the least curvature along a step too long for noise to hide it
        self._noise = 0.0
        self._tries = 0
        self._apart = 0.0
        self._retreats = _STEEP_RETREATS if link.counts else _TRIES  # that are left

    def take_over(self, point: Vector, apart: float, flattest: float, *, converged: bool) -> None:
        """Before the first pass, go on from where the schedule for large tables ended.

        `apart` is 1 less the largest correlation between the parties' scores, and `flattest` the
        least curvature that was seen.
        """
        self.point = self._origin = point
        self._best, self._apart, self._flattest = (point, 0 * point), apart, flattest
        self.stop = Stop.STEP if converged else None

    @property
    def curvature(self) -> float:
        """Along the last step."""
        return 1 / self._scaling

    @property
    def progress(self) -> float:
        """The share of the gradient's orders of magnitude, down to its floor, that is gone."""
        if self.stop or not self.history:
            return float(self.stop is not None)
        first, least = self.history[0], min(self.history)
        return math.log(first / least) / math.log(first / min(self._floor, least / 2))

    @property
    def radial_slope(self) -> float:
        """This party's part of the loss's slope, at the result, as all parameters are scaled up."""
        point, gradient = self._best
        return float(point @ (gradient - self._design.penalty_gradient(point)))

    @property
    def doubt(self) -> float:
        """How far a standardised coefficient that only the penalty determines may be off.

        Such a direction, as that of a column which both parties hold, shows in the gradient only as
        the penalty times its error. Below the rounding errors, the search cannot see it. Where the
        parties' columns are known to lie apart, the loss's own curvature helps the penalty.
        """
        if not (self._design.penalty and self.history):
            return 0.0
        seen = self._flattest if 0 < self._flattest < math.inf else 0.0
        return max(self._floor, min(self.history)) / (self._design.penalty + self._apart * seen)

    @property
    def product_count(self) -> int:
        return 7 + 2 * len(self._steps)

    def products(self, gradient: Vector) -> Vector:
        """This party's part of the dot products that `advance` needs."""
        g, s, y = gradient, self.point - self._origin, gradient - self._gradient
        standard = self._design.from_standard @ g
        latest = [g @ g, standard @ standard, s @ g, y @ g, s @ s, s @ y, y @ y]
        return np.concatenate([latest, self._steps @ g, self._changes @ g])

    def advance(self, gradient: Vector, totals: Vector, noise: float = 0.0) -> None:
        """`totals` sums all parties' `products`; `noise` is the rounding step of a residual."""
        gg, standard, sg, yg, ss, sy, yy = totals[:7].tolist()
        norm, standard_norm, stride = (math.sqrt(abs(square)) for square in (gg, standard, ss))
        slope = sg - sy  # along the step, at its start
        further = -sg / sy if sy > 0 > slope else 0.0  # steps to where the secant crosses zero

        if stride > _ADRIFT:
            self._flattest = min(self._flattest, sy / ss)
        self._noise = noise
        self.history.append(norm)
        self.stop = self._verdict(standard_norm)
        if norm <= min(self.history) or self.stop is Stop.PROVED:
            self._best = self.point, gradient
        if self.stop:
            self.point = self._best[0]
            return

        self._tries += 1
        if slope < 0 and sg / slope < _OVERSHOOT and self._tries < _TRIES:
            self._shorten(max(0.1, 1 + further))
            return
        step, change = self.point - self._origin, gradient - self._gradient
        with_steps, with_changes = np.split(totals[7:], 2)
        # Near the end the loss is quadratic, so the secant is an exact line search that costs no
        # pass. That saves most along flat directions.
        further = min(further, _FURTHEST) if norm < _QUADRATIC else 0.0
        if sy > 0 and yy > 0:
            self._remember(
                step, change, [*(with_steps - self._sg), sy], [*(with_changes - self._yg), yy]
            )
            with_steps = np.append(with_steps, sg) + further * self._sy[:, -1]
            with_changes = np.append(with_changes, yg) + further * self._yy[:, -1]
        self._origin, self._gradient = self.point + further * step, gradient + further * change
        self._sg, self._yg = with_steps, with_changes
        self._tries, self._stride = 0, stride * (1 + further)
        self.point = self._origin + self._direction()

    def retreat(self) -> None:
        """The scores at `point` are too large to evaluate."""
        self._retreats -= 1
        self._shorten(0.25)
        if not self._retreats:
            self.stop, self.point = Stop.SCORES, self._best[0]

    @property
    def _rounding(self) -> float:
        """What rounding the residual or the columns does to one row's part of the gradient."""
        return max(self._noise, 0.25 / self._design.unit)

    @property
    def _floor(self) -> float:
        return self._rounding * math.sqrt(self.size / self._design.rows)

    def _verdict(self, standard_norm: float) -> Stop | None:
        if standard_norm <= _TOLERANCE * min(self._design.penalty, _INTERCEPT_CURVATURE):
            return Stop.PROVED
        at_floor = self.history[-1] <= self._floor
        # Along a flat direction the gradient also fails to fall for a while, but the steps grow.
        stalled = self._stride < _TOLERANCE / 4 and self._stalled(self._noise, _PATIENCE)
        if at_floor or stalled or self._stalled(self._rounding, 3 * _PATIENCE):
            if not self._design.penalty and self._floor > _ADRIFT * self._flattest:
                return Stop.FLAT
            return Stop.FLOOR if at_floor else Stop.STALLED
        if len(self.history) >= self._passes:
            return Stop.PASSES if self._passes == MAX_PASSES else Stop.BUDGET
        return None

    def _stalled(self, noise: float, passes: int) -> bool:
        """The gradient has been within the noise, and has not halved in this many passes."""
        least = min(self.history)
        return least <= noise and min(self.history[:-passes], default=math.inf) <= 2 * least

    def _shorten(self, share: float) -> None:
        self.point = self._origin + share * (self.point - self._origin)

    def _remember(self, step: Vector, change: Vector, sy: list[float], yy: list[float]) -> None:
        """`sy` and `yy` are the products of `change` with every step and change, itself last."""
        self._steps = np.vstack([self._steps, step])
        self._changes = np.vstack([self._changes, change])
        self._sy, self._yy = np.pad(self._sy, (0, 1)), np.pad(self._yy, (0, 1))
        self._sy[:, -1] = sy
        self._yy[:, -1] = self._yy[-1] = yy
        self._scaling = sy[-1] / yy[-1]

    def _direction(self) -> Vector:
        """The two-loop recursion, each loop being a triangular solve on the dot products."""
        alpha = solve_triangular(self._sy, self._sg)
        along_changes = self._scaling * (self._yg - self._yy @ alpha)
        beta = solve_triangular(self._sy, self._sy.diagonal() * alpha - along_changes, trans="T")
        direction: Vector = self._scaling * (alpha @ self._changes - self._gradient)
        return direction - beta @ self._steps
