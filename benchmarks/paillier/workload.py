"""The work that every library is timed on. It needs NumPy alone, so the peers can import it."""

import time

import numpy as np

KEY_BITS = 2048
BATCH = 1024
SHAPE = (64, 512)
UNIT = 2**15  # MatVec's precision

_rng = np.random.default_rng(0)
VALUES = _rng.integers(-(2**31), 2**31, BATCH)
MATRIX = _rng.integers(-UNIT, UNIT + 1, SHAPE)
VECTOR = _rng.integers(-UNIT, UNIT + 1, SHAPE[1])


def timed(work, repeats=3):
    """The least processor time of some calls, in seconds, and the last call's result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def check(found, expected):
    if not np.array_equal(found, expected):
        raise SystemExit("a library gave a wrong result")
