"""Boosted trees through the commands and the Python calls."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import packfed
from end_to_end.harness import PARTIES, PATIENCE, Desk, stopped_at, succeed
from packfed.job import load_job
from packfed.models.tensors import StoredArray
from packfed.runs.folder import RunFolder
from packfed.tables import holdout, read_training

SETTINGS = "trees = 6\ndepth = 3\nlearning_rate = 0.4"


def at_sites(desk, function, data=None, **options):
    """Futures of a Python call at both parties, in this process."""

    def work(call):
        site = {"party": call.party, "key": call.key, "wait": PATIENCE}
        table = data[call.party] if data else call.data
        return function(desk.folder / "job.toml", table, **site, **options)

    return desk.in_threads(work)


def held_out(desk, scores):
    """The labels and predictions of the shared rows that training held out."""
    table = read_training(desk.folder / "bank.csv", load_job(desk.folder / "job.toml"), "bank")
    rows = holdout(table.ids.keys, 0.25) & (scores["status"] == "joint").to_numpy()
    return table.labels[rows], scores["prediction"].to_numpy()[rows]


@pytest.fixture(scope="module")
def boosted(tmp_path_factory):
    with Desk(tmp_path_factory.mktemp("boosted")) as desk:
        desk.save("telco.csv", desk.tables["telco"].assign(same=1, blank=np.nan))
        desk.write_job(model="boost", settings=SETTINGS)
        desk.ended = desk.both("train --out run")
        succeed(*desk.ended)
        yield desk


def test_training_reports_to_each_party_on_its_own_columns(boosted):
    bank, telco = (boosted.json(f"run/{party}/run.json") for party in PARTIES)
    assert "finished 6 trees" in boosted.ended[0].err
    assert bank["metrics"]["auc"] > bank["metrics"]["alone"]["auc"] + 0.05
    assert next(iter(telco["importance"])) == "calls"
    assert sum(c["gain"] for c in bank["importance"].values()) == pytest.approx(
        bank["gains"]["bank"]
    )
    assert {f'column "{name}" was left out' for name in ("same", "blank")} <= {
        note.split(":")[0] for note in telco["notes"]
    }
    for party, foreign in (("bank", "calls"), ("telco", "income")):
        for path in (boosted.folder / "run" / party).iterdir():
            assert foreign not in path.read_text()
    page = (boosted.folder / "run/bank/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "Share of the gain" in page
    for run in (bank, telco):
        assert all(entry["times"] for entry in run["disclosures"])


def test_scores_are_trainings_own_in_any_batch(boosted, desk):
    shutil.copytree(boosted.folder / "run", desk.folder / "run")
    desk.write_job(model="boost", settings=SETTINGS)
    sites = at_sites(desk, packfed.predict, model=desk.folder / "run")
    scores, _ = (site.result(PATIENCE) for site in sites)
    assert list(scores["status"]) == ["alone"] * 50 + ["joint"] * 600
    auc = boosted.json("run/bank/run.json")["metrics"]["auc"]
    assert roc_auc_score(*held_out(desk, scores)) == pytest.approx(auc, abs=1e-12)

    rows = [300, 3, 200, 300, 90, 200]  # with repeats, and one that telco lacks
    bank, telco = desk.tables["bank"].iloc[rows].copy(), desk.tables["telco"]
    data = {"bank": bank.drop(columns="default"), "telco": pd.concat([telco, telco[:100]])}
    sites = at_sites(desk, packfed.predict, data, model=desk.folder / "run")
    again, nothing = (site.result(PATIENCE) for site in sites)
    assert nothing is None
    assert again["prediction"].to_numpy() == pytest.approx(
        scores["prediction"].to_numpy()[rows], abs=0
    )
    data["telco"] = pd.concat([telco, telco.assign(calls=0)])
    bank, telco = at_sites(desk, packfed.predict, data, model=desk.folder / "run")
    assert "more than once, with different values" in str(telco.exception(PATIENCE))
    assert isinstance(bank.exception(PATIENCE), packfed.PeerError)


def test_a_killed_run_resumes_at_the_last_finished_tree(boosted, desk):
    shutil.copy(boosted.folder / "telco.csv", desk.folder)
    desk.write_job(model="boost", settings=SETTINGS)
    bank, telco = desk.both("train --out run", telco=stopped_at("histograms:4"))
    assert (bank.status, telco.status) == (3, -9)
    for site in at_sites(desk, packfed.train, out=desk.folder / "run", resume=True):
        site.result(PATIENCE)
    for party in PARTIES:
        resumed, whole = (d.json(f"run/{party}/model.json") for d in (desk, boosted))
        assert resumed | {"run_id": ""} == whole | {"run_id": ""}
    audits = (d.audit("run/telco/audit.jsonl") for d in (desk, boosted))
    resumed, whole = (
        [a["pass"] for a in lines if a["disclosure"] == "histograms"] for lines in audits
    )
    assert resumed == whole


def test_three_parties_fit_a_weighted_quantity_and_stop_early(desk):
    bank, telco = desk.tables["bank"], desk.tables["telco"]
    calls = bank["customer"].map(telco.set_index("subscriber")["calls"]).fillna(40)
    noise = np.random.default_rng(0).normal(size=len(bank))
    bank = bank.assign(default=(calls > 42) * 5 + bank["income"] / 1e4 + noise, weight=2)
    desk.save("bank.csv", bank)
    settings = "trees = 40\ndepth = 3\nlearning_rate = 1.0\nearly_stopping = 2\nl2 = 0"
    desk.write_job(model="boost", settings=settings, bank='weight = "weight"')
    job = desk.folder / "job.toml"
    job.write_text(job.read_text() + '[parties.shop]\nid = "subscriber"\n')
    shop = telco[["subscriber", "ratio"]].assign(
        twice=2 * telco["ratio"].fillna(0.5), same=telco["ratio"]
    )
    data = {"bank": bank, "telco": telco[["subscriber", "calls"]], "shop": shop}
    result = packfed.train(job, data, out=desk.folder / "run")
    run = result["bank"].run
    assert run["passes"] + 2 == len(run["held_out_losses"]) < 40
    assert {len(result[party].model["trees"]) for party in data} == {run["passes"]}
    assert not any("determine" in note for note in result["shop"].run["notes"])
    scores = packfed.predict(job, data, model=desk.folder / "run")
    error = root_mean_squared_error(*held_out(desk, scores))
    assert error == pytest.approx(run["metrics"]["rmse"])
    assert error < 1.5


def test_a_label_that_the_shared_rows_all_have_is_refused(desk):
    desk.write_job(model="boost", settings=SETTINGS)
    desk.save("bank.csv", desk.tables["bank"].assign(default=["yes"] * 50 + ["no"] * 600))
    bank, telco = at_sites(desk, packfed.train, out=desk.folder / "run")
    assert "fewer than two values in the training rows" in str(bank.exception(PATIENCE))
    assert "its label does not vary" in str(telco.exception(PATIENCE))


def test_a_gpu_is_refused_on_rlwe_alone(desk):
    job = desk.folder / "job.toml"
    desk.write_job(model="boost", settings='scheme = "paillier"')
    assert load_job(job).settings.can_use("device")
    desk.write_job(model="boost")
    with pytest.raises(packfed.InputError, match="`device` is not supported"):
        packfed.train(job, desk.tables, out=desk.folder / "run", device="cuda")


@pytest.mark.parametrize(("key", "value"), [("scores", np.inf), ("kept", 9), ("losses", [np.nan])])
def test_a_damaged_checkpoint_is_refused(key, value, desk, monkeypatch):
    save = RunFolder.save_checkpoint

    def damage_and_stop(folder, origin, state):
        save(folder, origin, state)
        if not (state and "scores" in state):
            return
        saved = json.loads(folder.checkpoint.read_text())
        if key == "scores":
            rows = state["scores"]["scores"]["shape"]
            saved["state"][key]["scores"] = StoredArray.of(np.full(rows, value)).model_dump()
        else:
            saved["state"][key] = value
        folder.checkpoint.write_text(json.dumps(saved))
        raise packfed.InputError("stopped after one tree")

    desk.write_job(model="boost", settings="trees = 2\ndepth = 1")
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save_checkpoint", damage_and_stop)
        assert all(s.exception(PATIENCE) for s in at_sites(desk, packfed.train, out=desk.folder))
    bank, telco = at_sites(desk, packfed.train, out=desk.folder, resume=True)
    assert "checkpoint.json is damaged" in str(bank.exception(PATIENCE))
    assert isinstance(telco.exception(PATIENCE), packfed.PeerError)


def test_check_says_what_trees_disclose(desk):
    desk.write_job(model="boost", settings=SETTINGS)
    ended = desk.run("check job.toml --as telco --data telco.csv")
    succeed(ended)
    assert "which training rows are in each node" in " ".join(ended.out.split())
