"""`arbiter`'s models beside scikit-learn's, its time on the credit pair, and the papers' sweeps.

Run as `python -m benchmarks.arbiter --data FOLDER`.
"""

import argparse
import contextlib
import io
import itertools
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import packfed
from benchmarks.jobs import FILES, Case, _cases, pair
from benchmarks.page import ms, ratio, rewrite, table
from benchmarks.processes import HERE, say
from packfed.he.measure import processor
from packfed.job import Privacy, Settings
from packfed.models.links import Outcome
from packfed.net import Link
from packfed.net.channel import Channel, Switchboard
from packfed.protocols import arbiter
from packfed.report.wording import size

PAGE = HERE.parent / "docs" / "arbiter.md"
TOLERANCE = 1e-2
BYTES_A_SECOND = 50e6 / 8
PACKINGS = ["paillier", "genibatch", "gala", "packvfl", "safe", "auto"]
SWEEP = [(128, 50), (512, 50), (2048, 50), (8192, 50), (512, 200), (512, 800)]  # rows, columns
MOST_STEPS, ENOUGH_SECONDS = 5, 1.0
PARTIES = ("holder", "partner", "arbiter")


def _rehearse(case, **keys):
    """The joint linear scores, the standardised coefficients, and each party's run.json."""
    frames = {
        name: pl.DataFrame(columns, orient="row").with_row_index("id")
        for name, columns in (("holder", case.holder), ("partner", case.partner))
    }
    parties = {"holder": {"id": "id", "label": "y"}, "partner": {"id": "id"}}
    job = {"job": {"model": case.model, "protocol": "arbiter", **keys}}
    job["parties"] = parties | {"arbiter": {"role": "arbiter"}}
    data = frames | {"holder": frames["holder"].with_columns(y=case.labels)}
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stderr(io.StringIO()):
        results = packfed.train(job, data, out=out)
    models = [(results[name].model, frame.columns[1:]) for name, frame in frames.items()]
    found = np.array([model["coefficients"][name] for model, names in models for name in names])
    columns = np.c_[case.holder, case.partner]
    scores = columns @ found + sum(model["intercept"] for model, _ in models)
    return scores, found * columns.std(axis=0), [results[name].run for name in PARTIES]


def _linear_cases(folder):
    yield from ((name, case) for name, case in _cases(folder) if case.model == "linear")
    for name, file, separator, label in [
        ("red wine", "winequality-red.csv", ";", 11),
        ("building energy", "ENB2012_data.csv", ",", 8),
    ]:
        cells = np.loadtxt(folder / "ridge" / file, delimiter=separator, skiprows=1)
        yield name, Case("linear", cells[:, label], cells[:, 0:label:2], cells[:, 1:label:2])


def quality(folder):
    lines, packings = [], ["packvfl", "safe", "genibatch"]
    for name, case in _linear_cases(folder):
        columns = scale(np.c_[case.holder, case.partner])
        pooled, cells = Ridge().fit(columns, case.labels), []
        for packing in packings:
            say(f"  {name}, {packing}")
            scores, found, (run, *_) = _rehearse(case, packing=packing)
            gaps = np.r_[scores - pooled.predict(columns), found - pooled.coef_]
            gap = np.abs(gaps).max() / case.labels.std()
            missed = not (gap <= TOLERANCE and run["converged"])
            cells.append(f"{gap:.0e} in {run['passes']} passes" + " (missed)" * missed)
        lines.append([name, f"{len(columns):,}", *cells])
    return table(["table", "rows", *(f"`{packing}`" for packing in packings)], lines)


def taylor(folder):
    lines = []
    for name, case in _cases(folder):
        if case.model == "logistic" and "outlier" not in name:
            columns = scale(np.c_[case.holder, case.partner])
            pooled = LogisticRegression(solver="newton-cholesky").fit(columns, case.labels)
            both = expit(_rehearse(case)[0]), pooled.predict_proba(columns)[:, 1]
            aucs = (f"{roc_auc_score(case.labels, each):.4f}" for each in both)
            lines.append([name, *aucs, *(f"{each.mean():.3f}" for each in both)])
    return table(["table", "AUC", "true logistic's", "mean probability", "true logistic's"], lines)


def credit(folder):
    case, lines = pair("logistic", folder, FILES["credit"]), []
    for keys in ({}, {"packing": "safe"}, {"packing": "packvfl"}, {"batch": 4096}):
        say(f"  {keys}")
        runs = _rehearse(case, **keys)[2]
        seconds, passes = runs[0]["seconds"]["train"], runs[0]["passes"]
        sent = sum(run["bytes_sent"]["train"] for run in runs)
        named = "".join(f"`{key} = {value!r}`" for key, value in keys.items()).replace("'", '"')
        cells = str(passes), f"{seconds:.2f}", ms(seconds / passes), size(sent)
        lines.append([named or "defaults", *cells])
    return table(["settings", "passes", "training, s", "a pass, ms", "traffic"], lines) + _machine()


