"""`1/more/boost` has trees on the tables of `1/`: finished, scored, and stopped after two."""

import copy
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import packfed
from packfed.runs.methods.secureboost import METHOD

FOLDER = Path(__file__).with_name("1") / "more/boost"
DATA = {party: FOLDER.parents[1] / f"{party}.csv" for party in ("bank", "telco")}
MODELS = {party: json.loads((FOLDER / party / "model.json").read_text()) for party in DATA}


def test_stored_trees_score_as_they_did():
    scores = packfed.predict(FOLDER / "job.toml", DATA, model=FOLDER)
    stored = pl.read_csv(FOLDER / "scores.csv")
    assert scores["status"].equals(stored["status"])
    assert scores["prediction"].to_numpy() == pytest.approx(stored["prediction"], rel=1e-12)


def test_stored_checkpoints_resume_to_the_stored_trees(tmp_path):
    out = shutil.copytree(FOLDER / "stopped", tmp_path / "run")
    results = packfed.train(FOLDER / "job.toml", DATA, out=out, resume=True)
    logged = map(json.loads, (out / "bank/audit.jsonl").read_text().splitlines())
    assert {record["pass"] for record in logged if "pass" in record} == {3}
    assert results["telco"].model["trees"] == MODELS["telco"]["trees"]
    found, stored = (
        [node.get("value", 0) for tree in model["trees"] for node in tree]
        for model in (results["bank"].model, MODELS["bank"])
    )
    assert found == pytest.approx(stored, abs=1e-6)


def own_branch(model):
    return next(node for tree in model["trees"] for node in tree if "split" in node)


@pytest.mark.parametrize(
    ("party", "damage"),
    [
        ("bank", lambda model: model["trees"][0].pop()),
        ("bank", lambda model: model["trees"][0].clear()),
        ("bank", lambda model: model["trees"][0][0].update(left=0)),
        ("bank", lambda model: model["trees"][0][-1].pop("value")),
        ("bank", lambda model: model["trees"][0][-1].update(value=1e300)),
        ("bank", lambda model: model["trees"][0][0].update(party="shop")),
        ("bank", lambda model: model["alone"].pop("intercept")),
        ("bank", lambda model: model.pop("link")),
        ("bank", lambda model: own_branch(model["alone"])["split"].update(level="east")),
        ("telco", lambda model: own_branch(model)["split"].update(column="income")),
        ("telco", lambda model: own_branch(model).pop("split")),
    ],
)
def test_trees_that_would_score_wrongly_are_refused(party, damage):
    model = copy.deepcopy(MODELS[party])
    METHOD.decode_model(json.dumps(model).encode(), Path("model.json"))
    damage(model)
    with pytest.raises(packfed.InputError, match=r"model\.json is damaged"):
        METHOD.decode_model(json.dumps(model).encode(), Path("model.json"))
