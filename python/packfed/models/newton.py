"""Newton's method for a regression whose loss and derivatives are sums over several sites.

Columns are standardised, and weights add up to 1 over all sites, so every sum is a mean.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from packfed.models.arrays import Matrix, Vector
from packfed.models.lbfgs import MAX_PASSES, Stop
from packfed.models.links import Link, ScaledOutcome

_CELLS_AT_ONCE = 1 << 21
# A Poisson score is cut to this, 1e10 times the mean count. That bounds a sum, and a step that
# reaches it has raised the loss so far that it is taken back.
_STEEPEST = 23.0
_LONGEST_STEP = 1e6
_TOLERANCE = 1e-8  # of a standardised coefficient
_ROUNDING = 1e-12  # of the loss
_NEGLIGIBLE = 1e-11  # a fall in the loss
_ADRIFT = 1e-4  # a coefficient that moves this far for a negligible fall is not determined


@dataclass(frozen=True)
class Derivatives:
    """The intercept comes first."""

    loss: float
    gradient: Vector
    hessian: Matrix

    def packed(self) -> Vector:
        return np.concatenate([[self.loss], self.gradient, triangle(self.hessian)])

    @classmethod
    def unpacked(cls, values: Vector, size: int) -> Self:
        return cls(float(values[0]), values[1 : size + 1], symmetric(values[size + 1 :], size))


def triangle(matrix: Matrix) -> Vector:
    return matrix[np.triu_indices(len(matrix))]


def symmetric(values: Vector, size: int) -> Matrix:
    matrix = np.empty((size, size))
    matrix[np.triu_indices(size)] = matrix.T[np.triu_indices(size)] = values
    return matrix


@dataclass(frozen=True)
class Site:
    """One site's rows."""

    link: Link
    columns: Matrix  # rows by columns
    outcome: ScaledOutcome

    def derivatives(self, point: Vector) -> Derivatives:
        link, scores = self.link, self._scores(point)
        labels, weights = self.outcome.labels, self.outcome.weights
        residuals = weights * link.residual.of(scores, labels)
        return Derivatives(
            float(weights @ link.loss.of(scores, labels)),
            np.concatenate([[residuals.sum()], residuals @ self.columns]),
            self._products(np.sqrt(weights * link.curvature.of(scores, labels))),
        )

    def scatter(self, point: Vector) -> Matrix:
        """The sum of each row's gradient times its own transpose."""
        residuals = self.link.residual.of(self._scores(point), self.outcome.labels)
        return self._products(self.outcome.weights * residuals)

    def _scores(self, point: Vector) -> Vector:
        scores: Vector = self.columns @ point[1:] + point[0] + self.outcome.offsets
        return np.minimum(scores, _STEEPEST) if self.link.counts else scores

    def _products(self, factors: Vector) -> Matrix:
        return np.asarray(sum(block.T @ block for block in self._blocks(factors)))

    def _blocks(self, factors: Vector) -> Iterator[Matrix]:
        height = max(256, _CELLS_AT_ONCE // (self.columns.shape[1] + 1))
        for start in range(0, len(factors), height):
            own = factors[start : start + height, None]
            yield np.hstack([own, own * self.columns[start : start + height]])


class Search(BaseModel):
    """Evaluate the derivatives at `point` and call `advance`, until `stop` is set.

    `point` is then the result, and the last derivatives are its own. This is all of the state.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    point: list[float]
    step: list[float]  # that led to `point`; once stopped, the one that would come next
    used: list[bool]  # the others stay at 0
    objective: float | None = None  # where the step began
    slope: float = 0.0  # of the objective along the step, there
    history: list[float] = []  # the gradient's norm in each pass
    stop: Stop | None = None

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if not len(self.point) == len(self.step) == len(self.used):
            raise ValueError("its vectors differ in length")
        return self

    @classmethod
    def start(cls, size: int) -> Self:
        return cls(point=[0.0] * size, step=[0.0] * size, used=[True] * size)

    @property
    def adrift(self) -> NDArray[np.bool_]:
        """Whether the data leaves each parameter undetermined."""
        return np.asarray((np.abs(self.step) > _ADRIFT) & (self.stop is Stop.FLAT))

    def advance(self, found: Derivatives, penalty: float) -> Self:
        point, last, used = np.array(self.point), np.array(self.step), np.array(self.used)
        ridge = penalty * (np.arange(len(point)) > 0)
        objective = found.loss + float(ridge @ point**2) / 2
        gradient = np.where(used, found.gradient + ridge * point, 0)
        history = [*self.history, float(np.linalg.norm(gradient))]
        if self.objective is not None and len(history) <= MAX_PASSES:
            rise = objective - self.objective
            if rise > _ROUNDING * max(1.0, abs(self.objective)):
                # To the least of a parabola through both ends; or, at the last, all the way back.
                share = float(np.clip(self.slope / 2 / (self.slope - rise), 0.1, 0.5))
                share *= len(history) < MAX_PASSES
                return self._moved(point - last, share * last, history, slope=share * self.slope)

        step = -inverse(found.hessian + np.diag(ridge), used) @ gradient
        length = float(np.abs(step).max())
        step *= min(1.0, _LONGEST_STEP / (length or 1.0))
        slope, stop = float(gradient @ step), None
        if length < _TOLERANCE:
            stop = Stop.FLOOR
        elif -slope < _NEGLIGIBLE and 2 * length > np.abs(last).max() > 0:
            stop = Stop.FLAT if length > _ADRIFT else Stop.STALLED
        elif len(history) >= MAX_PASSES:
            stop = Stop.PASSES
        if stop:
            return self.model_copy(update={"step": step.tolist(), "history": history, "stop": stop})
        return self._moved(point, step, history, objective=objective, slope=slope)

    def _moved(self, origin: Vector, step: Vector, history: list[float], **rest: float) -> Self:
        moved = {"point": (origin + step).tolist(), "step": step.tolist(), "history": history}
        return self.model_copy(update=moved | rest)


def inverse(hessian: Matrix, used: NDArray[np.bool_]) -> Matrix:
    """Of the `used` rows and columns, with zeros elsewhere. Flat directions get a finite size."""
    block, result = np.ix_(used, used), np.zeros_like(hessian)
    curvatures, directions = np.linalg.eigh(hessian[block])
    # A large penalty must not drown the intercept's curvature, which is at most about 1.
    floor = max(1e-15 * min(curvatures.max(), len(hessian)), math.ldexp(1, -70))
    result[block] = directions / np.maximum(curvatures, floor) @ directions.T
    return result
