"""`caesar`'s models beside scikit-learn's, and the cost of a pass in each of its forms.

Run as `python -m benchmarks.caesar --data FOLDER`. The parties are two processes, linked by TLS.
"""

import argparse
import contextlib
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from benchmarks.jobs import FILES, Case, pair
from benchmarks.page import ms, rewrite, table
from benchmarks.processes import HERE, say
from packfed.errors import JointError
from packfed.he.measure import processor
from packfed.job import Privacy, Settings
from packfed.models.links import Outcome
from packfed.net import Endpoint, connect, keygen
from packfed.protocols import caesar
from packfed.report.wording import size

PAGE = HERE.parent / "docs" / "caesar.md"
TOLERANCE = 0.005
TIMED = 3  # passes, after the first, which also prepares the matrices
FORMS = [
    (30_000, {}),
    (30_000, {"score_bound": 32}),
    (30_000, {"packing": "safe"}),
    (30_000, {"level_reduction": True}),
    (300, {}),
    (300, {"level_reduction": True}),
    (300, {"packing": "genibatch"}),
    (300, {"packing": "genibatch", "level_reduction": True}),
    (300, {"packing": "paillier"}),
]
RAW = {
    "bank marketing": ("bank.csv", "y", "yes"),
    "churn": ("Telco-Customer-Churn.csv", "Churn", "Yes"),
    "home equity": ("hmeq.csv", "BAD", 1),
}


def _party(me, folder, ports, case, keys, passes):
    """Its fit, or None if it was stopped; and its clocks and bytes sent after each pass."""
    address = f"127.0.0.1:{0 if me == 'holder' else ports.get(timeout=60)}"
    ends = {"holder": Endpoint(address, folder / "holder.crt")}
    ends["partner"] = Endpoint(None, folder / "partner.crt")
    terms = Settings.model_validate({"model": "logistic", "protocol": "caesar", **keys}), Privacy()
    marks, fit = [], None
    with connect(
        me, ends, folder / f"{me}.key", {}, 60, use_proxy=False, on_listening=ports.put
    ) as link:
        (peer,) = link.peers

        def mark(_):
            marks.append((time.perf_counter(), time.process_time(), peer.bytes_sent))
            if len(marks) == passes:
                raise StopIteration

        hooks = caesar.Hooks(lambda _: None, lambda _: None, mark)
        with contextlib.suppress(StopIteration):
            if me == "holder":
                outcome = Outcome(case.labels)
                fit = caesar.train_as_label_holder(peer, case.holder, outcome, *terms, hooks)
            else:
                fit = caesar.train_as_partner(peer, case.partner, *terms, hooks)
    return fit, marks


@contextlib.contextmanager
def _trainer():
    spawn, parties = multiprocessing.get_context("spawn"), ("holder", "partner")
    with (
        tempfile.TemporaryDirectory() as name,
        spawn.Manager() as manager,
        ProcessPoolExecutor(2, spawn) as pool,
    ):
        for party in parties:
            keygen(party, Path(name))

        def train(case, keys, passes=None):
            shared = Path(name), manager.Queue(), case, keys, passes
            runs = [pool.submit(_party, party, *shared) for party in parties]
            return zip(*(run.result() for run in runs), strict=True)

        yield train


def _raw(path, label, positive):
    """Its columns, dealt alternately and encoded."""
    separator = ";" if path.name == "bank.csv" else ","
    frame = pl.read_csv(path, separator=separator, infer_schema_length=None, null_values=[" ", ""])
    labels = 1.0 * (frame.drop_in_place(label) == positive).to_numpy()
    frame = frame.drop("customerID", strict=False)

    def encoded(column):
        if column.dtype == pl.String:
            return column.fill_null("").to_dummies(drop_first=True).to_numpy()
        filled = column.cast(float).fill_null(strategy="mean")
        return np.c_[filled, column.is_null()][:, : 1 + column.has_nulls()]

    parts = (np.hstack([encoded(column) for column in frame[:, first::2]]) for first in range(2))
    return Case("logistic", labels, *parts)


def _cases(folder):
    for name, (file, *label) in RAW.items():
        yield name, _raw(folder / "raw" / file, *label)
    yield "credit", pair("logistic", folder, FILES["credit"])
    breast = [f"fate/breast_hetero_{side}.csv" for side in ("guest", "host")]
    yield "breast cancer", pair("logistic", folder, breast)


def quality(train, folder):
    rows = []
    for name, case in _cases(folder):
        say(f"  {name}")
        columns = scale(np.c_[case.holder, case.partner])
        pooled = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(columns, case.labels)
        scores, bound = pooled.decision_function(columns), "16"
        try:
            fits, _ = train(case, {})
        except JointError as error:
            hinted = float(error.hint.split()[3])
            (fits, _), bound = train(case, {"score_bound": hinted}), f"16 refused; {hinted:g}"
        own = (case.holder, case.partner)
        found = expit(sum(f.intercept + x @ f.coefficients for f, x in zip(fits, own, strict=True)))
        auc = roc_auc_score(case.labels, found) - roc_auc_score(case.labels, scores)
        gaps = abs(auc), np.abs(found - expit(scores)).mean()
        rows.append(
            [
                name,
                f"{len(scores):,}",
                f"{np.abs(scores).max():.1f}",
                bound,
                str(fits[0].passes) + " (not converged)" * (not fits[0].converged),
                *(f"{gap:.1e}" + " (missed)" * (not gap <= TOLERANCE) for gap in gaps),
            ]
        )
    header = ["table", "rows", "largest score", "`score_bound`", "passes", "AUC", "probability"]
    return table(header, rows)


def cost(train, folder):
    credit, lines = pair("logistic", folder, FILES["credit"]), []
    for rows, keys in FORMS:
        say(f"  {rows} rows, {keys}")
        case = Case("logistic", credit.labels[:rows], credit.holder[:rows], credit.partner[:rows])
        slow = keys.get("packing") in ("genibatch", "paillier")
        holder, partner = (
            np.diff(m, axis=0) for m in list(train(case, keys, 2 if slow else 1 + TIMED))[1]
        )
        named = ", ".join(f"`{key} = {value!r}`".lower() for key, value in keys.items())
        lines.append(
            [
                f"{rows:,}",
                named.replace("'", '"') or "defaults",
                ms(np.median(holder[:, 0])),
                ms(np.median(holder[:, 1] + partner[:, 1])),
                size(int(holder[0, 2] + partner[0, 2])),
            ]
        )
    cores = len(os.sched_getaffinity(0))
    text = table(["rows", "settings", "a pass, ms", "CPU of both, ms", "traffic"], lines)
    return f"{text}\n\nThe two parties shared {cores} cores. Processor: {processor()}."


def main():
    sections = {"quality": quality, "cost": cost}
    parser = argparse.ArgumentParser("python -m benchmarks.caesar", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public tables")
    parser.add_argument("--only", choices=sections)
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the parties: its idle threads spin
    with _trainer() as train:
        for name in [options.only] if options.only else sections:
            text = sections[name](train, options.data)
            rewrite(PAGE, {name: text})
            print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
