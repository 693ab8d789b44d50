"""The search on a large table: many passes over a small sample, and few over all rows.

1. A sketch shows whether the parties' columns nearly repeat one another.
2. The sample's own fit is the starting point.
3. Each pass over all rows gives a gradient. The step is L-BFGS's, with `Preconditioner` as the
   first guess of the inverse Hessian, so it shrinks about tenfold a pass.

A step's length says how far the optimum is only if no direction is much flatter than the guess. The
first stage rules out those that the guess cannot see, and the shrinking of the steps is checked.
On any doubt the schedule hands over to the plain search, from its best point.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

import numpy as np
from scipy.linalg import solve_triangular

from packfed.models.arrays import Matrix, Vector
from packfed.models.design import Design
from packfed.models.krylov import Krylov
from packfed.models.lbfgs import Search
from packfed.models.links import SIGMOID_ERROR, Link, ScaledOutcome
from packfed.models.preconditioner import Preconditioner
from packfed.models.samples import Small

SKETCH_PASSES, SAMPLE_PASSES, FULL_PASSES = 60, 120, 20  # at most
ROUGH_ERROR = 1e-2  # of the sigmoid, on the sample and in the first pass over all rows

_APART = 5e-3  # 1 less the parties' largest correlation, below which their columns overlap
_FIRST_FIT_PASSES = 40
_NUDGE = 2e-3  # a step whose change of gradient is linear, yet far above the rounding errors
_LAST_STEP = 2e-3  # the sum of both parties' `_length`
_LEFT = 3e-4  # likewise, of all the steps that would follow
_PER_SCORE = 1e-2  # the length that a step counts for if it moves one row's score by 1
_FLAT = 1e-4  # with no penalty, a lesser curvature may mean that there is no optimum
_LONG = 3e-3  # a step along which rounding errors cannot hide the curvature
_SHRINKS = 0.1  # no step is expected to be below this share of the last
_OVERSHOOT = -0.8  # as the plain search's


class Halt(Exception):
    """A kind of pass is used up, or its scores are out of range."""


class Passes(Protocol):
    """What the parties compute together. Each gets its own block of a vector."""

    def total(self, products: Vector) -> Vector: ...

    def total_step(self, largest: float) -> float: ...

    def on_sketch(self, parameters: Vector) -> Vector:
        """The sketch's moments times a vector of length 1."""

    def on_sample(self, point: Vector, centre: Vector | None = None) -> Vector | None:
        """The gradient. All points near one `centre` get the same approximation of the link."""

    def on_all(self, point: Vector, error: float, *, likely_last: bool) -> Vector | None: ...


@dataclass
class Reached:
    """Where the schedule ended."""

    point: Vector
    history: list[float] = field(default_factory=list)  # the gradient's norm in each full pass
    flattest: float = math.inf  # the least curvature along a long step
    converged: bool = False


def separation(passes: Passes, sketch: Small, size: int) -> float:
    """1 less the largest correlation between the two parties' scores; 0 if they overlap.

    That is the least eigenvalue of the sketch's moments. A solve for an arbitrary vector must find
    it, unless that vector's part along it is below the tolerance: a chance of about 1 in 1,000.
    """
    design = sketch.design
    arbitrary = np.random.default_rng(int(design.intercept)).standard_normal(design.size)
    krylov = Krylov(passes.on_sketch, passes.total, design.size)
    try:
        found = krylov.solve(sketch.turn @ arbitrary @ sketch.turn, 1e-3 / math.sqrt(size), _APART)
    except Halt:
        return 0.0
    return 0.0 if found is None else krylov.least_curvature


def _fit_sample(passes: Passes, sample: Small, link: Link, size: int) -> Vector | None:
    """The sample's parameters, to a small share of their sampling error."""
    search = Search(sample.design, size, link, _FIRST_FIT_PASSES)
    while not search.stop:
        point, gradient = search.point, passes.on_sample(search.point)
        if gradient is None:
            search.retreat()
            continue
        search.advance(gradient, passes.total(search.products(gradient)))
        if search.history[-1] <= 0.05 * math.sqrt(search.curvature * size / sample.design.rows):
            return point
    return search.point if search.stop.converged else None


