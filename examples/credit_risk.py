"""Rehearse a credit model between a bank and a telco, on made-up customers, then score with it.

Run it with `python examples/credit_risk.py`. It leaves its files in a temporary folder.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import packfed

rng = np.random.default_rng(0)
count = 5000
customers = pl.DataFrame(
    {
        "customer": [f"C{number:05}" for number in range(count)],
        "income": rng.lognormal(10.5, 0.4, count).round(),
        "housing": rng.choice(["rents", "owns", "with parents"], count, p=[0.5, 0.4, 0.1]),
        "late_bills": rng.poisson(1.0, count),
        "months": rng.integers(1, 120, count),
    }
)
log_odds = customers.select(
    -0.5
    - 3e-5 * pl.col("income")
    - 0.6 * (pl.col("housing") == "owns")
    + 0.7 * pl.col("late_bills")
    - 0.01 * pl.col("months")
).to_series()
customers = customers.with_columns(default=pl.Series(rng.logistic(size=count)) < log_odds)

# The telco knows nine in ten of the bank's customers. The last 10 are applicants, with no outcome.
bank = customers.select("customer", "income", "housing", "default").head(-10)
applicants = customers.select("customer", "income", "housing").tail(10)
telco = customers.select("customer", "late_bills", "months").sample(fraction=0.9, seed=0)

job = {
    "job": {"model": "logistic", "holdout": 0.2, "l2": 0.0, "standard_errors": True},
    "parties": {"bank": {"id": "customer", "label": "default"}, "telco": {"id": "customer"}},
}
out = Path(tempfile.mkdtemp(prefix="packfed-example-"))
result = packfed.train(job, data={"bank": bank, "telco": telco}, out=out)

metrics = result["bank"].run["metrics"]
print(f"Held-out AUC {metrics['alone']['auc']:.3f} alone, {metrics['auc']:.3f} joint")
for party, part in result.items():
    for name, value in part.model["coefficients"].items():
        print(f"{party:6} {name:22} {value:10.3g} +/- {part.model['standard_errors'][name]:.2g}")

scores = packfed.predict(job, data={"bank": applicants, "telco": telco}, model=out)
print(scores.write_csv(float_precision=3))
print(f"The bank's report is {out / 'bank' / 'report.html'}")
