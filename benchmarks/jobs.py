"""Whole jobs: `packfed train` as two processes, beside scikit-learn's fit of the pooled table."""

import json
import os
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from benchmarks.page import table
from benchmarks.processes import output, say
from packfed.report.wording import size

TOLERANCE = 1e-3
MOST_SECONDS = 60
FILES = {
    "credit": ["fate/default_credit_hetero_guest.csv", "fate/default_credit_hetero_host.csv"],
    "motor": ["fate/motor_hetero_guest.csv", "fate/motor_hetero_host.csv"],
    "housing": ["raw/california_housing.csv"],
}
_JOB = """\
[job]
model = "{model}"

[parties.holder]
id = "id"
label = "label"

[parties.partner]
id = "id"
"""


@dataclass(frozen=True)
class Case:
    """Row `i` of each array is the same person's."""

    model: str
    labels: np.ndarray
    holder: np.ndarray
    partner: np.ndarray


def pair(model, folder, names):
    """FATE's files begin with the id, and the guest's label follows it."""
    guest, host = (pl.read_csv(folder / name, infer_schema_length=None) for name in names)
    guest, host = (frame.sort(frame.columns[0]).to_numpy() for frame in (guest, host))
    if not np.array_equal(guest[:, 0], host[:, 0]):
        raise SystemExit(f"error: {' and '.join(names)} have different ids")
    return Case(model, guest[:, 1], guest[:, 2:], host[:, 1:])


def _cases(folder):
    credit = pair("logistic", folder, FILES["credit"])
    yield "credit", credit
    yield "motor", pair("linear", folder, FILES["motor"])

    housing = pl.read_csv(folder / FILES["housing"][0]).drop("ocean_proximity").drop_nulls()
    labels, columns = housing.drop_in_place("median_house_value").to_numpy(), housing.to_numpy()
    yield "housing", Case("linear", labels, columns[:, 0::2], columns[:, 1::2])

    others, events = np.flatnonzero(credit.labels != 1), np.flatnonzero(credit.labels == 1)
    events = np.random.default_rng(0).choice(events, round(len(others) / 199), replace=False)
    rows = np.sort(np.r_[others, events])
    rare = Case("logistic", credit.labels[rows], credit.holder[rows], credit.partner[rows])
    yield "credit, 0.5% events", rare

    partner = credit.partner.copy()
    strongest = np.abs(_pooled(credit)[1][-partner.shape[1] :]).argmax()
    partner[0, strongest] += 1000 * partner[:, strongest].std()
    yield "credit, one outlier", replace(credit, partner=partner)


def _pooled(case):
    """The columns' deviations, and the converged standardised coefficients."""
    scaler = StandardScaler()
    columns = scaler.fit_transform(np.c_[case.holder, case.partner])
    logistic = LogisticRegression(solver="newton-cholesky", tol=1e-12, max_iter=1000)
    fit = (Ridge() if case.model == "linear" else logistic).fit(columns, case.labels)
    return scaler.scale_, fit.coef_.ravel()


def rehearse(case, folder):
    """The command's wall time, both parties' run.json, and its distance from the pooled fit."""
    (folder / "job.toml").write_text(_JOB.format(model=case.model))
    command = [sys.executable, "-m", "packfed", "train", folder / "job.toml", "--out", folder]
    names, rng = {}, np.random.default_rng(0)
    for party, columns in (("holder", case.holder), ("partner", case.partner)):
        names[party] = [f"{party}{index}" for index in range(columns.shape[1])]
        frame = pl.DataFrame(columns, schema=names[party], orient="row").with_row_index("id")
        if party == "holder":
            frame = frame.with_columns(label=case.labels)
        frame[rng.permutation(frame.height)].write_csv(folder / f"{party}.csv")
        command += ["--data", f"{party}={folder / party}.csv"]
    start = time.perf_counter()
    output(command, threads=None)
    seconds = time.perf_counter() - start

    def read(party, name):
        return json.loads((folder / party / name).read_text(encoding="utf-8"))

    found = [read(p, "model.json")["coefficients"][name] for p in names for name in names[p]]
    deviations, expected = _pooled(case)
    unit = case.labels.std() if case.model == "linear" else 1
    gap = np.abs(found * deviations - expected).max() / unit
    return seconds, [read(party, "run.json") for party in names], gap


def section(options):
    rows = []
    for name, case in _cases(options.data):
        say(f"  {name}")
        with tempfile.TemporaryDirectory() as folder:
            seconds, runs, gap = rehearse(case, Path(folder))
        rows.append(
            [
                name,
                case.model,
                f"{runs[0]['rows']:,}",
                f"{case.holder.shape[1]} + {case.partner.shape[1]}",
                f"{seconds:.1f}" + " (missed)" * (seconds >= MOST_SECONDS),
                *(f"{runs[0]['seconds'][stage]:.1f}" for stage in ("match", "train")),
                str(runs[0]["passes"]) + " (not converged)" * (not runs[0]["converged"]),
                size(sum(sum(run["bytes_sent"].values()) for run in runs)),
                f"{gap:.1e}" + " (missed)" * (not gap <= TOLERANCE),
            ]
        )
    header = ["table", "model", "rows", "columns", "whole command, s", "matching", "training"]
    text = table([*header, "passes", "traffic", "largest difference"], rows)
    return {"jobs": f"{text}\n\nThe two parties shared {len(os.sched_getaffinity(0))} cores."}
