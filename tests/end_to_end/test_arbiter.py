"""Three real sites with one open port, of which the notary holds the keys and no data."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from end_to_end.harness import PARTIES, PATIENCE, stopped_at, succeed
from end_to_end.test_training import ALL, by_name, pooled
from packfed.api import calls
from packfed.api.calls import Call
from packfed.api.console import Console
from packfed.cli.check import check
from packfed.errors import InputError, JointError, PeerError
from packfed.job import load_job
from packfed.net import keygen
from packfed.runs.check import examine, refuse_shortfall
from sites import in_background


def with_notary(desk, **changes):
    desk.write_job(**changes)
    with (desk.folder / "job.toml").open("a") as job:
        job.write('[parties.notary]\nrole = "arbiter"\ncertificate = "notary.crt"\n')
    return load_job(desk.folder / "job.toml")


def ridge(rows, labels, alpha):
    return make_pipeline(StandardScaler(), Ridge(alpha)).fit(rows[ALL], labels)


def test_check_train_resume_and_predict(desk, capsys):
    keygen("notary", desk.folder)
    job = with_notary(desk, settings='protocol = "arbiter"\npacking = "packvfl"')
    notary, folder = Call(job, None, "notary", desk.folder / "notary.key", PATIENCE), desk.folder

    def started(work, parties=PARTIES):
        return [*desk.in_threads(work, parties), in_background(lambda: work(notary))]

    for site in started(lambda call: check(call, call.party, Console())):
        site.result(PATIENCE)
    shown = " ".join(capsys.readouterr().out.split())
    assert shown.count("notary and telco must not collude") == shown.count("Taylor sigmoid") == 3

    killed = desk.party("telco", "train --out run", **stopped_at("gradient:4"))
    for site in started(lambda call: calls.train(call, folder / "run", print), ["bank"]):
        with pytest.raises(PeerError):
            site.result(PATIENCE)
    killed.end()  # until then, it may hold its folder
    for site in started(lambda call: calls.train(call, folder / "run", print, resume=True)):
        site.result(PATIENCE)
    scored, _ = desk.here(
        lambda call: calls.predict(call, folder / "run", None, print, force=False, wanted=True)
    )

    training, held_out = pooled(**desk.tables)
    scaler, fit = taylor = ridge(training, np.where(training["default"] == "yes", 2, -2), 4)
    assert by_name(desk, "coefficients") * scaler.scale_ == pytest.approx(fit.coef_, abs=1e-3)
    scores = pd.DataFrame(scored.to_dicts()).set_index("customer")["prediction"]
    expected = expit(taylor.predict(held_out[ALL]))
    assert scores[held_out["customer"]].to_numpy() == pytest.approx(expected, abs=1e-3)
    for party in (*PARTIES, "notary"):
        run, report = desk.json(f"run/{party}/run.json"), folder / f"run/{party}/report.html"
        assert run["resumed"]
        assert "Taylor sigmoid" in report.read_text()
        logged = {record["disclosure"] for record in desk.audit(f"run/{party}/audit.jsonl")}
        assert logged >= {each["name"] for each in run["disclosures"] if party in each["to"]}
        assert (party == "notary") == (logged == {"sizes", "passes"})
    assert not (folder / "run/notary/model.json").exists()


def test_a_rehearsal_in_mini_batches(desk):
    bank = desk.tables["bank"]
    bank = bank.assign(default=(bank["default"] == "yes") * 900 + bank["income"] / 50)
    desk.save("bank.csv", bank)
    with_notary(desk, model="linear", settings='protocol = "arbiter"\nbatch = 200')
    succeed(ended := desk.rehearse("train --out run").end())
    assert "Taylor" not in ended.err
    training, _ = pooled(bank, desk.tables["telco"])
    scaler, fit = ridge(training, training["default"], 1)
    found = by_name(desk, "coefficients") * scaler.scale_
    assert found == pytest.approx(fit.coef_, abs=1e-3 * training["default"].std())


def checked(desk, party, batch, others):
    job = with_notary(desk, settings=f'protocol = "arbiter"\nbatch = {batch}')
    findings = examine(job, party, desk.folder / f"{party}.csv", print)
    refuse_shortfall(findings, others)
    return findings


def test_check_holds_each_batch_to_the_rows_that_the_limits_need(desk):
    desk.save("telco.csv", desk.tables["telco"].drop(columns="ratio"))
    assert checked(desk, "telco", 0, {"bank": 2}).batches == 1
    assert checked(desk, "telco", 1000, {"bank": 2}).batches == 1
    with pytest.raises(JointError, match=r"rows, .* in each of 2 mini-batches") as refusal:
        checked(desk, "telco", 200, {"bank": 2})
    assert "job.batch" in refusal.value.hint
    with pytest.raises(InputError, match=r"mini-batches .* however many columns"):
        checked(desk, "telco", 30, None)


def test_check_holds_each_batch_to_the_events_and_to_min_cell(desk):
    bank, telco = desk.tables.values()
    desk.save("bank.csv", bank.assign(default=np.where(bank.index % 60, "no", "yes")))
    assert 6 <= checked(desk, "bank", 0, {"telco": 3}).events < 12
    with pytest.raises(JointError, match="6 of them of the rarer class in each of 2 mini"):
        checked(desk, "bank", 200, {"telco": 3})
    desk.save("telco.csv", telco.assign(roams=(telco.index % 35 == 0).astype(int)))
    checked(desk, "telco", 0, {"bank": 4})
    with pytest.raises(InputError, match=r'"roams" sets apart only 1\d rows among 2 batches'):
        checked(desk, "telco", 200, {"bank": 4})


def test_predict_says_so_if_only_the_arbiter_has_an_address(desk):
    with_notary(desk, settings='protocol = "arbiter"')
    path, address = desk.folder / "job.toml", f'address = "127.0.0.1:{desk.port}"\n'
    path.write_text(path.read_text().replace(address, "") + address)
    call = Call(load_job(path), desk.folder / "bank.csv", "bank", desk.folder / "bank.key", 0)
    with pytest.raises(InputError, match="only notary has an address") as refusal:
        calls.predict(call, desk.folder / "run", None, print, force=False, wanted=True)
    assert "give bank or telco an" in refusal.value.hint


def test_weights_and_a_job_with_no_arbiter_are_refused(desk):
    with pytest.raises(InputError, match="weight"):
        with_notary(desk, settings='protocol = "arbiter"', bank='weight = "income"').party("bank")
    desk.write_job(settings='protocol = "arbiter"')
    with pytest.raises(InputError, match="arbiter"):
        load_job(desk.folder / "job.toml")
