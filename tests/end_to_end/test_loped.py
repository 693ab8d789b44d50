"""Whole `loped` runs: exactness, owners that come and go, and tables that must be refused."""

import json
import re
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.datasets import load_wine
from sklearn.linear_model import Ridge

import packfed
from end_to_end.harness import Desk, succeed
from packfed.api.calls import Call
from packfed.api.console import Console
from packfed.cli.check import check
from packfed.errors import InputError, JointError, PeerError
from packfed.job import load_job
from packfed.net import keygen
from packfed.protocols.loped.unknowns import Unknowns
from sites import in_background
from study import NO_LIMITS, PATIENCE, Study, dealt, decimals, exact_ridge, train

STORED = Path(__file__).parents[1] / "formats" / "1" / "loped"
SMALL = decimals(90, {"u": 2, "v": 1, "y": 2})


def parameters(model):
    return [model["intercept"], *model["coefficients"].values()]


def expected_for_small():
    return list(map(float, exact_ridge([SMALL["u"], SMALL["v"]], SMALL["y"])[0]))


def test_the_fractions_are_those_of_exact_arithmetic(tmp_path, monkeypatch):
    """With weights, an offset, a penalty, and levels that the owners do not share."""
    found, model = [], Unknowns.model
    monkeypatch.setattr(Unknowns, "model", lambda *given: found.append(given) or model(*given))
    frame = decimals(150, {"long": 31, "whole": 0, "y": 4, "w": 2, "base": 1}).with_columns(
        pl.col("w").str.strip_prefix("-"),
        site=pl.Series(["north"] * 30 + ["west"] * 3 + ["south"] * 70 + ["east"] * 47),
        flag=pl.Series(["1"] * 4 + ["0"] * 146),
    )
    tables = dealt(frame, 40, 60)
    tables["b"] = tables["b"].select(reversed(frame.columns))
    tables["c"].write_csv(tmp_path / "c.csv")
    tables["c"] = tmp_path / "c.csv"
    results = train(tmp_path, tables, {"l2": 0.1}, weight="w", offset="base")

    columns = {name: list(frame[name]) for name in ("long", "whole")}
    columns |= {f"site={s}": list((frame["site"] == s).cast(int)) for s in ("east", "north")}
    labels = [Fraction(y) - Fraction(base) for y, base in frame["y", "base"].rows()]
    (intercept, *exact), loss = exact_ridge(list(columns.values()), labels, "0.1", list(frame["w"]))
    [(_, solution, _)] = found
    assert sorted(solution[2:]) == sorted([intercept, *exact])
    for owner in "abc":
        model, run = results[owner].model, results[owner].run
        assert model["intercept"] == float(intercept)
        assert model["coefficients"] == dict(zip(columns, map(float, exact), strict=True))
        assert (run["rows"], run["metrics"]["training_loss"]) == (150, float(loss))
        assert any('"flag" was left out' in note for note in run["notes"])
    assert results["hub"].model == results["keys"].model == {}


def test_it_is_scikit_learns_ridge_on_doubles(tmp_path):
    wine = pl.DataFrame(load_wine().data[:, :8], schema=list("ystuvwxz"))
    wine = wine.with_columns(pl.col("s") / 7)  # seventeen digits
    model = train(tmp_path, dealt(wine, 50), {"l2": 2.5})["a"].model
    ridge = Ridge(alpha=2.5).fit(wine.drop("y").to_numpy(), wine["y"])
    assert parameters(model) == pytest.approx([ridge.intercept_, *ridge.coef_], abs=1e-10)


def test_longley_has_nists_certified_digits(tmp_path):
    """The values are from NIST's Statistical Reference Datasets."""
    certified = [-3482258.63459582, 15.0618722713733, -0.358191792925910e-01, -2.02022980381683]
    certified += [-1.03322686717359, -0.511041056535807e-01, 1829.15146461355]
    data = sm.datasets.longley.load_pandas().data
    frame = pl.DataFrame({"y" if c == "TOTEMP" else c: data[c].to_numpy() for c in data})
    model = train(tmp_path, dealt(frame, 1, 9), {}, NO_LIMITS)["a"].model
    assert parameters(model) == pytest.approx(certified, rel=1e-14, abs=0)


