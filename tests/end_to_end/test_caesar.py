"""`caesar` as a user runs it."""

import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import packfed
from end_to_end.harness import PARTIES, stopped_at, succeed

CAESAR = 'protocol = "caesar"'
STORED = Path(__file__).parents[1] / "formats" / "1"


def test_it_is_killed_and_resumed_and_then_scores_as_direct_does(desk, trained):
    desk.write_job(settings=CAESAR)
    bank, telco = desk.both("train --out run", telco=stopped_at("progress:4"))
    assert (bank.status, telco.status) == (3, -signal.SIGKILL)
    succeed(*desk.both("train --out run --resume"))

    run, direct = desk.json("run/bank/run.json"), trained.json("run/bank/run.json")
    assert (run["resumed"], run["converged"]) == (True, True)
    for measure in ("auc", "training_loss"):
        assert run["metrics"][measure] == pytest.approx(direct["metrics"][measure], abs=2e-3)
    for party in PARTIES:
        lines = desk.audit(f"run/{party}/audit.jsonl")
        passes = [line["pass"] for line in lines if line["disclosure"] == "progress"]
        assert (passes.count(2), passes[-1]) == (1, run["passes"])
        assert "gradient" not in {line["disclosure"] for line in lines}
        assert "its own coefficients" in (desk.folder / f"run/{party}/report.html").read_text()
        assert not (desk.folder / f"run/{party}/checkpoint.json").exists()

    scores = packfed.predict(desk.folder / "job.toml", desk.tables, model=desk.folder / "run")
    joint = np.asarray(scores["status"]) == "joint"
    rows = desk.tables["bank"].merge(
        desk.tables["telco"], left_on="customer", right_on="subscriber"
    )
    rows = pd.get_dummies(rows, columns=["region"], prefix_sep="=")
    rows["ratio=(missing)"] = rows["ratio"].isna()
    linear = 0
    for model in (trained.json(f"run/{party}/model.json") for party in PARTIES):
        weights = pd.Series(model["coefficients"])
        linear += model["intercept"] + rows[weights.index].astype(float) @ weights
    expected = (1 / (1 + np.exp(-linear))).to_numpy()
    known = ~np.isnan(expected)
    assert np.asarray(scores["prediction"])[joint][known] == pytest.approx(
        expected[known], abs=3e-3
    )


def test_a_score_past_the_bound_stops_both_parties_and_leaves_no_model(desk):
    desk.write_job(settings=f"{CAESAR}\nscore_bound = 2")
    bank, telco = desk.both("train --out run")
    assert (bank.status, telco.status) == (2, 2)
    assert "score_bound = 2 may be too low" in bank.err
    assert all("set score_bound = 8" in ended.err for ended in (bank, telco))
    assert not list(desk.folder.glob("run/*/model.json"))


def test_check_says_what_is_opened(desk):
    desk.write_job(settings=CAESAR)
    ended = desk.run("check job.toml --as telco --data telco.csv")
    succeed(ended)
    assert "the length of the whole gradient" in " ".join((ended.out + ended.err).split())


def test_a_stored_checkpoint_resumes(tmp_path):
    """`more/caesar` has the checkpoints of its job, stopped after three passes."""
    folder, data = STORED / "more" / "caesar", {p: STORED / f"{p}.csv" for p in PARTIES}
    out = shutil.copytree(folder / "stopped", tmp_path / "run")
    bank = packfed.train(folder / "job.toml", data, out=out, resume=True)["bank"]
    assert "resuming, with 3 passes saved here" in bank.run["notes"]
    assert (out / "bank/audit.jsonl").read_text().count('"progress"') == bank.run["passes"] - 3
    direct = pd.read_json(STORED / "run/bank/model.json", typ="series")
    assert bank.model["coefficients"] == pytest.approx(direct["coefficients"], rel=2e-2)
