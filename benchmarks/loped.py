"""`loped`'s answers on public tables, its runs on the paper's case, and both layouts step by step.

Run as `python -m benchmarks.loped [BLOCK ...] --data FOLDER`. The folder is for `accuracy` alone.
"""

import argparse
import json
import math
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import Ridge

from benchmarks.page import ms, rewrite, table
from benchmarks.processes import HERE, output, say, tool
from packfed.api.tasks import train_party
from packfed.errors import JointError
from packfed.he.measure import processor
from packfed.job import load_job
from packfed.protocols.loped.unknowns import primes_for, solution_bits
from packfed.report.wording import size
from packfed.runs.rehearsal import local_sites
from packfed.runs.requests import Training

PAGE = HERE.parent / "docs" / "loped.md"
WIDTHS = (10, 20, 30, 40, 100)
PAPER_SECONDS = dict(zip(WIDTHS, ("6.16", "13.74", "29.18", "60.21", "10,298"), strict=True))
RUN_HEADER = (
    "columns",
    "owners",
    "primes",
    "to the model (s)",
    "to the last exit (s)",
    "an upload",
)
STEPS = ("keys", "sums", "encrypt", "merge", "expand", "mask", "decrypt", "solve", "unmask")


def train(frames, label="y", privacy=None, **settings):
    """Every party as a thread, on loopback with TLS. The results, and when each stage began."""
    parties = {f"site{number}": {"label": label} for number in range(len(frames))}
    tables, began, ready = dict(zip(parties, frames, strict=True)), {}, threading.Event()
    parties |= {"hub": {"role": "aggregator"}, "keys": {"role": "arbiter"}}
    settings |= {"model": "linear", "partition": "horizontal"}
    job = load_job({"job": settings, "privacy": privacy or {}, "parties": parties})

    def watch(event):
        began.setdefault(getattr(event, "name", None), time.perf_counter())
        if "taking uploads" in began:
            ready.set()

    with (
        tempfile.TemporaryDirectory() as out,
        local_sites(job, 120) as sites,
        ThreadPoolExecutor(len(parties)) as pool,
    ):

        def start(party):
            request = Training(sites[party], tables.get(party), Path(out), False, False)
            return pool.submit(train_party, request, watch)

        started = {party: start(party) for party in ("hub", "keys")}
        ready.wait(120)
        started |= {party: start(party) for party in tables}
        results = {party: future.result() for party, future in started.items()}
        began["end"] = time.perf_counter()
    return results, began


def parameters(results):
    model = results["site0"].model
    return [model["intercept"], *model["coefficients"].values()]


def dealt(frame, owners):
    return [frame.gather_every(owners, first) for first in range(owners)]


def _nist(folder, name, certified):
    """The fewest digits in which a coefficient agrees with the certified one."""
    lines = (folder / f"{name}.dat").read_text().splitlines()[60:]
    y, *x = zip(*(line.split() for line in lines if line.strip()), strict=True)
    if len(x) == 1:
        with localcontext(prec=200):
            powers = [int(key[1:]) for key in certified if key != "B0"]
            x = [[f"{Decimal(cell) ** k:f}" for cell in x[0]] for k in powers]
    frame = pl.DataFrame({"y": y} | {f"x{k}": column for k, column in enumerate(x)})
    limits, intercept = {"min_rows_per_column": 0, "min_cell": 0}, "B0" in certified
    found = parameters(train(dealt(frame, 3), privacy=limits, intercept=intercept)[0])
    pairs = zip(found[not intercept :], map(Decimal, certified.values()), strict=True)
    worst = max(abs(Decimal(ours) / theirs - 1) for ours, theirs in pairs)
    return min(15.0, -math.log10(worst or 1e-15))


