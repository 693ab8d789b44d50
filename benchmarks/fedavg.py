"""The encrypted sum beside TenSEAL and Paillier, and whole regressions beside statsmodels.

python -m benchmarks.fedavg [sum] [regressions]
"""

import json
import resource
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np

import packfed
from benchmarks.page import against, ratio, rewrite, table
from benchmarks.peers import TENSEAL
from benchmarks.processes import HERE, PEERS, installed, output, say
from packfed.report.wording import duration, size

DOCS = HERE.parent / "docs"
VALUES, OWNERS = 25_000_000, 10
# Each contestant's settings, and the values that it is timed on.
OURS = {
    "RLWE": ({}, VALUES),
    "Paillier, batched": ({"scheme": "paillier"}, 1 << 14),
    "Paillier, unbatched": ({"scheme": "paillier", "packing": "paillier"}, 1 << 8),
}
TENSEAL_VALUES = 1 << 18


def update(values):
    """Layers of up to 2.4 million values, a tenth of them float16 or float64, and counters."""
    rng, arrays = np.random.default_rng(0), []
    lengths = np.diff((values * np.linspace(0, 1, 51) ** 5).astype(int))
    for layer, length in enumerate(lengths):
        dtype = {3: np.float16, 13: np.float64}.get(layer % 20, np.float32)
        arrays.append((2 * rng.random(length, np.float32) - 1).astype(dtype))
    return arrays + [np.array(1000 + layer) for layer in range(50 * values // VALUES)]


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def summing(name):
    """Ten owners' uploads are made and added one at a time. Every third has the opposite signs."""
    settings, values = OURS[name]
    arrays = update(values)
    plan = packfed.he.Sum(arrays, OWNERS, **settings)
    key, before, encrypting, lengths = plan.keygen(), peak(), [], []

    def negate():
        for array in arrays:
            np.negative(array, out=array)

    def upload(owner):
        flipped = owner % 3 == 2
        outer = time.perf_counter()
        if flipped:
            negate()
        start = time.perf_counter()
        data = plan.encrypt(key, arrays)
        seconds = time.perf_counter() - start
        if flipped:
            negate()
        encrypting.append((seconds, time.perf_counter() - outer))
        lengths.append(len(data))
        return data

    start = time.perf_counter()
    total = plan.add(map(upload, range(OWNERS)))
    added = time.perf_counter()
    means = plan.average(key, total)
    own, outer = np.sum(encrypting, axis=0)
    seconds = {"encrypt": own / OWNERS, "add": added - start - outer}
    found = {
        "seconds": seconds | {"decrypt": time.perf_counter() - added},
        "memory": peak() - before,
    }
    pairs = [(m, a) for m, a in zip(means, arrays, strict=True) if a.dtype == np.float32 and a.size]
    error = max(float(np.abs(mean - 0.4 * array.astype(float)).max()) for mean, array in pairs)
    return found | {"bytes": lengths[0], "error": error}


def sum_block():
    python, found = installed(PEERS / "tenseal", TENSEAL), {}
    for name, (_, values) in OURS.items():
        say(name)
        command = [sys.executable, "-m", "benchmarks.fedavg", "--worker", name]
        runs = [json.loads(output(command)) for _ in range(3 if values == VALUES else 1)]
        found[name] = min(runs, key=in_all) | {"values": values}
    say("TenSEAL")
    peer = json.loads(output([python, HERE / "tenseal_sum.py", str(TENSEAL_VALUES)]))
    found[f"TenSEAL 0.3.18 ({peer['setting']})"] = peer = peer | {"values": TENSEAL_VALUES}

    def row(name, each):
        scale = VALUES / each["values"]
        times = [*each["seconds"].values(), in_all(each)]
        upload = each["bytes"] * scale
        return [
            name,
            f"{each['values']:,}",
            *(_duration(seconds * scale) for seconds in times),
            f"{size(upload)} ({ratio(upload, 4 * VALUES)})",
            f"{each['error']:.0e}",
        ]

    header = ["", "values timed", "encrypt, each owner", "add ten", "decrypt", "in all"]
    header += ["upload (against float32)", "largest error"]
    ours, scale = found["RLWE"], VALUES / TENSEAL_VALUES
    waits = sum(peer["seconds"].values()) * scale, sum(ours["seconds"].values())
    return (
        f"{table(header, [row(*each) for each in found.items()])}\n\n"
        f"In all, RLWE is {against(in_all(peer) * scale, in_all(ours), least=30)} as fast as "
        f"TenSEAL; with the owners encrypting at once, {against(*waits, least=30)}. "
        f"The process, which plays every role, peaks at {size(ours['memory'])} beyond its arrays."
    )


def in_all(found):
    return sum(found["seconds"].values()) + (OWNERS - 1) * found["seconds"]["encrypt"]


def _duration(seconds):
    return duration(seconds) if seconds < 7200 else f"{seconds / 3600:,.0f} h"


def sites(model, owners, rows=20_000, columns=20):
    """Their sizes differ twentyfold, and each has its own means and its own risk."""
    import polars as pl

    rng, frames = np.random.default_rng(0), {}
    shares, truth = np.geomspace(1, 20, owners), rng.normal(0, 0.15, columns)
    for number, height in enumerate((rows * shares / shares.sum()).astype(int)):
        x = rng.normal(rng.normal(0, 1, columns), 1, (height, columns))
        offset = np.log(rng.uniform(0.5, 2, height))
        score = x @ truth + offset + rng.normal(-1, 0.5)
        label = {
            "linear": score + rng.normal(size=height),
            "logistic": 1 * (rng.logistic(size=height) < score),
            "poisson": rng.poisson(np.exp(score)),
        }[model]
        named = {f"x{i}": column for i, column in enumerate(x.T)}
        weight = rng.integers(1, 4, height)
        frames[f"site{number:03}"] = pl.DataFrame(named | {"y": label, "w": weight, "o": offset})
    return frames


def federate(model, frames, folder):
    """Each party is a thread of this process, with its own keys and connections over loopback."""
    from packfed.net import keygen

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        parties = {"hub": {"role": "aggregator", "address": f"127.0.0.1:{probe.getsockname()[1]}"}}
    parties |= {name: {"label": "y", "weight": "w", "offset": "o"} for name in frames}
    for name, party in parties.items():
        party["certificate"] = keygen(name, folder).certificate.path
    settings = {"model": model, "partition": "horizontal", "protocol": "fedavg", "l2": 0}
    job = {"job": settings | {"standard_errors": True}, "parties": parties}

    def play(name):
        own = {"party": name, "data": frames.get(name), "key": folder / f"{name}.key"}
        return packfed.train(job, **own, out=folder / "run", wait=600)[name]

    with ThreadPoolExecutor(len(parties)) as pool, redirect_stderr(StringIO()):
        return list(pool.map(play, parties))[-1]


def regression(model, owners):
    import polars as pl
    import statsmodels.api as sm

    say(f"{model}, {owners} owners")
    frames = sites(model, owners)
    with tempfile.TemporaryDirectory() as folder:
        result = federate(model, frames, Path(folder))
    pooled, names = pl.concat(frames.values()), list(result.model["coefficients"])
    x, (y, w, o) = pooled[names].to_numpy(), (pooled[name].to_numpy() for name in "ywo")
    family = {"linear": "Gaussian", "logistic": "Binomial", "poisson": "Poisson"}[model]
    glm = sm.GLM(y, sm.add_constant(x), getattr(sm.families, family)(), o, freq_weights=w)
    fit = glm.fit(tol=1e-12)
    found, errors = ([*result.model[key].values()] for key in ("coefficients", "standard_errors"))
    return [
        model,
        str(owners),
        str(result.run["passes"]),
        duration(result.run["seconds"]["train"]),
        size(result.run["bytes_sent"]["train"]),
        f"{np.abs((found - fit.params[1:]) * x.std(axis=0)).max():.0e}",
        f"{np.abs(errors / fit.bse[1:] - 1).max():.0e}",
    ]


def regressions_block():
    cases = [("linear", 10), ("logistic", 10), ("poisson", 10)]
    header = ["model", "owners", "passes", "training", "sent by an owner"]
    header += ["standardised coefficients, off by", "standard errors, off by a share of"]
    return table(header, [regression(*case) for case in cases])


BLOCKS = {"sum": ("sum.md", sum_block), "regressions": ("fedavg.md", regressions_block)}


def main(arguments):
    if arguments[:1] == ["--worker"]:
        print(json.dumps(summing(arguments[1])))
        return
    if set(arguments) - BLOCKS.keys():
        raise SystemExit(__doc__)
    for name in arguments or BLOCKS:
        page, measure = BLOCKS[name]
        rewrite(DOCS / page, {name: measure()})


if __name__ == "__main__":
    main(sys.argv[1:])