def approach(
    passes: Passes,
    design: Design,
    link: Link,
    outcome: ScaledOutcome | None,
    sample: Small,
    size: int,
    apart: float,
    reached: Reached,
) -> None:
    """Stages 2 and 3, which keep `reached` up to date. `apart` is the parties' `separation`."""
    with suppress(Halt):
        if (centre := _fit_sample(passes, sample, link, size)) is None:
            return
        if (base := passes.on_sample(centre, centre)) is None:
            return

        def times(direction: Vector) -> Vector:
            if (moved := passes.on_sample(centre + _NUDGE * direction, centre)) is None:
                raise Halt
            return (moved - base) / _NUDGE

        inverse = Preconditioner(design, link, outcome, sample, centre, times, passes.total)
        # A flat direction's error shows in the gradient only `apart` times as much as another's.
        tolerance = min(0.05, apart / 2)
        _refine(passes, design, link, inverse, tolerance, sample.inverse_root @ centre, reached)


def _refine(
    passes: Passes,
    design: Design,
    link: Link,
    inverse: Preconditioner,
    tolerance: float,
    point: Vector,
    reached: Reached,
) -> None:
    steps, changes = np.empty((0, design.size)), np.empty((0, design.size))
    origin, before, error = 0 * point, None, ROUGH_ERROR
    lengths: list[float] = []
    while True:
        expected = lengths[-1] * _shrinking(lengths[-2:]) if lengths else math.inf
        gradient = passes.on_all(point, error, likely_last=expected <= _LAST_STEP)
        if gradient is None:  # an outlier that the sample lacks may have too large a score
            point = (origin + point) / 2
            continue
        step, change = point - origin, gradient - (gradient if before is None else before)
        products = np.array([gradient @ gradient, step @ gradient, step @ change, step @ step])
        square, slope, rise, stride = passes.total(products).tolist()
        reached.history.append(math.sqrt(abs(square)))
        if reached.history[-1] <= min(reached.history):
            reached.point = point
        if before is not None and stride > _LONG**2:
            reached.flattest = min(reached.flattest, rise / stride)
        if not design.penalty and reached.flattest < _FLAT:
            return
        if slope - rise < 0 and slope / (slope - rise) < _OVERSHOOT:
            point = origin + max(0.1, 1 - slope / rise) * step
            continue
        if rise > 0:
            steps, changes = np.vstack([steps, step]), np.vstack([changes, change])

        step = _step(passes, inverse, tolerance, point, gradient, steps, changes)
        lengths.append(passes.total_step(_length(design, link, point, step)))
        origin, before, point = point, gradient, point + step
        rate = _shrinking(lengths[-3:])
        close = lengths[-1] <= _LAST_STEP and lengths[-1] * rate <= _LEFT * (1 - rate)
        if error == SIGMOID_ERROR and (close or lengths[-1] <= _LEFT / 100):
            reached.point, reached.converged = point, True
            return
        error = SIGMOID_ERROR * (10 if lengths[-1] * _SHRINKS > 2 * _LAST_STEP else 1)


def _length(design: Design, link: Link, point: Vector, step: Vector) -> float:
    """The largest change of a standardised coefficient, rounded up to four significant bits.

    A rare level of one class has a far optimum, which Newton's steps approach by about 1 in its
    rows' scores each. That is a tiny change of its standardised coefficient, so scores count too.
    """
    length = float(np.abs(design.to_standard @ step).max())
    if link.binary or link.counts:
        moves = design.scores(point) - design.scores(point + step)
        length = max(length, _PER_SCORE * float(np.abs(moves).max()))
    fraction, exponent = np.frexp(length)
    return float(np.ldexp(np.ceil(16 * fraction) / 16, exponent))


def _shrinking(lengths: list[float]) -> float:
    """The largest ratio of a step to the one before it."""
    ratios = [later / earlier for earlier, later in pairwise(lengths) if earlier]
    return min(max([_SHRINKS, *ratios]), 1.0)


def _step(
    passes: Passes,
    inverse: Preconditioner,
    tolerance: float,
    point: Vector,
    gradient: Vector,
    steps: Matrix,
    changes: Matrix,
) -> Vector:
    """The two-loop recursion, each loop being a triangular solve on the dot products."""
    count = len(steps)
    products = steps @ np.vstack([changes, gradient]).T
    totals = passes.total(products.ravel()).reshape(count, count + 1)
    upper = np.triu(totals[:, :-1])
    if not (upper.diagonal() > 0).all():
        raise Halt
    alpha = solve_triangular(upper, totals[:, -1])
    guess = inverse.times(point, gradient - alpha @ changes, tolerance)
    if guess is None:
        raise Halt
    along = passes.total(changes @ guess)
    beta = solve_triangular(upper, upper.diagonal() * alpha - along, trans="T")
    step: Vector = -guess - beta @ steps
    return step
