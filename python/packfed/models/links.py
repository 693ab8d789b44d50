"""Each regression as functions of the linear score. A new one is one entry of `LINKS`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit, logsumexp, xlogy

from packfed.models.arrays import Matrix, Vector, power_of_two_above, root_mean_square
from packfed.models.basis import Basis, polynomial, sigmoidal

SIGMOID_ERROR = 1e-4


@dataclass(frozen=True)
class Quantity:
    """A function of a row's score and label.

    `at(nodes, scores, labels)` is its value at each node + score, nodes by rows. `bound(reach)`
    bounds its size where no score exceeds `reach`. `basis(low, high)` interpolates it.
    """

    at: Callable[[Vector, Vector, Vector], Matrix]
    bound: Callable[[float], float]
    basis: Callable[[float, float], Basis]

    def of(self, scores: Vector, labels: Vector) -> Vector:
        values: Vector = self.at(np.zeros(1), scores, labels)[0]
        return values


@dataclass(frozen=True)
class Factored:
    """A function of a score u + v and a label y that is exactly a short sum of products:

    sum_k of_partner(u)[k] * of_holder(v, y)[k] + rest(v, y)
    """

    of_partner: Callable[[Vector], Matrix]
    of_holder: Callable[[Vector, Vector], Matrix]
    rest: Callable[[Vector, Vector], Vector] = lambda scores, _: np.zeros_like(scores)

    def of(self, scores: Vector, labels: Vector) -> Vector:
        products = self.of_partner(np.zeros(1)) * self.of_holder(scores, labels)
        values: Vector = products.sum(axis=0) + self.rest(scores, labels)
        return values


@dataclass(frozen=True)
class Link:
    loss: Quantity | Factored
    residual: Quantity | Factored  # the loss's derivative
    curvature: Quantity | Factored  # its second derivative
    squared_residual: Quantity | Factored
    largest_curvature: float  # for counts, of the mean over the rows
    binary: bool  # labels are 0 or 1, and the residual is flat for large scores
    counts: bool = False  # the mean is exp(score), and every quantity is `Factored`


def exponential(scores: Vector) -> Vector:
    """Capped far past any mean that is used, so that its square is finite too."""
    return np.exp(np.minimum(scores, 100.0))


def _rate(scores: Vector, *_: Vector) -> Matrix:
    return exponential(scores)[None]


def _sigmoid(nodes: Vector, scores: Vector) -> Matrix:
    # One exponential a row. Nodes stay within 256, so clipping changes nothing and none overflows.
    odds_against: Matrix = np.multiply.outer(np.exp(-nodes), np.exp(-scores.clip(-400, 400)))
    odds_against += 1
    np.reciprocal(odds_against, out=odds_against)
    return odds_against


def _softplus(scores: Matrix) -> Matrix:
    """Several times faster than `logaddexp`, which NumPy does not vectorise."""
    tail = np.exp(-np.abs(scores))
    values: Matrix = np.where(tail > 1e-8, np.log(1 + tail), tail) + np.maximum(scores, 0)
    return values


def _logistic(at: Callable[[Vector, Vector, Vector], Matrix], bound: float | None) -> Quantity:
    return Quantity(
        at,
        lambda reach: bound or reach + 1,
        lambda low, high: sigmoidal(low, high, SIGMOID_ERROR),
    )


def _power(degree: int, factor: float = 1.0) -> Quantity:
    """Of the score alone: `Outcome.scaled` has taken the label off the offset."""
    return Quantity(
        lambda nodes, scores, _: factor * (nodes[:, None] + scores) ** degree,
        lambda reach: factor * reach**degree,
        lambda low, high: polynomial(low, high, degree),
    )


LINKS = {
    "linear": Link(
        loss=_power(2, 0.5),
        residual=_power(1),
        curvature=_power(0),
        squared_residual=_power(2),
        largest_curvature=1.0,
        binary=False,
    ),
    "logistic": Link(
        loss=_logistic(lambda n, v, y: _softplus((n[:, None] + v) * (1 - 2 * y)), None),
        residual=_logistic(lambda n, v, y: _sigmoid(n, v) - y, 1.0),
        curvature=_logistic(lambda n, v, _: _sigmoid(n, v) * _sigmoid(-n, -v), 0.25),
        squared_residual=_logistic(lambda n, v, y: (_sigmoid(n, v) - y) ** 2, 1.0),
        largest_curvature=0.25,
        binary=True,
    ),
    "poisson": Link(
        loss=Factored(  # half the deviance
            lambda u: np.array([exponential(u), u]),
            lambda v, y: np.array([exponential(v), -y]),
            lambda v, y: xlogy(y, y) - y * (v + 1),
        ),
        residual=Factored(_rate, _rate, lambda _, y: -y),
        curvature=Factored(_rate, _rate),
        squared_residual=Factored(
            lambda u: exponential(u) ** np.array([[2], [1], [0]]),
            lambda v, y: np.array([exponential(v) ** 2, -2 * y * exponential(v), y**2]),
        ),
        largest_curvature=1.0,
        binary=False,
        counts=True,
    ),
}


@dataclass(frozen=True)
class Outcome:
    """The label holder's values for each training row. Logistic labels are 0 or 1."""

    labels: Vector
    weights: Vector | None = None
    offsets: Vector | None = None

    def scaled(self, link: Link) -> "ScaledOutcome":
        labels = np.asarray(self.labels, np.float64)
        weights = np.ones_like(labels) if self.weights is None else np.asarray(self.weights, float)
        offsets = np.zeros_like(labels) if self.offsets is None else np.asarray(self.offsets, float)
        weight_unit = power_of_two_above(root_mean_square(weights))
        weights = weights / weight_unit
        if link.binary:
            rate = np.clip(np.average(labels, weights=weights), 1e-9, 1 - 1e-9)
            start = float(logit(rate) - np.average(offsets, weights=weights))
            return ScaledOutcome(labels, weights, offsets + start, start, weight_unit, 1.0, 1.0)
        if link.counts:
            # Dividing labels and means by a unit, and multiplying weights by it, keeps the loss.
            mean = max(float(np.mean(weights * labels)), 1e-20)
            unit, counted = power_of_two_above(mean), weights > 0
            start = math.log(mean * len(labels)) - logsumexp(offsets[counted], b=weights[counted])
            offsets = np.where(counted, offsets + start - math.log(unit), 0)
            labels = np.where(counted, labels / unit, 0)
            return ScaledOutcome(labels, weights, offsets, start, weight_unit * unit, 1.0, unit)
        start = float(np.average(labels - offsets, weights=weights))
        errors = np.where(weights > 0, offsets + start - labels, 0)
        deviation = root_mean_square(errors * np.sqrt(weights)) / math.sqrt(weights.mean())
        unit = power_of_two_above(deviation or 1.0)
        return ScaledOutcome(0 * labels, weights, errors / unit, start, weight_unit, unit, unit**2)


@dataclass(frozen=True)
class ScaledOutcome:
    """An outcome in the units that the fit works in, with the best constant model in its offsets.

    The weights' root mean square is at most 1. So is a linear model's first residual's. For
    counts, so is the mean of weight times label.
    """

    labels: Vector
    weights: Vector
    offsets: Vector
    start: float  # the constant model
    weight_unit: float  # the units are powers of two, which may be published
    score_unit: float
    loss_unit: float
