"""Rewrites the figures of docs/large-tables.md: `python -m benchmarks.scale [BLOCK ...]`."""

import argparse
import os
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.page import against, named, rewrite, table
from benchmarks.processes import output, say
from benchmarks.scale_runs import PARTIES, Synthetic, slow_link, train
from packfed.he.measure import processor
from packfed.report.wording import size

PAGE = Path(__file__).resolve().parents[1] / "docs" / "large-tables.md"
CAP = "700MB"
CLUSTER_CAP, WORKER_CAP, WORKERS = "3GB", "3GB", 2
_COSTS = ["passes, full + small", "training, s", "traffic a row", "peak memory", "difference"]


@contextmanager
def written(synthetic):
    say(f"writing {named((synthetic.rows, synthetic.columns))}")
    with tempfile.TemporaryDirectory(prefix="packfed-scale-") as folder:
        synthetic.write(Path(folder))
        yield Path(folder)


def costs(synthetic, run):
    record = run.records[0]
    passes = f"{record['passes']} + {record['small_passes']}"
    return [
        passes + " (not converged)" * (not record["converged"]),
        f"{run.seconds():.1f}",
        f"{run.traffic / synthetic.rows / 1e3:.2f} KB",
        size(max(run.memory)),
        f"{synthetic.distance(run):.0e}",
    ]


def cleartext(synthetic):
    """In a fresh process with one thread."""
    code = f"from benchmarks.scale import *; print(*scikit_learn({synthetic!r}))"
    seconds, iterations = output([sys.executable, "-c", code]).split()
    return float(seconds), int(iterations)


def scikit_learn(synthetic):
    """Its time on the pooled and standardised table, and its iterations."""
    _, tables, labels = zip(*synthetic.parts(), strict=True)
    columns = StandardScaler(copy=False).fit_transform(np.vstack([each.T for each in tables]))
    columns, labels = np.ascontiguousarray(columns), np.concatenate(labels)
    start = time.perf_counter()
    fit = LogisticRegression(tol=1e-6, max_iter=10_000).fit(columns, labels)
    return time.perf_counter() - start, int(fit.n_iter_[0])


def headline(rows):
    synthetic = Synthetic(rows)
    with written(synthetic) as folder:
        run, capped = train(folder), train(folder, lambda _: ["--memory", CAP])
    (theirs, iterations), gap = cleartext(synthetic), synthetic.distance(run)
    ours, each_row, peak = run.seconds(), run.traffic / rows, max(run.memory)
    same = capped.intercept == run.intercept and (capped.coefficients == run.coefficients).all()
    passes = f"{run.records[0]['passes']} over all rows, {run.records[0]['small_passes']} small"

    def judged(text, met):
        return text + " (missed)" * (not met)

    lines = [
        ["training", f"{ours:.1f} s; passes: {passes}", ""],
        ["scikit-learn", f"{theirs:.1f} s, {iterations} iterations", ""],
        ["ratio", against(ours, theirs, most=3), "at most 3"],
        ["difference from the pooled fit", judged(f"{gap:.0e}", gap <= 1e-3), "at most 1e-3"],
        ["traffic a row", judged(f"{each_row / 1e3:.2f} KB", each_row <= 2500), "at most 2.5 KB"],
        ["peak memory, the larger party", judged(size(peak), peak <= 3e9), "at most 3 GB"],
        ["the whole command", _stages(run), ""],
        [
            f"with `--memory {CAP}`",
            f"{size(max(capped.memory))} at the peak, {capped.seconds():.1f} s of training, "
            + ("the same model to the last bit" if same else "another model (missed)"),
            "",
        ],
    ]
    return table([named((rows, 100)), "measured", "target"], lines)


def _stages(run):
    read, match, alone = (f"{run.seconds(step):.1f}" for step in ("read", "match", "alone"))
    return f"{run.wall:.0f} s, of which reading {read}, matching {match} and `alone` {alone}"


def growth(rows):
    return _over_the_first((rows // 10, 100), (rows, 100), (rows // 10, 1000))


def wide(rows):
    return _over_the_first((rows // 2, 100), (rows // 2, 1000))


def _over_the_first(*shapes):
    lines, runs = [], []
    for shape in shapes:
        with written(synthetic := Synthetic(*shape)) as folder:
            runs.append(run := train(folder))
        pairs = (run.seconds(), runs[0].seconds()), (max(run.memory), max(runs[0].memory))
        more = [against(*pair, most=10) for pair in pairs]
        lines.append([named(shape), *costs(synthetic, run), ", ".join(more)])
    return table(["table", *_COSTS, "time and memory, over the first"], lines)


def heavy(rows):
    with written(synthetic := Synthetic(rows, heavy=True)) as folder:
        run = train(folder)
    line = [named((rows, 100)), *costs(synthetic, run), f"{cleartext(synthetic)[0]:.1f}"]
    return table(["heavy tails", *_COSTS, "scikit-learn, s"], [line])


def slow(rows):
    with written(Synthetic(rows)) as folder:
        run = train(folder, link=partial(slow_link, bits_a_second=100e6, round_trip=0.04))
    sent = [size(record["bytes_sent"]["train"]) for record in run.records]
    line = [f"{run.seconds():.0f}", str(run.round_trips), *sent, f"{run.seconds('match'):.0f}"]
    header = ["training, s", "round trips", "label holder sends", "partner sends", "matching, s"]
    return table(["100 Mbit/s, 40 ms", *header], [[named((rows, 100)), *line]])


def cluster(rows):
    """One of the partner's workers is killed as the second pass over all rows ends."""
    from distributed import Client, SubprocessCluster

    synthetic, killed = Synthetic(10 * rows), []
    with ExitStack() as stack:
        folder, clients = stack.enter_context(written(synthetic)), {}
        for party in PARTIES:
            own = SubprocessCluster(
                host="127.0.0.1",
                n_workers=WORKERS,
                threads_per_worker=1,
                dashboard_address="127.0.0.1:0",
                worker_kwargs={"memory_limit": WORKER_CAP, "local_directory": str(folder)},
            )
            clients[party] = stack.enter_context(Client(stack.enter_context(own)))

        def kill(folder):
            log = folder / "run" / PARTIES[1] / "audit.jsonl"
            if not killed and log.exists() and log.read_text().count('"gradient"') >= 2:
                killed.append(min(clients[PARTIES[1]].run(os.getpid).values()))
                os.kill(killed[0], signal.SIGKILL)

        def options(party):
            return ["--memory", CLUSTER_CAP, "--scheduler", clients[party].scheduler.address]

        run = train(folder, options, watch=kill)
    line = [named((10 * rows, 100)), *costs(synthetic, run), str(len(killed)), _stages(run)]
    return table(["on Dask", *_COSTS, "workers killed", "the whole command"], [line])


BLOCKS = {each.__name__: each for each in (headline, growth, wide, heavy, slow, cluster)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help=f"of {', '.join(BLOCKS)}")
    parser.add_argument("--rows", type=int, default=1_000_000, help="`cluster` takes ten times it")
    parser.add_argument("--note", default="", help="a sentence on the conditions, for the page")
    options = parser.parse_args()
    if unknown := set(options.blocks) - BLOCKS.keys():
        parser.error(f"there is no block {min(unknown)}")
    for name in options.blocks or [name for name in BLOCKS if name != "cluster"]:
        cores = len(os.sched_getaffinity(0))
        where = f"Both parties shared {cores} cores of {processor()}. {options.note}".strip()
        text = f"{BLOCKS[name](options.rows)}\n\n{where}"
        print(text)
        rewrite(PAGE, {name: text})


if __name__ == "__main__":
    main()
