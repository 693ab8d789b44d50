"""`packfed demo`: a rehearsal on sample data, beside the fit that pooling would give."""

import shutil
import tempfile
import time
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from packfed import files
from packfed.api import calls
from packfed.api.console import Console
from packfed.errors import InputError
from packfed.job import load_job
from packfed.models import metrics
from packfed.report.summary import comparison
from packfed.report.wording import aligned, duration, size
from packfed.runs.events import Note, Stage
from packfed.runs.requests import PartyResult
from packfed.tables import holdout

_FEWEST_ROWS = 500
_HOLDOUT = 0.2
_JOB = """\
[job]
model = "logistic"
holdout = {holdout}

[parties.{holder}]
id = "id"
label = "{label}"

[parties.{partner}]
id = "id"
"""


@dataclass(frozen=True)
class Sample:
    """A pooled table, and each party's columns and rows of it. The label holder is first."""

    story: str
    pooled: pl.DataFrame
    label: str
    columns: dict[str, list[str]]
    rows: dict[str, NDArray[np.int64]]

    def table(self, party: str) -> pl.DataFrame:
        label = [self.label] * (party == next(iter(self.columns)))
        return self.pooled.select("id", *label, *self.columns[party])[self.rows[party]]


def demo(rows: int | None, console: Console) -> None:
    console(Stage("making the tables"))
    sample = breast_cancer() if rows is None else synthetic(rows)
    console(Note(sample.story))
    with files.writing(Path("a scratch folder")):
        folder = Path(tempfile.mkdtemp(prefix="packfed-demo-"))
    try:
        results = _rehearse(sample, folder, console, keep_tables=rows is None)
        console(Stage("fitting the pooled table in cleartext, to compare"))
        lines = _compare(sample, results)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    console.clear()
    report = folder / "run" / next(iter(results)) / "report.html"
    print("", *lines, "", f"The job and its results are in {folder}", f"Open {report}", sep="\n")


def breast_cancer() -> Sample:
    source = load_breast_cancer()
    names = source.feature_names.tolist()
    pooled = pl.DataFrame(source.data, schema=names).with_columns(
        id=_ids(len(source.data)), malignant=pl.Series(1 - source.target)
    )
    rng = np.random.default_rng(0)
    order = rng.permutation(pooled.height)
    return Sample(
        "A clinic has each diagnosis and 15 measurements from scikit-learn's breast-cancer table.\n"
        "A lab has the other 15, on partly the same patients. Each runs in its own process.",
        pooled,
        "malignant",
        {"clinic": names[:15], "lab": names[15:]},
        {"clinic": order[:-20], "lab": rng.permutation(order[20:])},
    )


def synthetic(rows: int) -> Sample:
    """Z + 0.4 F L with five factors, its columns dealt alternately."""
    if rows < _FEWEST_ROWS:
        raise InputError(f"--rows is {rows}", f"give {_FEWEST_ROWS} or more")
    width = min(100, rows // 40 * 2)  # as many as the privacy limits allow
    rng = np.random.default_rng(0)
    table = rng.standard_normal((width, rows))
    factors = rng.standard_normal((5, rows))
    for column in table:
        column += 0.4 * rng.standard_normal(5) @ factors
    labels = rng.random(rows) < expit(rng.normal(0, 0.15, width) @ table - 1)
    names = [f"x{index}" for index in range(width)]
    pooled = pl.DataFrame(dict(zip(names, table, strict=True)))
    return Sample(
        f"A bank has the label and {width // 2} columns of a synthetic table of {rows:,} rows.\n"
        f"A telco has the other {width // 2}, in another order. Each runs in its own process.",
        pooled.with_columns(id=_ids(rows), default=pl.Series(labels, dtype=pl.Int8)),
        "default",
        {"bank": names[0::2], "telco": names[1::2]},
        {"bank": np.arange(rows), "telco": rng.permutation(rows)},
    )


def _ids(count: int) -> pl.Expr:
    return "P" + pl.int_range(count).cast(pl.String).str.zfill(len(str(count)))


def _rehearse(
    sample: Sample, folder: Path, console: Console, *, keep_tables: bool
) -> dict[str, PartyResult]:
    holder, partner = sample.columns
    text = _JOB.format(holdout=_HOLDOUT, holder=holder, label=sample.label, partner=partner)
    files.write_atomically(folder / "job.toml", text)
    suffix = "csv" if keep_tables else "parquet"
    paths = {party: folder / f"{party}.{suffix}" for party in sample.columns}
    for party, path in paths.items():
        with files.replacing(path) as file:
            table = sample.table(party)
            (table.write_csv if keep_tables else table.write_parquet)(file)
            del table
    results = calls.train(calls.Call(load_job(folder / "job.toml"), paths), folder / "run", console)
    if not keep_tables:
        for path in paths.values():
            path.unlink()
    return {party: results[party] for party in sample.columns}


def _compare(sample: Sample, results: dict[str, PartyResult]) -> list[str]:
    names = [name for columns in sample.columns.values() for name in columns]
    shared = reduce(np.intersect1d, sample.rows.values())
    held = holdout(sample.pooled["id"].gather(shared), _HOLDOUT)
    training, held_out = sample.pooled[shared[~held]], sample.pooled[shared[held]]

    columns, start = training.select(names).to_numpy(), time.perf_counter()
    scaler = StandardScaler(copy=False)
    pooled = LogisticRegression(tol=1e-8, max_iter=10_000)
    pooled.fit(scaler.fit_transform(columns), training[sample.label].to_numpy())
    seconds = time.perf_counter() - start
    predictions = pooled.predict_proba(scaler.transform(held_out.select(names).to_numpy()))[:, 1]
    labels = held_out[sample.label].to_numpy().astype(np.float64)

    holder = next(iter(results))
    run, runs = results[holder].run, [result.run for result in results.values()]
    joint = {k: v for result in results.values() for k, v in result.model["coefficients"].items()}
    gap = np.abs(np.array([joint[name] for name in names]) * scaler.scale_ - pooled.coef_).max()
    models = {
        f"{holder} alone": run["metrics"]["alone"],
        "joint, under encryption": run["metrics"],
        "pooled, in cleartext": metrics.of_probabilities(labels, predictions, np.ones(len(labels))),
    }
    steps = {
        "match": f"matching {run['ids']['matched']:,} ids",
        "train": f"training on {run['rows']:,} rows, {run['passes']} passes",
    }
    costs = [
        [f"  {title}", duration(run["seconds"][key]), size(sum(r["bytes_sent"][key] for r in runs))]
        for key, title in steps.items()
    ]
    cleartext = ["  scikit-learn on the pooled table", duration(seconds), ""]
    return [
        *comparison(len(labels), models),
        f"The joint and pooled standardised coefficients differ by at most {gap:.1e}.",
        "",
        *aligned([["cost", "time", "traffic"], *costs, cleartext]),
    ]
