"""Array types, and the rounding of figures that are published."""

import math

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]


def power_of_two_above(value: float) -> float:
    """The least power of two that is at least `value`, which is positive."""
    fraction, exponent = math.frexp(value)
    return value if fraction == 0.5 else math.ldexp(1.0, exponent)


def root_mean_square(values: Vector) -> float:
    largest = float(np.abs(values).max())  # dividing first keeps the squares in range
    return largest and largest * math.sqrt(np.mean((values / largest) ** 2))
