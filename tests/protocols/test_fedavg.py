"""`fedavg` regressions, against statsmodels and scikit-learn on the pooled table."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from hospitals import Federation, design, federate, hospitals, job_for, pooled
from packfed.errors import InputError, JointError, PeerError
from packfed.job import load_job
from packfed.runs.events import Stage

FAMILIES = {
    "linear": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}
PLAIN = {"exclude": ["w", "exposure"]}


def reference(frames, model, names, robust=False):
    frame = pooled(frames)
    x = design(frame, names)
    means, deviations = x.mean(axis=0), x.std(axis=0)
    weights = {"var_weights" if robust else "freq_weights": frame["w"]}
    columns = sm.add_constant((x - means) / deviations)
    glm = sm.GLM(frame["y"], columns, FAMILIES[model], frame["exposure"], **weights)
    fit = glm.fit(tol=1e-12, cov_type="HC0" if robust else "nonrobust", use_t=model == "linear")
    return fit, means, deviations


def assert_pooled(frames, model, robust=False):
    fit, means, deviations = reference(frames, model.model, list(model.coefficients), robust)
    coefficients = np.array(list(model.coefficients.values()))
    found = [model.intercept + coefficients @ means, *coefficients * deviations]
    np.testing.assert_allclose(found, fit.params, rtol=0, atol=1e-7)
    errors = np.array(list(model.standard_errors.values()))
    np.testing.assert_allclose(errors * deviations, fit.bse[1:], rtol=1e-6)
    return fit, deviations


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("errors", [True, "robust"])
@pytest.mark.parametrize("kind", FAMILIES)
def test_unlike_sites_reach_the_pooled_fit_and_its_errors(kind, errors):
    frames = hospitals(kind)
    run = Federation(frames, job_for(frames, kind, l2=0, standard_errors=errors)).train()
    model, found = run.results["site01"]
    assert found["converged"]
    assert (found["rows"], found["own_rows"], len(model.coefficients)) == (690, 150, 6)
    fit, deviations = assert_pooled(frames, model, errors == "robust")
    if errors is True:
        intervals = np.array(list(model.intervals.values())) * deviations[:, None]
        np.testing.assert_allclose(intervals, fit.conf_int()[1:], atol=1e-6)
        loss = fit.deviance / 2 / pooled(frames)["w"].sum()
        assert found["metrics"]["training_loss"] == pytest.approx(loss)
    for other in ("site00", "site02"):
        assert run.results[other][0].coefficients == model.coefficients


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_penalty_is_scikit_learns(kind):
    frames = hospitals(kind)
    model, _ = federate(frames, kind, keys={"weight": "w", "exclude": ["exposure"]}, l2=40.0)
    frame = pooled(frames)
    x = design(frame, model.coefficients)
    peer = {
        "linear": Ridge(alpha=40),
        "logistic": LogisticRegression(C=1 / 40, tol=1e-12),
        "poisson": PoissonRegressor(alpha=40 / frame["w"].sum(), tol=1e-12),
    }[kind].fit((x - x.mean(axis=0)) / x.std(axis=0), frame["y"], frame["w"])
    found = np.array(list(model.coefficients.values())) * x.std(axis=0)
    np.testing.assert_allclose(found, peer.coef_.ravel(), atol=1e-6)


def test_paillier_gives_the_same_model_bit_for_bit():
    frames = {name: f.drop(columns=["ward", "dose"]) for name, f in hospitals("linear").items()}
    models = [federate(frames, "linear", scheme=scheme)[0] for scheme in ("rlwe", "paillier")]
    assert models[0] == models[1]


def test_a_hundred_owners_of_a_few_rows_each():
    frames = hospitals("linear", [1, 2, 3, 9] * 25)
    frames = {name: frame.drop(columns=["income", "dose"]) for name, frame in frames.items()}
    model, _ = federate(frames, "linear", l2=0, standard_errors=True)
    assert len(model.coefficients) == 4
    assert_pooled(frames, model)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_units_do_not_matter(unit):
    frames = hospitals("linear")
    scaled = {
        name: frame.assign(age=frame["age"] * unit, y=frame["y"] * unit, w=frame["w"] * unit)
        for name, frame in frames.items()
    }
    keys = {"weight": "w", "exclude": ["exposure"]}
    plain, other = (federate(each, "linear", keys=keys, l2=0)[0] for each in (frames, scaled))
    assert other.coefficients["age"] == pytest.approx(plain.coefficients["age"])
    assert other.coefficients["dose"] / unit == pytest.approx(plain.coefficients["dose"])


def test_a_step_that_overshoots_is_taken_back():
    frames = hospitals("poisson")
    frames["site02"].loc[0, ["age", "y"]] = 400, 100_000
    model, found = federate(frames, "poisson", l2=0)
    norms = found["gradient_norms"]
    assert found["converged"]
    assert max(norms) > 100 * norms[0]
    frame = pooled(frames)
    x = design(frame, model.coefficients)
    means = np.exp(model.intercept + x @ list(model.coefficients.values()) + frame["exposure"])
    gradient = (frame["w"] * (means - frame["y"])) @ (x / x.std(axis=0))
    assert np.abs(gradient).max() < 1e-6 * frame["y"].sum()


def test_a_determined_column_is_left_out_and_named():
    frames = {name: f.assign(months=f["age"] * 12) for name, f in hospitals().items()}
    model, found = federate(frames, l2=0, standard_errors=True)
    assert found["notes"] == [
        'column "months" was left out: with l2 = 0, other columns determine it'
    ]
    assert_pooled(frames, model)


def test_separation_gives_a_finite_model_and_a_warning():
    frames = {name: f.assign(y=(f["age"] > 63) * 1) for name, f in hospitals().items()}
    model, found = federate(frames, keys=PLAIN, l2=0, standard_errors=True)
    assert not found["converged"]
    assert any("separate the label perfectly" in warning for warning in found["warnings"])
    assert model.standard_errors["age"] is None


def test_a_level_without_events_loses_only_its_own_error():
    frames = {n: f.assign(y=f["y"] * (f["ward"] != "<i>south</i>")) for n, f in hospitals().items()}
    model, found = federate(frames, l2=0, standard_errors=True)
    assert not found["converged"]
    assert [n for n, e in model.standard_errors.items() if e is None] == ["ward=<i>south</i>"]


@pytest.mark.parametrize(
    ("kind", "change", "privacy", "message"),
    [
        ("logistic", {}, {"min_rows_per_column": 116}, "690 training rows .* 6 columns.* 696"),
        ("logistic", {}, {"min_events_per_column": 100}, "min_events_per_column = 100 needs 600"),
        ("logistic", {"y": 0}, {}, "the label is the same"),
        ("poisson", {"y": 0}, {}, "the label is the same"),
        ("linear", {"y": 0.1, "exposure": 0}, {}, "the label, less any offset, is the same"),
    ],
)
def test_all_refuse_before_the_first_pass(kind, change, privacy, message):
    frames = {name: frame.assign(**change) for name, frame in hospitals(kind).items()}
    federation = Federation(frames, job_for(frames, kind, privacy=privacy))
    with pytest.raises(JointError, match=message):
        federation.train()
    assert "derivatives" not in {r["disclosure"] for log in federation.logs.values() for r in log}


@pytest.mark.parametrize("dropped", ["site00", "site02"])
def test_after_an_owner_drops_the_run_goes_on_to_the_same_model(dropped):
    def drop(party, event):
        if party == dropped and isinstance(event, Stage) and event.detail.startswith("pass 3"):
            raise KeyboardInterrupt

    frames = hospitals()
    federation = Federation(frames, job_for(frames), watch=drop)
    errors = federation.attempt().errors
    for party in errors.keys() - {dropped}:
        assert isinstance(errors[party], PeerError)
        assert dropped in errors[party].message
    assert len(errors) == 4

    federation.watch = lambda party, event: None
    federation.logs.clear()
    model, found = federation.train().results["site00"]
    assert model == federate(frames)[0]
    repeated = [r for r in federation.logs["site01"] if r["disclosure"] == "derivatives"]
    assert len(repeated) == found["passes"] - 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rounds": 5}, 'job.rounds is for model = "network" only'),
        ({"model": "network", "l2": 0, "standard_errors": True}, "for regressions only"),
        ({"packing": "safe"}, "job.packing"),
    ],
)
def test_settings_that_do_not_apply_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_job(job_for("ab", **settings))
