"""Our side of each measurement. The kernel and the threads are fixed for a process's life."""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from packfed import InputError
from packfed._core import threads
from packfed.he import MatVec
from packfed.he.measure import Trial, least_times, operands

SECONDS_A_BYTE = 8e-9  # 1 Gbit/s
MOST_BYTES = 2**28


def kernel():
    return threads.kernel()


def product(shape, packing, seconds, preparing=None):
    trial = Trial(MatVec(shape, packing), *operands(shape), **preparing or {})
    figures = asdict(trial.measure(seconds))
    # Not getrusage, whose peak is inherited from the parent process.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return figures | {"peak_bytes": 1024 * int(peak[1])}


def large(shape, seconds):
    plan, (matrix, vector) = MatVec(shape), operands(shape)
    size = plan.explain()["prepared_bytes"]
    trials = {
        "prepared": Trial(plan, matrix, vector, memory_limit=size),
        "fused": Trial(plan, matrix, vector, memory_limit=0),
    }
    for trial in trials.values():
        trial.encrypt()
    stream = np.ones(size // 8)
    steps = {name: trial.apply for name, trial in trials.items()} | {
        "numpy": lambda: matrix @ vector,
        "dot": lambda: stream @ stream,
        "max": stream.view(np.int64).max,
    }
    times = least_times(steps, seconds)
    for trial in trials.values():
        trial.error()
    blas = [pool.get("architecture") or pool["internal_api"] for pool in threadpool_info()]
    read = min(times.pop("dot"), times.pop("max"))
    return times | {"read": read, "prepared_bytes": size, "blas": ", ".join(blas)}


def costs(shape, packings, seconds):
    """Time plus bytes for `auto`, and for each of `packings` that might beat it."""
    arrays = operands(shape)

    def cost(plan):
        figures = Trial(plan, *arrays).measure(seconds)
        return sum(figures.seconds.values()) + SECONDS_A_BYTE * figures.wire_bytes

    auto, found = MatVec(shape), {}
    first = cost(auto)
    for packing in packings:
        try:
            plan = MatVec(shape, packing)
        except InputError:  # it has no secure parameters for this shape
            continue
        facts = plan.explain()
        sending = SECONDS_A_BYTE * (facts["request_bytes"] + facts["reply_bytes"])
        fits = facts["prepared_bytes"] + facts["public_key_bytes"] <= MOST_BYTES
        if packing == "safe" or (fits and sending < first):
            found[packing] = cost(plan)
    # Its first turn met cold caches.
    return {"choice": auto.explain()["packing"], "auto": min(first, cost(auto)), "others": found}


if __name__ == "__main__":
    task = {task.__name__: task for task in (kernel, product, large, costs)}[sys.argv[1]]
    print(json.dumps(task(*json.loads(sys.argv[2]))))
