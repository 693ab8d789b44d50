"""What an undisturbed run leaves, against scikit-learn and statsmodels on the pooled table."""

from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from end_to_end.harness import PARTIES, parameters, succeed
from packfed.api import calls
from packfed.job import load_job
from packfed.protocols.declarations import declared
from packfed.tables import holdout
from sites import connect_proxy

OWN = ["income", "<script>", "region=<b>west</b>", "region=south"]
ALL = [*OWN, "calls", "ratio", "ratio=(missing)"]


def encoded(frame):
    """The training rows and the held-out ones, encoded as the documentation says."""
    held = holdout(pl.Series(frame["customer"].tolist()), 0.25)
    frame = frame.assign(**{f"region={r}": frame["region"] == r for r in set(frame["region"])})
    if "ratio" in frame:
        frame["ratio=(missing)"] = frame["ratio"].isna()
        frame["ratio"] = frame["ratio"].fillna(frame["ratio"][~held].mean())
    return frame[~held], frame[held]


def pooled(bank, telco):
    return encoded(bank.merge(telco, left_on="customer", right_on="subscriber"))


def logistic(rows, columns):
    fit = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))
    return fit.fit(rows[columns], rows["default"])


def by_name(desk, key):
    bank, telco = (desk.json(f"run/{party}/model.json")[key] for party in PARTIES)
    return np.array([(bank | telco)[name] for name in ALL])


def test_the_model_is_the_pooled_one(trained):
    training, _ = pooled(**trained.tables)
    scaler, fit = logistic(training, ALL)
    standardised = by_name(trained, "coefficients") * scaler.scale_
    assert standardised == pytest.approx(fit.coef_[0], abs=1e-3)


def test_the_metrics_are_the_pooled_and_the_lone_models(trained):
    training, held_out = pooled(**trained.tables)
    joint, alone = logistic(training, ALL), logistic(encoded(trained.tables["bank"])[0], OWN)
    found = trained.json("run/bank/run.json")["metrics"]
    for metrics, fit, columns in [(found, joint, ALL), (found["alone"], alone, OWN)]:
        truth = held_out["default"], fit.predict_proba(held_out[columns])[:, 1]
        assert metrics["auc"] == pytest.approx(roc_auc_score(*truth), abs=1e-3)
        assert metrics["log_loss"] == pytest.approx(log_loss(*truth), abs=1e-4)
    loss = log_loss(training["default"], joint.predict_proba(training[ALL]))
    assert found["training_loss"] == pytest.approx(loss, abs=1e-4)


def test_each_party_has_its_record(trained):
    bank, telco = (trained.json(f"run/{party}/run.json") for party in PARTIES)
    for key in ["run_id", "job_hash", "rows", "passes"]:
        assert bank[key] == telco[key]
    assert bank["rows"] == len(pooled(**trained.tables)[0])
    assert bank["converged"] is True
    assert bank["data_hash"] != telco["data_hash"]
    assert list(bank["seconds"]) == ["read", "match", "train", "alone"]
    assert list(telco["bytes_sent"]) == ["match", "train"]
    assert min(telco["bytes_sent"].values()) > 650 * 32
    assert "metrics" not in telco
    for ended in trained.ended:
        assert "600 of 650 ids matched" in ended.err
        assert ended.out == ""


def test_a_folder_holds_no_id_and_nothing_of_the_other_party(trained):
    for party, theirs in [("bank", ["calls", '"ratio']), ("telco", ["income", "region", "yes"])]:
        saved = {path.name: path.read_text() for path in (trained.folder / "run" / party).iterdir()}
        assert sorted(saved) == ["audit.jsonl", "model.json", "report.html", "run.json"]
        for text in saved.values():
            assert [word for word in [*theirs, "id-0", "=1+1"] if word in text] == []


