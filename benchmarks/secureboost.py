"""Boosted trees beside XGBoost's on the pooled table: their quality, and their cost.

Run as `python -m benchmarks.secureboost --data FOLDER`. The parties are two processes.
"""

import argparse
import json
import multiprocessing
import os
import re
import socket
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import xgboost
from scipy.special import expit
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import packfed
from benchmarks.jobs import FILES, pair
from benchmarks.page import against, ms, named, rewrite, table
from benchmarks.processes import HERE, say
from packfed.he.measure import processor
from packfed.net import keygen
from packfed.report.wording import number, size
from packfed.tables import holdout

PAGE = HERE.parent / "docs" / "secureboost.md"
PARTIES = ("holder", "partner")
CORES = len(os.sched_getaffinity(0))
QUALITY = {"trees": 40, "depth": 4, "bins": 32, "learning_rate": 0.2, "holdout": 0.25}
# Each table's file, label, positive value, and the id column that it has.
RAW = {
    "credit": ("UCI_Credit_Card.csv", "default.payment.next.month", 1, "ID"),
    "churn": ("Telco-Customer-Churn.csv", "Churn", "Yes", "customerID"),
    "bank": ("bank.csv", "y", "yes", "id"),
    "housing": ("california_housing.csv", "median_house_value", None, "id"),
}


def _party(command, job, party, folder):
    """In a process of its own: the party's record of the run, with its peak memory."""
    site = {"party": party, "key": folder / f"{party}.key", "data": folder / f"{party}.parquet"}
    if command == "train":
        run = packfed.train(job, out=folder, force=True, **site)[party].run
    else:
        packfed.predict(job, model=folder, out=folder / party.title(), **site)
        run = json.loads((folder / f"{party.title()}.run.json").read_text())
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return run | {"peak": 1024 * int(peak[1])}


@contextmanager
def _sites(labels, holder, partner):
    """Saves the two tables, and gives a function that runs a command at both parties."""
    with tempfile.TemporaryDirectory() as name, socket.socket() as port:
        folder = Path(name)
        port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port.bind(("127.0.0.1", 0))
        parties = {p: {"id": "id", "certificate": str(folder / f"{p}.crt")} for p in PARTIES}
        parties["holder"] |= {"label": "label", "address": f"127.0.0.1:{port.getsockname()[1]}"}
        for party, frame in zip(PARTIES, [holder.with_columns(label=labels), partner], strict=True):
            keygen(party, folder)
            frame.with_row_index("id").write_parquet(folder / f"{party}.parquet", compression="lz4")

        def run(command, settings):
            job = {"job": {"model": "boost", **settings}, "parties": parties}
            with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
                runs = [pool.submit(_party, command, job, party, folder) for party in PARTIES]
                return [run.result() for run in runs]

        yield run


def _xgboost(matrix, settings, binary, threads):
    keys = {"max_depth": settings["depth"], "max_bin": settings["bins"], "nthread": threads}
    keys |= {"eta": settings["learning_rate"], "tree_method": "hist"}
    keys["objective"] = "binary:logistic" if binary else "reg:squarederror"
    return xgboost.train(keys, matrix, settings["trees"])


def quality(folder):
    lines = []
    for name, (file, label, positive, ids) in RAW.items():
        say(f"  {name}")
        reading = {"separator": ";" if name == "bank" else ",", "null_values": [" ", ""]}
        frame = pl.read_csv(folder / "raw" / file, infer_schema_length=None, **reading)
        labels, binary = frame[label].to_numpy(), positive is not None
        labels = 1.0 * (labels == positive if binary else labels)
        frame = frame.drop(label, ids, strict=False)
        with _sites(labels, frame[:, 0::2], frame[:, 1::2]) as run:
            metrics = run("train", QUALITY)[0]["metrics"]

        held = holdout(pl.int_range(frame.height, eager=True).cast(pl.String), QUALITY["holdout"])
        pooled = frame.to_dummies(pl.selectors.string()).cast(float).to_numpy()
        model = _xgboost(xgboost.DMatrix(pooled[~held], labels[~held]), QUALITY, binary, 1)
        key, measure = ("auc", roc_auc_score) if binary else ("rmse", root_mean_squared_error)
        ours, theirs = metrics[key], measure(labels[held], model.inplace_predict(pooled[held]))
        assert np.isclose(metrics["mean_label"], labels[held].mean()), "the holdouts differ"
        gap, limit = (ours - theirs, 0.01) if binary else (ours / theirs - 1, 0.03)
        shown = (f"{gap:+.4f}" if binary else f"{gap:+.1%}") + " (missed)" * (abs(gap) > limit)
        figures = map(number, (metrics["alone"][key], ours, theirs))
        lines.append([name, f"{frame.height:,}", key.upper(), *figures, shown])
    header = ["table", "rows", "held-out", "label holder alone", "joint", "XGBoost", "difference"]
    return table(header, lines)


