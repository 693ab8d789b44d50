"""Times `MatVec` on random operands, for `packfed bench` and the benchmarks."""

import math
import platform
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from packfed.he.matvec import MatVec

Shape = tuple[int, int]
_Floats = NDArray[np.float64]

SHAPES = ((64, 512), (256, 512), (1024, 1024), (100, 4096))


@dataclass(frozen=True)
class Measurement:
    seconds: dict[str, float]  # encrypt, apply and decrypt
    prepare_seconds: float
    wire_bytes: int
    key_bytes: int
    error: float


class Trial:
    """Both parties of one product. Each step goes from bytes to bytes, as it would over a link."""

    def __init__(self, plan: MatVec, matrix: _Floats, vector: _Floats, **preparing: int) -> None:
        self._plan, self._matrix, self._vector = plan, matrix, vector
        self._secret, self._public = plan.keygen()
        start = time.perf_counter()
        self._prepared = plan.prepare(matrix, **preparing)
        self._prepare_seconds = time.perf_counter() - start
        self._request = self._reply = b""

    def encrypt(self) -> None:
        self._request = bytes(self._plan.encrypt(self._secret, self._vector))

    def apply(self) -> None:
        request = self._plan.load(self._request)
        self._reply = bytes(self._plan.apply(self._public, self._prepared, request))

    def decrypt(self) -> _Floats:
        return self._plan.decrypt(self._secret, self._plan.load(self._reply))

    def error(self) -> float:
        """The last reply's largest difference from NumPy's product, which must be in bounds."""
        error = float(np.abs(self.decrypt() - self._matrix @ self._vector).max())
        if not error <= self._plan.error_bound:
            raise ArithmeticError(f"{self._plan} is off by {error}, which is past its bound")
        return error

    def measure(self, seconds: float) -> Measurement:
        steps = {"encrypt": self.encrypt, "apply": self.apply, "decrypt": self.decrypt}
        return Measurement(
            least_times(steps, seconds),
            self._prepare_seconds,
            len(self._request) + len(self._reply),
            int(self._plan.explain()["public_key_bytes"]),
            self.error(),
        )


def operands(shape: Shape) -> tuple[_Floats, _Floats]:
    """A matrix and a vector, uniform within 1, and the same at each call."""
    rng = np.random.default_rng(0)
    return rng.uniform(-1, 1, shape), rng.uniform(-1, 1, shape[1])


def least_times(steps: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, float]:
    """Each step's least time, over rounds of them all: for `seconds`, and three at least."""
    least = dict.fromkeys(steps, math.inf)
    rounds, end = 0, time.perf_counter() + seconds
    while rounds < 3 or time.perf_counter() < end:
        rounds += 1
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            least[name] = min(least[name], time.perf_counter() - start)
    return least


def processor() -> str:
    """Its name, with the family and model where Linux has them: virtual machines hide the rest."""
    with suppress(OSError, KeyError):
        text = Path("/proc/cpuinfo").read_text(encoding="utf-8", errors="replace")
        facts = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", text, re.MULTILINE))
        return "{model name} (family {cpu family}, model {model})".format_map(facts)
    return platform.processor() or platform.machine()