def test_rounding_is_a_setting_and_the_intercept_too(tmp_path):
    frame = decimals(60, {"u": 5, "y": 4}).with_columns(one=pl.lit("1"))
    model = train(tmp_path, dealt(frame, 20), {"decimals": 2, "intercept": False})["b"].model
    u, y, one = ([round(Fraction(cell), 2) for cell in column] for column in frame)
    exact, _ = exact_ridge([u, one], y, intercept=False)
    assert parameters(model) == [0, *map(float, exact)]


def test_an_owner_uploads_leaves_and_fetches_even_after_the_servers_restart(tmp_path):
    def interrupt(event):
        if getattr(event, "name", "").startswith("uploaded"):
            raise KeyboardInterrupt

    def stop_when_a_alone_lacks_it(event):
        if (getattr(event, "name", ""), getattr(event, "detail", "")) == (
            "handing out the model",
            "waiting for a",
        ):
            raise KeyboardInterrupt

    with_a_constant = SMALL.with_columns(same=pl.lit("2.5"))  # which is left out
    with Study(tmp_path, dealt(with_a_constant, 30, 60)) as study:
        hub, keys = study.start("hub", watch=stop_when_a_alone_lacks_it), study.start("keys")
        assert isinstance(study.start("b", watch=interrupt).exception(PATIENCE), KeyboardInterrupt)
        with pytest.raises(PeerError, match=r"hub has the upload, but no model yet: .* for c\n"):
            study.start("a", wait=0).result(PATIENCE)
        with pytest.raises(InputError, match="hub already has a's upload"):
            study.start("a").result(PATIENCE)
        stayed = [study.start("c"), study.start("b", resume=True)]
        first, second = (party.result(PATIENCE) for party in stayed)
        assert keys.result(PATIENCE).run["run_id"] == first.run["run_id"]
        assert isinstance(hub.exception(PATIENCE), KeyboardInterrupt)

        servers = study.servers(resume=True)
        late = study.start("a", resume=True).result(PATIENCE)
        assert {s.result(PATIENCE).run["run_id"] for s in servers.values()} == {late.run["run_id"]}
        assert study.start("b", resume=True).result(PATIENCE) == second
    for result in first, second, late:
        assert parameters(result.model) == expected_for_small()
    assert [line["disclosure"] for line in study.audit("a")].count("columns") == 1
    assert not list(study.out.glob("*/checkpoint.json"))


def test_an_absent_owner_is_named_and_resuming_uploads_again(tmp_path):
    with Study(tmp_path, dealt(SMALL, 30)) as study:
        servers = study.servers()
        assert isinstance(study.start("a", wait=0).exception(PATIENCE), PeerError)
        study.tables["b"], mended = SMALL.clear(), study.tables["b"]
        assert "has a header but no rows" in study.start("b").exception(PATIENCE).message
        for server in servers.values():
            assert isinstance(server.exception(PATIENCE), PeerError)
            assert "b stopped: its table cannot be read" in server.exception().message

        study.tables["b"] = mended
        parties = study.servers(resume=True) | {o: study.start(o, resume=True) for o in "ab"}
        results = {name: party.result(PATIENCE) for name, party in parties.items()}
    assert parameters(results["a"].model) == expected_for_small()


WIDE = decimals(9, {f"x{i}": 0 for i in range(60)} | {"y": 0})


@pytest.mark.parametrize(
    ("frame", "change", "cause"),
    [
        (SMALL, lambda t: t.rename({"v": "w"}), r"columns differ from [ab]'s: it lacks \"[vw]\""),
        (SMALL, lambda t: t.with_columns(v=pl.lit("x")), r"\"v\" holds .*text at b"),
        (SMALL[:39], lambda t: t, "39 training rows are too few for 2 columns"),
        (WIDE, lambda t: t.with_columns(x3=pl.lit("1e99")), r"^b's numbers are too long\D*$"),
        (
            SMALL.with_columns(z=pl.col("v").cast(pl.Decimal(9, 1)) * 2 + 1),
            lambda t: t,
            'collinear.*: "z" is determined by "v" and the intercept$',
        ),
    ],
)
def test_every_party_is_told_the_cause_and_none_gets_a_model(tmp_path, frame, change, cause):
    tables = dealt(frame, 5)
    with Study(tmp_path, tables | {"b": change(tables["b"])}) as study:
        errors = study.errors()
    assert {type(error) for error in errors.values()} == {JointError}
    (message,) = {error.message for error in errors.values()}
    assert re.search(cause, message)
    assert not list(study.out.glob("*/model.json"))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (SMALL.select("y", "v", "u"), None),
        (SMALL.drop("v"), "b's columns differ from a's: it lacks \"v\""),
        (SMALL.with_columns(v=pl.lit("x")), 'column "v" holds text at b, and numbers at a'),
    ],
)
def test_check_compares_the_owners_columns(tmp_path, table, cause):
    with Study(tmp_path, {"a": SMALL, "b": table}) as study:
        job = load_job(study.document)

        def checking(party):
            call = Call(job, study.tables.get(party), party, tmp_path / f"{party}.key", PATIENCE)
            return in_background(lambda: check(call, party, Console()))

        errors = [party.exception(PATIENCE) for party in [*map(checking, job.parties)]]
    assert [error and error.message for error in errors] == [cause] * 4


