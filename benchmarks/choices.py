"""Each vertical protocol on the credit pair: `python -m benchmarks.choices --data FOLDER`."""

import argparse
import json
import tempfile
from pathlib import Path

import polars as pl

import packfed
from benchmarks.jobs import FILES, pair
from benchmarks.page import rewrite, table
from benchmarks.processes import HERE
from packfed.he.measure import processor
from packfed.report.wording import passes, size

PAGE = HERE.parent / "docs" / "protocols.md"
JOBS = {
    "direct": ("logistic", {}),
    "arbiter": ("logistic", {}),
    "caesar": ("logistic", {"score_bound": 64}),
    "secureboost": ("boost", {"trees": 50}),
    "split": ("network", {"epochs": 2, "batch": 512}),
}


def tables(case, rows=None):
    guest, host = (
        pl.DataFrame(columns[:rows], [f"{name}{i}" for i in range(columns.shape[1])], orient="row")
        for name, columns in (("g", case.holder), ("h", case.partner))
    )
    guest = guest.with_columns(label=case.labels[:rows].astype(int))
    return {"guest": guest.with_row_index("id"), "host": host.with_row_index("id")}


def rehearse(case, settings):
    parties = {"guest": {"id": "id", "label": "label"}, "host": {"id": "id"}}
    parties |= {"notary": {"role": "arbiter"}} if settings["protocol"] == "arbiter" else {}
    with tempfile.TemporaryDirectory() as folder:
        return packfed.train({"job": settings, "parties": parties}, tables(case), out=folder)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.choices", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public tables")
    case, rows = pair("logistic", parser.parse_args().data, FILES["credit"]), []
    for protocol, (model, own) in JOBS.items():
        results = rehearse(case, {"model": model, "protocol": protocol, "holdout": 0.2} | own)
        run, sent = results["guest"].run, [r.run["bytes_sent"]["train"] for r in results.values()]
        shown = ", ".join(f"`{key} = {json.dumps(value)}`" for key, value in own.items())
        quality = (f"{run['metrics'][key]:.4f}" for key in ("auc", "log_loss"))
        cost = f"{run['seconds']['train']:.1f}", size(sum(sent))
        rows.append([f"`{protocol}`", shown, passes(run), *cost, *quality])
    header = ["protocol", "settings", "took", "training, s", "traffic", "AUC", "log loss"]
    text = f"{table(header, rows)}\n\nProcessor: {processor()}."
    rewrite(PAGE, {"choices": text})
    print(text)


if __name__ == "__main__":
    main()