def test_the_audit_logs_agree_with_each_other_and_the_declaration(trained):
    declaration = declared(load_job(trained.folder / "job.toml").settings)
    unreached = {"clamped", "sketch", "sample-size", "sample-gradient", "step"}  # on a small table
    expected = {d.name: list(d.to) for d in declaration.disclosures if d.name not in unreached}
    for party in PARTIES:
        lines, run = (
            trained.audit(f"run/{party}/audit.jsonl"),
            trained.json(f"run/{party}/run.json"),
        )
        assert {line["disclosure"]: line["to"] for line in lines} == expected
        times = Counter(line["disclosure"] for line in lines)
        assert times == Counter({entry["name"]: entry["times"] for entry in run["disclosures"]})
        assert times["gradient"] == run["passes"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = Counter(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_is_offline_and_keeps_names_as_text(trained):
    page = Page((trained.folder / "run/bank/report.html").read_text())
    assert {"<script>", "region=<b>west</b>", "ROC curve", "Calibration"} <= set(page.texts)
    assert page.tags["script"] == 0
    assert page.tags["figure"] == 3
    assert not page.attributes & {"src", "href"}


def test_counts_over_an_exposure_are_trained_measured_and_scored(desk):
    rng, bank = np.random.default_rng(3), desk.tables["bank"]
    days = rng.integers(1, 365, len(bank))
    claims = rng.poisson(days / 100 * np.where(bank["default"] == "yes", 2, 0.5))
    desk.save("bank.csv", bank := bank.assign(default=claims, o=np.log(days)))
    desk.write_job(model="poisson", settings="l2 = 0\nstandard_errors = true", bank='offset = "o"')
    run = desk.folder / "run"
    desk.here(lambda call: calls.train(call, run, print))
    scored, _ = desk.here(
        lambda call: calls.predict(call, run, None, print, force=False, wanted=True)
    )

    rows, held_out = pooled(bank, desk.tables["telco"])
    x, new = (sm.add_constant(part[ALL].astype(float)) for part in (rows, held_out))
    fit = sm.GLM(rows["default"], x, sm.families.Poisson(), offset=rows["o"]).fit()
    assert by_name(desk, "standard_errors") == pytest.approx(fit.bse[ALL], rel=0.01)
    means = fit.predict(new, offset=held_out["o"]).to_numpy()
    scores = pd.DataFrame(scored.to_dicts()).set_index("customer")["prediction"]
    assert scores[held_out["customer"]].to_numpy() == pytest.approx(means, rel=1e-4)
    found = desk.json("run/bank/run.json")["metrics"]
    assert found["training_loss"] == pytest.approx(fit.deviance / len(rows) / 2, rel=1e-5)
    deviance = mean_poisson_deviance(held_out["default"], means)
    assert found["deviance"] == pytest.approx(deviance, rel=1e-4)
    assert "Held-out deviance" in (desk.folder / "run/bank/report.html").read_text()


@pytest.mark.parametrize(("model", "errors"), [("logistic", "true"), ("linear", '"robust"')])
def test_weights_offsets_and_standard_errors_are_statsmodels(desk, model, errors):
    rng = np.random.default_rng(2)
    bank = desk.tables["bank"].assign(w=rng.integers(1, 4, 650), o=rng.normal(0, 0.3, 650))
    bank["default"] = (bank["default"] == "yes") + (model == "linear") * rng.normal(size=650)
    desk.save("bank.csv", bank)
    settings = f"l2 = 0\nstandard_errors = {errors}"
    desk.write_job(model=model, settings=settings, bank='weight = "w"\noffset = "o"')
    succeed(desk.rehearse("train --out run").end())

    rows, held_out = pooled(bank, desk.tables["telco"])
    x = sm.add_constant(rows[ALL].astype(float))
    if model == "logistic":
        options = {"offset": rows["o"], "freq_weights": rows["w"]}
        fit = sm.GLM(rows["default"], x, sm.families.Binomial(), **options).fit()
    else:
        fit = sm.WLS(rows["default"] - rows["o"], x, rows["w"]).fit(cov_type="HC0")
        means = fit.predict(sm.add_constant(held_out[ALL].astype(float))) + held_out["o"]
        rmse = np.average((held_out["default"] - means) ** 2, weights=held_out["w"]) ** 0.5
        assert desk.json("run/bank/run.json")["metrics"]["rmse"] == pytest.approx(rmse, rel=1e-3)
    gaps = (by_name(desk, "coefficients") - fit.params[ALL]) * x[ALL].std()
    assert np.abs(gaps).max() < 1e-3
    assert by_name(desk, "standard_errors") == pytest.approx(fit.bse[ALL], rel=0.01)
    assert by_name(desk, "p_values") == pytest.approx(fit.pvalues[ALL], abs=0.01)
    widths = np.ptp(by_name(desk, "intervals"), axis=1)
    assert widths == pytest.approx(np.ptp(fit.conf_int().loc[ALL].to_numpy(), axis=1), rel=0.01)


def test_a_fit_that_did_not_converge_says_why(desk):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(2, 230))
    ids = pd.Series(range(230))
    desk.save("bank.csv", pd.DataFrame({"customer": ids, "a": x[0], "default": x.sum(axis=0) > 0}))
    desk.save("telco.csv", pd.DataFrame({"subscriber": ids, "b": x[1]}))
    desk.write_job(settings="l2 = 0")
    ended = desk.rehearse("train --out run").end()
    run = desk.json("run/bank/run.json")
    assert (ended.status, run["converged"]) == (0, False)
    assert f"warning: bank: the fit did not converge: {run['why_not_converged']}" in ended.err
    assert np.isfinite(parameters(desk)).all()
    assert "Not converged" in (desk.folder / "run/telco/report.html").read_text()


def test_a_dialler_that_starts_first_reaches_another_port_through_a_proxy(desk, trained):
    desk.write_job(address=f"bank.invalid:{desk.port}")
    desk.write_job("bank.toml", address="bank.invalid:7401")
    with connect_proxy() as proxy:
        environment = {"HTTPS_PROXY": f"http://{proxy.address}"}
        telco = desk.party("telco", "train --out run", environment=environment)
        telco.wait_for("waiting for bank")
        bank = desk.party("bank", f"train --out run --listen 127.0.0.1:{desk.port}", "bank.toml")
        succeed(bank.end(), telco.end())
    assert sum(map(len, proxy.carried)) > desk.json("run/bank/run.json")["bytes_sent"]["train"]
    assert parameters(desk) == pytest.approx(parameters(trained), rel=1e-9)