def test_an_owner_encrypts_under_no_key_but_the_arbiters(tmp_path):
    with Study(tmp_path, dealt(SMALL, 30)) as study:
        servers = study.servers()
        other = keygen("other", tmp_path).certificate.path
        study.document["parties"]["keys"]["certificate"] = str(other)
        with pytest.raises(PeerError, match="the key that hub passed on is not signed by keys"):
            study.start("a").result(PATIENCE)
        for party in study.start("b"), *servers.values():
            assert isinstance(party.exception(PATIENCE), PeerError)


JOB = """\
[job]
model = "linear"
partition = "horizontal"
holdout = 0.2
[parties.a]
label = "y"
[parties.b]
label = "y"
[parties.hub]
role = "aggregator"
[parties.keys]
role = "arbiter"
"""


def test_the_commands_check_rehearse_report_and_score(tmp_path):
    frame = SMALL.rename({"v": "<b>v"})
    with Desk(tmp_path) as desk:
        (tmp_path / "job.toml").write_text(JOB)
        for name, table in dealt(frame, 45).items():
            table.write_csv(tmp_path / f"{name}.csv")
        checked = desk.run("check job.toml --as a --data a.csv")
        trained = desk.run("train job.toml --data a=a.csv --data b=b.csv --out run")
        succeed(checked, trained)
        model, run = desk.json("run/a/model.json"), desk.json("run/a/run.json")
    assert "hub and keys must not collude" in checked.out
    assert 0 < run["held_out"] == 45 - run["own_rows"]
    assert run["metrics"]["rmse"] > 0
    assert 1e6 < run["bytes_sent"]["train"] < 2e6
    page = (tmp_path / "run/a/report.html").read_text()
    assert "&lt;b&gt;v" in page
    assert "<b>v" not in page
    scores = packfed.predict(tmp_path / "job.toml", party="a", data=frame, model=tmp_path / "run")
    features = frame.drop("y").cast(pl.Float64).to_numpy()
    expected = np.c_[np.ones(frame.height), features] @ parameters(model)
    assert scores["prediction"].to_numpy() == pytest.approx(expected, rel=1e-12)


def test_a_stored_run_is_handed_out_and_scores_alike(tmp_path):
    stored = json.loads((STORED / "a" / "model.json").read_text())
    with Study(tmp_path, {name: STORED / f"{name}.csv" for name in "ab"}) as study:
        shutil.copytree(STORED / "stopped", study.out)
        hub = study.start("hub", resume=True)
        fetched = study.start("b", resume=True).result(PATIENCE)
        hub.result(PATIENCE)
    u, v, y = pl.concat(pl.read_csv(path, infer_schema=False) for path in study.tables.values())
    exact = list(map(float, exact_ridge([u, v], y)[0]))
    assert parameters(fetched.model) == parameters(stored) == exact
    assert not fetched.run["warnings"]
    row = pl.DataFrame({"u": [1.0], "v": [1.0]})
    scores = packfed.predict(study.document, party="a", data=row, model=STORED)
    assert scores["prediction"][0] == pytest.approx(sum(exact), rel=1e-12)


@pytest.mark.parametrize(
    "setting", [{"scheme": "paillier"}, {"standard_errors": True}, {"decimals": -1}, {"l2": 1e-200}]
)
def test_a_setting_that_loped_lacks_is_refused(tmp_path, setting):
    with Study(tmp_path, dealt(SMALL, 30), {"protocol": "loped", **setting}) as study:
        pass
    with pytest.raises(InputError, match=next(iter(setting))):
        load_job(study.document)
