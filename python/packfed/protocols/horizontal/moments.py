"""Totals, means and deviations over all owners' rows, for values of any size that a table holds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from packfed.models.arrays import Vector
from packfed.protocols.declarations.fedavg import MOMENTS
from packfed.protocols.horizontal.circle import WIDEST, Circle

# The square roots of 1e-100 to 1e101, over 2^32 rows, lie between 2^-170 and 2^201.
_ROOT_FRACTION_BITS = 170
# Once scaled, a value is at most 1, the largest at least 2^-64, and a sum of squares at most 2^34.
_SCALED_FRACTION_BITS = WIDEST - 36


def totals(circle: Circle, vectors: Sequence[Vector]) -> Vector:
    """The sum of each vector's values at all owners."""
    scales = _scales(circle, vectors)
    return (
        _scaled_sums(circle, [np.sum(v / s) for v, s in zip(vectors, scales, strict=True)]) * scales
    )


def moments(circle: Circle, vectors: Sequence[Vector], counts: ArrayLike) -> tuple[Vector, Vector]:
    """Each vector's mean, and the root of its sum of squares about that, over `counts` values."""
    scales = _scales(circle, vectors)
    pairs = list(zip(vectors, scales, strict=True))
    means = _scaled_sums(circle, [np.sum(v / s) for v, s in pairs]) * scales / np.asarray(counts)
    squares = [np.sum(((v - mean) / s) ** 2) for (v, s), mean in zip(pairs, means, strict=True)]
    return means, np.sqrt(_scaled_sums(circle, squares)) * scales


def _scales(circle: Circle, vectors: Sequence[Vector]) -> Vector:
    """Powers of two above each vector's largest size, which a sum cannot give itself."""
    roots = circle.sum(
        MOMENTS, [np.sqrt(abs(v)).sum() for v in vectors], WIDEST, _ROOT_FRACTION_BITS
    )
    _, exponents = np.frexp(np.maximum(roots, 2.0**-_ROOT_FRACTION_BITS))
    return np.asarray(np.ldexp(1.0, 2 * exponents))


def _scaled_sums(circle: Circle, sums: Sequence[np.floating]) -> Vector:
    return circle.sum(MOMENTS, np.array(sums), WIDEST, _SCALED_FRACTION_BITS)
