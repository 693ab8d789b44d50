"""Low-rank forms of a function of a sum, by interpolation in one of its terms:

    g(u + v) = sum_k weight_k(u) * g(node_k + v)

The holder of u needs only the weights, and the holder of v only the nodes, so one encryption of
the weights serves every function g. Both follow from the interval of u by closed formulas. Two
machines therefore agree on them to rounding error, with nothing to send.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ellipk, ellipkm1

from packfed.models.arrays import Vector


@dataclass(frozen=True)
class Basis:
    """Barycentric interpolation on [low, high], in u or, if `exponential`, in exp(u)."""

    low: float
    high: float
    nodes: Vector  # ascending
    barycentric: Vector
    exponential: bool

    @property
    def rank(self) -> int:
        return len(self.nodes)

    def weights(self, scores: Vector, scale: int) -> NDArray[np.int64]:
        """Each node's weight for each score, clamped to the interval: integers that sum to `scale`.

        Rounding the running sums keeps the error in g below half its total variation over `scale`,
        whatever the rank.
        """
        points, nodes = scores.clip(self.low, self.high), self.nodes
        if self.exponential:
            points, nodes = np.exp(points), np.exp(nodes)
        terms = points - nodes[:, None]
        terms[terms == 0] = 1e-200  # a score on a node: that node takes all the weight
        np.divide(self.barycentric[:, None], terms, out=terms)
        for k in range(1, self.rank):  # several times faster than cumsum along this axis
            terms[k] += terms[k - 1]
        terms *= scale / terms[-1]
        running = np.rint(terms, out=terms).astype(np.int64)
        weights: NDArray[np.int64] = running.copy()
        weights[1:] -= running[:-1]
        return weights


def polynomial(low: float, high: float, degree: int) -> Basis:
    """Exact for polynomials of this degree."""
    nodes = np.linspace(low, high, degree + 1)
    signed = [(-1.0) ** k * math.comb(degree, k) for k in range(degree + 1)]
    return Basis(low, high, nodes, np.array(signed), exponential=False)


@lru_cache(maxsize=64)
def sigmoidal(low: float, high: float, error: float) -> Basis:
    """Gives sigmoid(u + v) within `error` for u in [low, high] and every v.

    sigmoid(u + v) is the Cauchy kernel a / (a + b) in a = exp(u) and b = exp(-v). Interpolating
    it in a, with zeros and poles that make a rational function R, errs in proportion to
    R(a) / R(-b). Zolotarev found the R that minimises this ratio: its zeros are at dn^2, and its
    poles at -cs^2, of evenly spaced arguments (Jacobi's elliptic functions). The error falls by
    exp(-pi^2 / (high - low + log 16)) with each node, as fast as a truncated SVD's.
    """
    width = high - low
    rank = math.ceil((width + math.log(16)) * math.log(2 / error) / math.pi**2 + 0.5)
    quarter, imaginary = ellipkm1(math.exp(-width)), ellipk(math.exp(-width))
    step = math.pi / (2 * imaginary)
    arguments = np.linspace(quarter, 0, 2 * rank + 1)[1:-1]
    # dn and cs as sums of sech and csch, which hold for a modulus too near 1 for a float.
    images = (step * (arguments - 2 * quarter * np.arange(-12, 13)[:, None])).clip(-700, 700)
    nodes = high + 2 * np.log(step * (1 / np.cosh(images[:, 0::2])).sum(axis=0))
    poles = high + 2 * np.log(step * (1 / np.sinh(images[:, 1::2])).sum(axis=0))

    a, b = np.exp(nodes)[:, None], np.exp(poles)
    others = np.broadcast_to(a.T, (rank, rank))[~np.eye(rank, dtype=bool)].reshape(rank, -1)
    return Basis(low, high, nodes, ((a + b) / (a - others)).prod(axis=1), exponential=True)
