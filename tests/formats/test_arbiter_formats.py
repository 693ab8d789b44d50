"""`1/more/arbiter` has a job in mini-batches on the tables of `1/`, stopped after three passes."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import packfed

STORED = Path(__file__).with_name("1")


def test_stored_checkpoints_resume_to_the_pooled_model(tmp_path):
    folder, data = STORED / "more/arbiter", {p: STORED / f"{p}.csv" for p in ("bank", "telco")}
    out = shutil.copytree(folder / "stopped", tmp_path / "run")
    results = packfed.train(folder / "job.toml", data, out=out, resume=True)
    logged = map(json.loads, (out / "bank/audit.jsonl").read_text().splitlines())
    assert min(record["pass"] for record in logged if "pass" in record) == 4

    bank, telco = map(pd.read_csv, data.values())
    rows = bank.merge(telco, left_on="customer", right_on="subscriber")
    rows = rows.assign(missing=rows["ratio"].isna()).fillna({"ratio": rows["ratio"].mean()})
    levels = [name.removeprefix("region=") for name in results["bank"].model["coefficients"]]
    columns = pd.get_dummies(rows["region"])[levels].join(rows[["calls", "ratio", "missing"]])
    columns = columns.astype(float)
    pooled = Ridge(4).fit(scale(columns), 4 * (rows["default"] == "yes") - 2)
    found = [value for party in data for value in results[party].model["coefficients"].values()]
    assert found * columns.std(ddof=0).to_numpy() == pytest.approx(pooled.coef_, abs=1e-3)
