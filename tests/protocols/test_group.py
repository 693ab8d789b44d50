"""`direct` among three or more parties, against the pooled fit."""

import numpy as np
import pytest
from scipy.special import expit

from packfed.errors import JointError
from packfed.job import Privacy, Settings
from packfed.models.waves import Waves
from packfed.protocols.direct import Checkpoint
from packfed.protocols.limits import Limits
from regressions import (
    Table,
    attempt_in_group,
    error,
    pooled_statsmodels,
    run_in_group,
    standardised,
    synthetic,
    with_weights_and_offsets,
)

both_models = pytest.mark.parametrize("model", ["linear", "logistic"])


def scores(table, fits):
    total = table.pooled @ np.concatenate([fit.coefficients for fit in fits])
    return total + sum(fit.intercept for fit in fits)


def pooled_loss(table, fits):
    s = scores(table, fits) + (0 if table.offsets is None else table.offsets)
    linear = table.model == "linear"
    losses = (s - table.labels) ** 2 / 2 if linear else np.logaddexp(0, s) - table.labels * s
    return np.average(losses, weights=table.weights)


def refusal(table, parties, **options):
    errors = attempt_in_group(table, parties, **options).errors
    assert [type(each) for each in errors.values()] == [JointError] * parties
    (message,) = {each.message for each in errors.values()}
    return message


@pytest.mark.parametrize("reach", [3, 21, 768])
def test_the_series_hold_under_any_mask(reach):
    waves, s = Waves(reach), np.linspace(-reach, reach, 2001)
    mask = np.random.default_rng(0).integers(2**64, size=len(s), dtype=np.uint64)
    angles = waves.angles(waves.phases(s / 3) + mask) + waves.angles(waves.phases(s / 1.5) - mask)
    assert 0.5 + waves.of_sigmoid @ np.sin(angles) == pytest.approx(expit(s), abs=2e-5)
    softplus = s / 2 + np.log(2) + waves.of_softplus @ (1 - np.cos(angles))
    assert softplus == pytest.approx(np.logaddexp(0, s), abs=2e-5)


@pytest.mark.parametrize(
    ("model", "parties", "l2"),
    [("linear", 3, 1.0), ("logistic", 3, 1.0), ("logistic", 5, 0.0), ("linear", 8, 0.0)],
)
def test_equals_the_pooled_fit(model, parties, l2):
    table = synthetic(model, rows=800, columns=max(6, 2 * parties - 2))
    fits = run_in_group(table, parties, l2=l2).fits
    assert all(fit.converged and fit.history == fits[0].history for fit in fits)
    assert error(table, *fits, l2=l2) < 2.5e-4
    assert fits[0].loss == pytest.approx(pooled_loss(table, fits), rel=1e-4)


@both_models
def test_weights_and_offsets_give_the_unpenalised_optimum(model):
    table = with_weights_and_offsets(synthetic(model), 50.0)
    fits = run_in_group(table, 4, l2=0.0).fits
    expected = pooled_statsmodels(table).params
    unit = table.labels.std() if model == "linear" else 1
    assert standardised(table, *fits) == pytest.approx(expected, abs=2.5e-4 * unit)
    assert fits[0].loss == pytest.approx(pooled_loss(table, fits), rel=1e-4)


@pytest.mark.parametrize("party", [0, 2])
def test_one_partys_extreme_scores_are_clamped_and_still_counted_in_the_loss(party):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    labels = 1.0 * (2 * x.sum(axis=1) > rng.logistic(size=2000))
    x[:2, party], labels[:2] = [1000, -20], 1  # one row far out, and one misclassified
    table = Table("logistic", x[:, :1], x[:, 1:], labels)
    fits = run_in_group(table, 3).fits
    assert error(table, *fits) < 1e-3
    assert fits[0].loss == pytest.approx(pooled_loss(table, fits), rel=1e-4)


def test_scores_past_the_widest_period_are_refused(monkeypatch):
    monkeypatch.setattr("packfed.protocols.direct.group_link.WIDEST_REACH", 4)
    assert "out of range" in refusal(synthetic("logistic", signal=3), 3)


def test_every_party_is_warned_of_a_separable_label():
    fits = run_in_group(synthetic("logistic", rows=400, signal=1e6), 3).fits
    assert all(fit.separable and np.isfinite(fit.coefficients).all() for fit in fits)


@both_models
def test_a_run_resumes_from_the_last_pass_that_all_saved(model):
    table, saved = synthetic(model), {name: [] for name in ("holder", "p1", "p2")}
    run_in_group(table, 3, hooks={name: {"on_pass": kept.append} for name, kept in saved.items()})
    hooks = {
        name: {
            "resume": Checkpoint.model_validate_json(saved[name][at].checkpoint.model_dump_json())
        }
        for name, at in zip(saved, [4, 4, 3], strict=True)
    }
    run = run_in_group(table, 3, hooks=hooks)
    assert error(table, *run.fits) < 2.5e-4
    for audit in run.audits.values():
        assert min(record["pass"] for record in audit if "pass" in record) == 5


def test_a_partner_with_no_column_is_named():
    assert refusal(synthetic("linear", columns=4), 4).startswith("p3 would add no usable column")


def test_the_limits_are_those_of_the_widest_party():
    assert "partners' 2, 1: privacy.min_rows" in refusal(synthetic("linear", rows=59), 3)
    rare = synthetic("logistic").but(labels=1.0 * (np.arange(600) < 3))
    assert "min_events_per_column = 2 needs 4" in refusal(rare, 3)


def test_the_budget_protects_one_partner_from_another():
    job = Settings.model_validate({"model": "linear"}), Privacy()
    limits = Limits.among(*job, 9, [1, 40, 5])
    assert limits.rows == 4 * 20 * 40 + 1  # 40 sums a pass, against one column's cells
    assert [limits.passes(rows) for rows in (limits.rows - 1, limits.rows)] == [19, 20]
