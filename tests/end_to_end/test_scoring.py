import json

import numpy as np
import pandas as pd
import pytest

import packfed
from end_to_end.harness import PATIENCE, succeed
from end_to_end.test_boosting import at_sites
from end_to_end.test_training import ALL, OWN, encoded, logistic, pooled

PREDICT = "predict --model run --out scores.csv"


def read_scores(desk):
    return pd.read_csv(desk.folder / "scores.csv", dtype={"customer": str})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_two_sites_score_shared_rows_jointly_and_the_rest_alone(scorer):
    bank, model = scorer.tables["bank"], contents(scorer.folder / "run")
    scorer.save("bank.csv", bank[["region", "<script>", "customer", "income"]])
    succeed(*scorer.both(PREDICT, telco={"line": "predict --model run --out telco/part"}))

    scores = read_scores(scorer)
    assert list(scores) == ["customer", "prediction", "status"]
    assert scores["customer"].tolist() == ["'=1+1", *bank["customer"][1:]]
    assert scores["status"].tolist() == ["alone"] * 50 + ["joint"] * 600
    for parts, columns, rows in [
        (pooled(**scorer.tables), ALL, slice(50, None)),
        (encoded(bank), OWN, slice(50)),
    ]:
        every = pd.concat(parts).set_index("customer").loc[bank["customer"][rows]]
        expected = logistic(parts[0], columns).predict_proba(every[columns])[:, 1]
        assert scores["prediction"][rows].to_numpy() == pytest.approx(expected, abs=1e-3)

    run_id = scorer.json("run/bank/model.json")["run_id"]
    for out in ["scores.csv", "telco/part"]:
        record = scorer.json(f"{out}.run.json")
        assert (record["run_id"], record["rows"], record["joint"]) == (run_id, 650, 600)
        logged = [line["disclosure"] for line in scorer.audit(f"{out}.audit.jsonl")]
        assert logged == ["id-count", "shared-ids", "scores"]
    assert not (scorer.folder / "telco/part").exists()
    assert contents(scorer.folder / "run") == model


def test_a_row_scores_alike_in_any_batch(scorer, capsys):
    def predict(bank, telco):
        data = {"bank": bank, "telco": telco}
        return packfed.predict(scorer.folder / "job.toml", data, model=scorer.folder / "run")

    bank, telco = scorer.tables.values()
    whole = predict(bank, scorer.folder / "telco.csv")
    assert whole.index.equals(bank.index)
    assert whole["customer"][0] == "=1+1"
    one = predict(bank.loc[[77]], telco.loc[[77, 77]])
    pd.testing.assert_frame_equal(one, whole.loc[[77]], check_exact=True)

    north = bank.index[bank["region"] == "north"][0]
    odd = bank.loc[[77, 3, north, 3, 77, 4, 5]].copy()
    odd.loc[north, "region"], odd.loc[4, "customer"] = "mars", None
    capsys.readouterr()
    found = predict(odd, telco)
    assert np.array_equal(found["prediction"], whole["prediction"][odd.index])
    assert found["status"].tolist() == whole["status"][odd.index].tolist()
    said = capsys.readouterr().err
    assert '"mars"' in said
    assert "only 29% of the rows were scored jointly, against 92%" in said
    assert list(scorer.folder.glob("*.jsonl")) == []


def test_parts_of_different_runs_are_refused(scorer):
    path = scorer.folder / "run/telco/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"run_id": "0" * 32}))
    for ended in scorer.both(PREDICT):
        assert ended.status == 2
        assert "parts are from different runs" in ended.error
    assert not (scorer.folder / "scores.csv").exists()


def test_an_absent_column_is_refused_by_name_locally(scorer):
    scorer.save("telco.csv", scorer.tables["telco"].drop(columns="calls"))
    bank = scorer.party("bank", PREDICT)
    bank.wait_for("listening")
    telco, bank = scorer.party("telco", PREDICT).end(), bank.end()
    assert (bank.status, telco.status) == (3, 2)
    assert '"calls"' in telco.error
    assert "calls" not in bank.err


def test_a_partner_may_not_give_one_id_two_scores(scorer):
    scorer.save("telco.csv", scorer.tables["telco"].loc[[77, 77]].assign(calls=[1, 2]))
    ended = scorer.rehearse(PREDICT).end()
    assert ended.status == 2
    assert 'id "id-00077" appears more than once' in ended.error


def test_scores_are_replaced_only_on_request(scorer):
    (scorer.folder / "scores.csv").write_text("precious")
    assert "scores.csv already exists" in scorer.rehearse(PREDICT).end().error
    assert (scorer.folder / "scores.csv").read_text() == "precious"
    scorer.save("telco.csv", scorer.tables["telco"][:0])
    succeed(scorer.rehearse(f"{PREDICT} --force").end())
    assert set(read_scores(scorer)["status"]) == {"alone"}
    assert scorer.json("scores.csv.run.json")["party"] == "bank"


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("logistic", ""),
        ("boost", "trees = 4\ndepth = 3"),
        ("network", "width = 2\nhidden = []\nepochs = 1\nbatch = 256"),
    ],
)
def test_categories_need_no_held_out_row_no_joint_row_and_no_alone_row(desk, model, settings):
    bank, telco = desk.tables["bank"], desk.tables["telco"]
    telco = telco.assign(calls=np.where(telco["calls"] > 40, "many", "few"))
    desk.write_job(model=model, settings=settings)
    job, run = desk.folder / "job.toml", desk.folder / "run"
    job.write_text(job.read_text().replace("holdout = 0.25", ""))

    def both(function, rows, **options):
        sites = at_sites(desk, function, {"bank": bank[rows], "telco": telco}, **options)
        return [site.result(PATIENCE) for site in sites]

    both(packfed.train, slice(None), out=run)
    scores, _ = both(packfed.predict, slice(None), model=run)
    for status in "joint", "alone":
        rows = (scores["status"] == status).to_numpy()
        part, _ = both(packfed.predict, rows, model=run)
        assert set(part["status"]) == {status}
        np.testing.assert_allclose(part["prediction"], scores["prediction"][rows], atol=1e-6)
