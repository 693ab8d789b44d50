"""The sections on the transform, a large product, the planner and threads."""

import json
import os
import platform
import subprocess
from functools import partial
from itertools import product

from benchmarks.page import TIMES, against, ms, named, ratio, table
from benchmarks.processes import HERE, KERNELS, fastest, kernels, ours, output, tool, total
from packfed._core import matvec
from packfed.report.wording import size

LARGE = (100, 2**19)
GRID = [s for s in product((1, 16, 256, 4096), (16, 512, 8192, 2**17)) if s[0] * s[1] <= 2**22]
THREADED = [
    ((4096, 4096), "prepared", {}),
    (LARGE, "prepared", {}),
    (LARGE, "fused", {"memory_limit": 0}),
]


def _transforms(features):
    """Microseconds by name. The two builds share a folder, so each is run before the next."""
    cargo = [tool("cargo", "rustup.rs"), "build", "--quiet", "--release", "--locked"]
    target = HERE / "ntt" / "target"
    build = [*cargo, "--target-dir", target, "--features", features]
    subprocess.run(build, cwd=HERE / "ntt", check=True)
    lines = map(json.loads, output([target / "release" / "packfed-ntt-benchmark"]).splitlines())
    return {line["name"]: (line["forward"], line["inverse"]) for line in lines}


def ntt(options):
    narrow, wide = _transforms(""), _transforms("peer-avx512")
    x86 = platform.machine() == "x86_64"
    targets = {"ifma": (wide, 1 / 1.2), "avx2": (narrow, 1.8)}
    rows = []
    for kernel in filter(narrow.__contains__, KERNELS):
        # With IFMA, the peer's AVX-512 build uses it, so our plain AVX-512 has no equal there.
        run, target = targets.get(kernel, (narrow, 0))
        pairs = zip(run["tfhe-ntt"], run[kernel], strict=True)
        rows.append(
            [
                f"packfed, {KERNELS[kernel]}",
                *(f"{time:.1f}" for time in run[kernel]),
                *(against(*pair, least=target) if target else "" for pair in pairs),
                f"{target:.2g}{TIMES}" if target else "",
            ]
        )
    builds = {"with": wide, "without": narrow} if x86 else {"without": narrow}
    for word, run in builds.items():
        times = (f"{time:.1f}" for time in run["tfhe-ntt"])
        rows.append([f"tfhe-ntt, {word} its AVX-512 code", *times, "", "", ""])
    header = ["µs", "forward", "inverse", "speed-up, forward", "inverse", "target"]
    return {"ntt": table(header, rows)}


def large(options):
    rows = []
    for kernel in kernels():
        found = ours("large", LARGE, options.rounds, kernel=kernel)
        rates = [found["prepared_bytes"] / found[name] / 1e9 for name in ("prepared", "read")]
        rows.append(
            [
                KERNELS[kernel],
                *(ms(found[name]) for name in ("numpy", "prepared", "fused")),
                against(found["prepared"], found["numpy"], most=8),
                ratio(found["fused"], found["numpy"]),
                *(f"{rate:.1f}" for rate in rates),
                f"{rates[0] / rates[1]:.0%}",
            ]
        )
    header = ["kernel", "NumPy, ms", "prepared", "fused", "prepared over NumPy", "fused over NumPy"]
    text = table([*header, "apply, GB/s", "plain read, GB/s", "share of bandwidth"], rows)
    facts = f"The prepared matrix takes {size(found['prepared_bytes'])}."
    return {"large": f"{text}\n\n{facts} NumPy's BLAS kernel was {found['blas']}."}


def planner(options):
    available, rows, seconds = kernels(), [], 0.02 * options.rounds
    for shape in GRID:
        runs = [ours("costs", shape, [p for p in matvec.packings() if p != "auto"], seconds)]
        others = runs[0]["others"]
        by_hand = min(others, key=others.get)
        close = [name for name in others if name == "safe" or others[name] < 3 * others[by_hand]]
        runs += [ours("costs", shape, close, seconds, kernel=kernel) for kernel in available[1:]]
        autos, best = [run["auto"] for run in runs], [min(run["others"].values()) for run in runs]
        ratios = (against(*pair, most=1.15) for pair in zip(autos, best, strict=True))
        cells = [runs[0]["choice"], ms(autos[0]), f"`{by_hand}`", ms(best[0])]
        rows.append([named(shape), *cells, *ratios])
    header = ["shape", "`auto` chose", "ms", "best by hand", "ms", *map(KERNELS.get, available)]
    return {"planner": table(header, rows)}


def threads(options):
    if len(os.sched_getaffinity(0)) < 2:
        return {"threads": "Not measured: this machine has one core."}
    rows = []
    for shape, form, preparing in THREADED:
        for kernel in kernels():
            run = partial(ours, "product", shape, "auto", 0.2, preparing, kernel=kernel)
            runs = {count: partial(run, threads=count) for count in (1, 2)}
            one, two = fastest(runs, max(1, options.rounds - 1)).values()
            times = total(one), total(two)
            cells = [*map(ms, times), against(*times, least=1.7), size(two["peak_bytes"])]
            rows.append([f"{named(shape)}, {form}", KERNELS[kernel], *cells])
    header = ["shape", "kernel", "one thread, ms", "two", "speed-up", "peak memory"]
    return {"threads": table(header, rows)}
