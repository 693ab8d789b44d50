"""Solves H x = q for vectors that are split between parties, where H x costs a pass."""

import math
from collections.abc import Callable

import numpy as np

from packfed.models.arrays import Matrix, Vector

Total = Callable[[Vector], Vector]  # adds up every party's numbers


class Krylov:
    """Conjugate gradients with every direction kept, so that each solve reuses all earlier ones."""

    def __init__(self, times: Callable[[Vector], Vector], total: Total, size: int) -> None:
        self._times, self._total = times, total
        self._directions: Matrix = np.empty((0, size))  # orthonormal
        self._images: Matrix = np.empty((0, size))
        self._projected: Matrix = np.empty((0, 0))  # directions by images

    @property
    def least_curvature(self) -> float:
        """Over the directions so far. It falls to H's least eigenvalue."""
        return float(np.linalg.eigvalsh(self._projected + self._projected.T).min(initial=2)) / 2

    def add(self, direction: Vector) -> tuple[Vector, float]:
        """H times a unit vector that is orthogonal to those so far, and H's curvature along it."""
        image = self._times(direction)
        self._directions = np.vstack([self._directions, direction])
        self._images = np.vstack([self._images, image])
        products = np.concatenate([self._directions @ image, self._images @ direction])
        self._projected = np.pad(self._projected, (0, 1))
        self._projected[:, -1], self._projected[-1] = np.split(self._total(products), 2)
        return image, float(self._projected[-1, -1])

    def solve(self, target: Vector, tolerance: float, flattest: float = 0.0) -> Vector | None:
        """An x whose residual is within `tolerance` of `target`'s norm.

        None once H's curvature along some direction is found to be no more than `flattest`.
        """
        known = self._total(np.append(self._directions @ target, target @ target))
        along, size = known[:-1], float(known[-1])
        while self.least_curvature > flattest:
            weights = np.linalg.solve(self._projected, along)
            residual = target - weights @ self._images
            square, with_target = self._total(np.array([residual @ residual, residual @ target]))
            if square <= tolerance**2 * size or square <= 0:
                solution: Vector = weights @ self._directions
                return solution
            self.add(residual / math.sqrt(square))
            along = np.append(along, with_target / math.sqrt(square))
        return None