class _Wires:
    """The three parties' links, in memory. Once `slow`, each direction carries 50 Mbit/s."""

    def __init__(self):
        self.slow, self.carried = False, {}
        boards = {name: Switchboard() for name in PARTIES}
        ends = {(me, to): Channel(boards[me], to) for me, to in itertools.permutations(PARTIES, 2)}
        for way, end in ends.items():
            wire = way, end, ends[way[::-1]]
            threading.Thread(target=self._carry, args=wire, daemon=True).start()
        self.links = {name: Link(name, board, lambda: None) for name, board in boards.items()}

    def _carry(self, way, source, target):
        for frame in source.outgoing():
            time.sleep(self.slow * len(frame) / BYTES_A_SECOND)
            self.carried[way] = self.carried.get(way, 0) + len(frame)
            target.feed(frame)


class _EnoughError(packfed.InputError):
    pass


def steps(rows, columns, packing):
    """A step's least seconds and its bytes, and the bytes before the first: those of the keys.

    The table is one batch, so a pass is one step. The intercept is one of its holder's columns.
    """
    rng, wires, marks = np.random.default_rng(0), _Wires(), []
    settings = Settings.model_validate(
        {"model": "linear", "protocol": "arbiter", "packing": packing}
    )

    def stamp():
        marks.append((time.perf_counter(), sum(wires.carried.copy().values())))
        wires.slow = True

    both = threading.Barrier(2, stamp, timeout=600)  # a step ends when both have their gradient

    def mark(party):
        both.wait()
        enough = len(marks) > MOST_STEPS or marks[-1][0] - marks[0][0] > ENOUGH_SECONDS
        if enough and party == "holder":
            raise _EnoughError("the steps have been timed")

    def play(name, values):
        with wires.links[name] as link:
            if name == "arbiter":
                return arbiter.serve(*map(link.peer, PARTIES[:2]), settings, lambda _: None)
            other = link.peer("partner" if name == "holder" else "holder")
            own = values[:, name == "holder" :]
            terms = (
                own,
                [""] * own.shape[1],
                settings,
                Privacy(min_rows_per_column=0, min_events_per_column=0),
            )
            hooks = (lambda _: None), (lambda *_: mark(name))
            party = arbiter.Party(other, link.peer("arbiter"), *terms, *hooks)
            if name == "holder":
                return arbiter.train_as_label_holder(party, Outcome(values[:, 0]))
            return arbiter.train_as_partner(party)

    with ThreadPoolExecutor(len(PARTIES)) as pool:
        runs = [pool.submit(play, name, rng.normal(size=(rows, columns))) for name in PARTIES]
        with contextlib.suppress(_EnoughError):
            runs[0].result()
    seconds, sent = np.diff(marks, axis=0).min(axis=0)
    return seconds, int(sent), marks[0][1]


def sweep(_):
    times, traffic = [], []
    for rows, columns in SWEEP:
        say(f"  {rows} rows, {columns} columns")
        found = [steps(rows, columns, packing) for packing in PACKINGS]
        shape, slowest = [f"{rows:,}", str(columns)], found[0][0]
        faster = (f"{ms(seconds)} ({ratio(slowest, seconds)})" for seconds, *_ in found[1:])
        times.append([*shape, ms(slowest), *faster])
        traffic.append([*shape, *(f"{size(sent)} ({size(keys)})" for _, sent, keys in found)])
    header = ["batch", "columns", *(f"`{packing}`" for packing in PACKINGS)]
    return (
        f"Milliseconds a step, and the speed-up over `paillier`:\n\n{table(header, times)}\n\n"
        f"Traffic of a step on all links, and that of the keys:\n\n{table(header, traffic)}"
        + _machine()
    )


def _machine():
    cores = len(os.sched_getaffinity(0))
    return f"\n\nThe three parties shared {cores} cores. Processor: {processor()}."


def main():
    sections = {section.__name__: section for section in (quality, taylor, credit, sweep)}
    parser = argparse.ArgumentParser("python -m benchmarks.arbiter", description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public tables")
    parser.add_argument("--only", choices=sections, help="sweep needs no --data")
    options = parser.parse_args()
    if options.only != "sweep" and not (options.data and options.data.is_dir()):
        parser.error("give --data a folder, or use --only sweep")
    for name in [options.only] if options.only else sections:
        blocks = {name: sections[name](options.data)}
        rewrite(PAGE, blocks)
        print(blocks[name], end="\n\n", flush=True)


if __name__ == "__main__":
    main()