def _cost(runs):
    """The time and the traffic of a tree, with its share of the keys; and each party's memory."""
    trees = runs[0]["passes"]
    traffic = sum(run["bytes_sent"]["train"] for run in runs) / trees
    return runs[0]["seconds"]["train"] / trees, size(traffic), _peaks(runs)


def _peaks(runs):
    return " and ".join(size(run["peak"]) for run in runs)


def _noted(text):
    return f"{text}\n\nThe two parties shared {CORES} cores. Processor: {processor()}."


def credit(folder):
    case, lines = pair("logistic", folder, FILES["credit"]), []
    with _sites(case.labels, pl.DataFrame(case.holder), pl.DataFrame(case.partner)) as run:
        for name, packing, depth, trees in [
            ("RLWE", "auto", 3, 10),
            ("RLWE", "auto", 5, 10),
            ("Paillier, batched", "genibatch", 3, 2),
            ("Paillier, unbatched", "paillier", 3, 1),
        ]:
            settings = {"packing": packing, "depth": depth, "trees": trees}
            seconds, *rest = _cost(run("train", settings))
            lines.append([name, str(depth), str(trees), ms(seconds), *rest])
    return _noted(
        table(["scheme", "depth", "trees", "a tree, ms", "traffic", "peak memory"], lines)
    )


def _synthetic(rows, trees):
    """100 correlated normal columns, dealt alternately, and a logistic label."""
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((100, rows), np.float32)
    loadings = 0.4 * rng.standard_normal((100, 5), np.float32)
    columns += loadings @ rng.standard_normal((5, rows), np.float32)
    scores = rng.normal(0, 0.15, 100).astype(np.float32) @ columns - 1
    labels = 1.0 * (rng.random(rows) < expit(scores))
    settings = {"trees": trees, "depth": 5, "bins": 32, "learning_rate": 0.3}

    matrix, times = xgboost.QuantileDMatrix(columns.T, labels, max_bin=32, nthread=CORES), []
    for threads in [1, CORES] * 3:
        model = _xgboost(matrix, settings | {"trees": 0}, True, threads)
        model.update(matrix, 0)  # The first tree also sets up, so it is not timed.
        start = time.perf_counter()
        for tree in range(trees):
            model.update(matrix, 1 + tree)
        times.append((time.perf_counter() - start) / trees)
    del matrix
    halves = (pl.DataFrame(columns[first::2], orient="col") for first in range(2))
    with _sites(labels, *halves) as run:
        seconds, *rest = _cost(run("train", settings))
        scoring = run("predict", settings) if rows > 100_000 else None
    line = [named((rows, 100)), str(trees), ms(seconds), ms(min(times))]
    line += [against(seconds, min(times), most=200), *rest]
    header = ["table", "trees", "a tree, ms", "XGBoost's", "ratio", "traffic", "peak memory"]
    return table(header, [line]), scoring


def speed(_):
    return _noted(_synthetic(100_000, 5)[0])


def million(_):
    text, runs = _synthetic(1_000_000, 3)
    seconds, sent = runs[0]["seconds"], sum(run["bytes_sent"]["score"] for run in runs)
    return _noted(
        f"{text}\n\nScoring the million rows with those trees took {seconds['score']:.1f} s and "
        f"{size(sent)}, after {seconds['read']:.1f} s of reading and {seconds['match']:.1f} s of "
        f"matching. Peak memory was {_peaks(runs)}."
    )


def main():
    sections = {section.__name__: section for section in (quality, credit, speed, million)}
    parser = argparse.ArgumentParser("python -m benchmarks.secureboost", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public tables")
    parser.add_argument("--only", choices=sections)
    options = parser.parse_args()
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "no_proxy": "*"}  # for the parties
    for name in [options.only] if options.only else sections:
        text = sections[name](options.data)
        rewrite(PAGE, {name: text})
        print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