def accuracy(data):
    sets = json.loads((data / "nist" / "certified.json").read_text())
    digits = {name: _nist(data / "nist", name, own["certified"]) for name, own in sets.items()}
    shown = ", ".join(f"{name} {count:.1f}" for name, count in digits.items())
    rows = [["NIST's sets, at three owners", f"digits, of the 15 certified: {shown}"]]

    wines = [data / "ridge" / f"winequality-{colour}.csv" for colour in ("red", "white")]
    pooled = pl.concat(pl.read_csv(path, separator=";", infer_schema_length=None) for path in wines)
    for l2 in (0.0, 1.0):
        ridge = Ridge(alpha=l2, solver="svd").fit(
            pooled.drop("quality").to_numpy(), pooled["quality"]
        )
        found = parameters(train(wines, "quality", l2=l2)[0])
        gap = abs(np.r_[ridge.intercept_, ridge.coef_] - found).max()
        rows.append(
            [f"red and white wine, `l2 = {l2:g}`", f"within {gap:.0e} of scikit-learn's `Ridge`"]
        )

    buildings = pl.read_csv(data / "ridge" / "ENB2012_data.csv", infer_schema=False)
    try:
        train(dealt(buildings.drop("coolload"), 2), "heatload")
        outcome = "a model (missed)"
    except JointError as error:
        outcome = f"refused: {error.message}"
    return table(["table", "result"], [*rows, ["building energy (ENB2012)", outcome]])


def _timed(columns, owners=10):
    cells = np.random.default_rng(0).integers(0, 1000, (1000, columns + 1)) / 1000
    frame = pl.DataFrame(cells, schema=[*(f"x{k}" for k in range(columns)), "y"])
    results, began = train(dealt(frame, owners), privacy={"min_rows_per_column": 10}, l2=1.0)
    ridge = Ridge(alpha=1.0).fit(cells[:, :-1], cells[:, -1])
    np.testing.assert_allclose(parameters(results), [ridge.intercept_, *ridge.coef_], atol=1e-10)
    ends = began["handing out the model"], began["end"]
    return [
        *(str(columns), str(owners), str(results["keys"].run["primes"])),
        *(f"{end - began['uploading']:.2f}" for end in ends),
        size(results["site0"].run["bytes_sent"]["train"]),
    ]


def runs(_):
    _timed(WIDTHS[0])  # The first run loads the libraries.
    rows = [[*_timed(columns), PAPER_SECONDS[columns]] for columns in WIDTHS]
    return table([*RUN_HEADER, "the paper (s)"], rows) + _machine()


def hundred(_):
    return table(RUN_HEADER, [_timed(40, owners=100)]) + _machine()


def layouts(_):
    cargo = [tool("cargo", "rustup"), "run", "-q", "--release", "-p", "packfed-ridge"]
    rows = []
    for columns in WIDTHS:
        primes = primes_for(2 * solution_bits(columns + 2, [(6, 7)] * 10 + [(0, 1)]) + 1)
        lines = output([*cargo, "--example", "layouts", str(columns), str(primes), "2"], threads=2)
        for name, line in zip(("compact", "paper's"), lines.splitlines(), strict=True):
            figures = json.loads(line)
            figures["unmask"] += figures["reconstruct"]
            times = [ms(figures[step]) if step in figures else "" for step in STEPS]
            rows.append(
                [str(columns), name, *times, size(figures["upload"]), size(figures["reply"])]
            )
    return table(["columns", "layout", *STEPS, "an upload", "to the arbiter"], rows) + _machine()


def _machine():
    return f"\n\nProcessor: {processor()}."


BLOCKS = {"accuracy": accuracy, "runs": runs, "hundred": hundred, "layouts": layouts}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help=", ".join(BLOCKS))
    parser.add_argument("--data", type=Path, help="a folder with nist/ and ridge/")
    given = parser.parse_args()
    chosen = given.blocks or [name for name in BLOCKS if given.data or name != "accuracy"]
    if not set(chosen) <= BLOCKS.keys() or ("accuracy" in chosen and not given.data):
        parser.error(f"choose from {', '.join(BLOCKS)}; accuracy needs --data")
    for name in chosen:
        say(text := BLOCKS[name](given.data))
        rewrite(PAGE, {name: text})


if __name__ == "__main__":
    main()
