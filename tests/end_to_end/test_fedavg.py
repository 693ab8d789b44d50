"""`fedavg` between real sites on loopback: check, train, report, predict, and a killed owner."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import packfed
from end_to_end.harness import PATIENCE, stopped_at
from hospitals import design, federate, hospitals
from packfed.api.calls import Call
from packfed.api.console import Console
from packfed.cli.check import check
from packfed.job import load_job
from packfed.net import keygen
from sites import in_background

SETTINGS = {"l2": 0, "standard_errors": True, "holdout": 0.2}
OWNER = 'label = "y"\nweight = "w"\noffset = "exposure"\ncertificate = "{0}.crt"\n'


@pytest.fixture
def frames(desk):
    frames = hospitals()
    job = '[job]\nmodel = "logistic"\npartition = "horizontal"\n'
    job += "".join(f"{key} = {json.dumps(value)}\n" for key, value in SETTINGS.items())
    job += f'[parties.hub]\nrole = "aggregator"\naddress = "127.0.0.1:{desk.port}"\n'
    job += 'certificate = "hub.crt"\n'
    keygen("hub", desk.folder)
    for name, frame in frames.items():
        job += f"[parties.{name}]\n{OWNER.format(name)}"
        keygen(name, desk.folder)
        desk.save(f"{name}.csv", frame)
    (desk.folder / "job.toml").write_text(job)
    return frames


def start(desk, work, parties):
    """Futures of `work(party, data, key)`, each in a thread of this process."""
    data = {party: None if party == "hub" else desk.folder / f"{party}.csv" for party in parties}
    return {
        party: in_background(partial(work, party, data[party], desk.folder / f"{party}.key"))
        for party in parties
    }


def training(desk, **options):
    job, options = (
        desk.folder / "job.toml",
        options | {"out": desk.folder / "run", "wait": PATIENCE},
    )
    return lambda party, data, key: packfed.train(job, party=party, data=data, key=key, **options)


def test_a_killed_owner_is_named_and_the_run_resumes_to_the_whole_result(desk, frames):
    others = start(desk, training(desk), ["hub", "site00", "site01"])
    killed = desk.party("site02", "train --out run", **stopped_at("derivatives:3"))
    assert killed.end().status == -9
    errors = {party: future.exception(PATIENCE) for party, future in others.items()}
    assert [error.exit_status for error in errors.values()] == [3, 3, 3]
    assert "site02" in errors["hub"].message
    assert not list(desk.folder.glob("run/*/model.json"))

    futures = start(desk, training(desk, resume=True), ["hub", *frames])
    results = {party: future.result(PATIENCE)[party] for party, future in futures.items()}
    model, run = results["site00"].model, results["site00"].run
    expected, _ = federate(frames, **SETTINGS)
    assert model["coefficients"] == pytest.approx(expected.coefficients, rel=1e-9)
    assert model["standard_errors"] == pytest.approx(expected.standard_errors, rel=1e-9)
    assert run["resumed"]
    assert run["held_out"] + run["own_rows"] == 500
    assert run["metrics"]["auc"] > 0.6
    assert "job.rounds" not in run["job"]

    left = {path.name for path in (desk.folder / "run/hub").iterdir()}
    assert left == {"run.json", "report.html", "audit.jsonl"}
    assert {line["disclosure"] for line in desk.audit("run/hub/audit.jsonl")} == {"sizes", "tags"}
    report = (desk.folder / "run/site02/report.html").read_text(encoding="utf-8")
    assert "Odds ratio" in report
    assert "ward=&lt;i&gt;south" in report

    new = frames["site01"].drop(columns=["y", "w"])
    out = desk.folder / "scores.csv"
    packfed.predict(
        desk.folder / "job.toml", party="site02", data=new, model=desk.folder / "run", out=out
    )
    score = design(new, model["coefficients"]) @ list(model["coefficients"].values())
    wanted = expit(model["intercept"] + score + new["exposure"])
    np.testing.assert_allclose(pd.read_csv(out)["prediction"], wanted)


def test_check_names_a_site_with_other_columns(desk, frames, capsys):
    job = load_job(desk.folder / "job.toml")

    def checking(party, data, key):
        check(Call(job, data, party, key, PATIENCE), party, Console())

    for future in start(desk, checking, ["hub", *frames]).values():
        future.result(PATIENCE)
    assert "hub and any owner must not collude" in capsys.readouterr().out
    desk.save("site01.csv", frames["site01"].drop(columns="age"))
    futures = start(desk, checking, ["hub", *frames])
    errors = {party: future.exception(PATIENCE) for party, future in futures.items()}
    assert all(isinstance(error, packfed.PackfedError) for error in errors.values())
    assert errors["site00"].message == "site01's columns differ from site00's: it lacks \"age\""


def test_a_network_is_trained_reported_and_scored(desk, frames):
    pytest.importorskip("torch")
    job = desk.folder / "job.toml"
    text = job.read_text().replace('"logistic"', '"network"').replace("offset", "exclude")
    job.write_text(text.replace("standard_errors = true", "rounds = 2"))
    futures = start(desk, training(desk), ["hub", *frames])
    results = {party: future.result(PATIENCE)[party] for party, future in futures.items()}
    assert results["site00"].model["network"] == results["site02"].model["network"]
    assert len(results["site01"].run["losses"]) == 2
    report = (desk.folder / "run/site01/report.html").read_text(encoding="utf-8")
    assert "The network" in report
    assert "0.weight" in report
    scores = packfed.predict(job, party="site01", data=frames["site00"], model=desk.folder / "run")
    assert scores["prediction"].between(0, 1).sum() == 500
