"""Poisson regression under `direct`, against scikit-learn and statsmodels."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_poisson_deviance

from packfed.errors import JointError
from packfed.job import Settings, load_job
from packfed.models.fit import fit_alone
from packfed.runs.check import examine
from regressions import Table, error, fit_jointly, pooled_statsmodels, synthetic

PLAIN = synthetic("poisson")


def exposed(typical, spread):
    rng = np.random.default_rng(1)
    exposure = typical * rng.lognormal(0, spread, 600)
    labels = 1.0 * rng.poisson((PLAIN.labels + 0.1) * exposure)
    return PLAIN.but(labels=labels, offsets=np.log(exposure))


def with_outlier(side, row, deviations):
    columns = getattr(PLAIN, side).copy()
    columns[row, 0] += deviations * columns[:, 0].std()
    return PLAIN.but(**{side: columns})


def spread_out(deviation):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(600, 2))
    return Table("poisson", x[:, :1], x[:, 1:], 1.0 * rng.poisson(np.exp(deviation * x.sum(1))))


RNG = np.random.default_rng(3)
TABLES = {
    "plain": PLAIN,
    "rare events": exposed(0.02, 1),
    "large counts": exposed(1e4, 2),
    "weights": exposed(1, 1).but(weights=RNG.lognormal(size=600) * (RNG.random(600) < 0.9)),
    "outlier on the largest count": with_outlier("partner", PLAIN.labels.argmax(), 1000),
    "outlier on a zero": with_outlier("partner", PLAIN.labels.argmin(), -1000),
    "the label holder's outlier": with_outlier("holder", PLAIN.labels.argmin(), 1000),
    "means over eight orders": spread_out(2),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_fit_and_its_loss_are_the_pooled_ones(name):
    table = TABLES[name]
    holder, partner = fit_jointly(table)
    alone = fit_alone(table.pooled, table.outcome, Settings.model_validate({"model": "poisson"}))
    assert holder.converged
    assert max(error(table, holder, partner), error(table, alone)) < 2.5e-4
    scores = table.pooled @ np.r_[holder.coefficients, partner.coefficients]
    scores += holder.intercept + partner.intercept + (0 if table.offsets is None else table.offsets)
    deviance = mean_poisson_deviance(table.labels, np.exp(scores), sample_weight=table.weights)
    assert [holder.loss, alone.loss] == pytest.approx([deviance / 2] * 2, rel=1e-3)


@pytest.mark.parametrize("kind", [True, "robust"])
@pytest.mark.parametrize("name", ["rare events", "large counts", "weights"])
def test_standard_errors(name, kind):
    table = TABLES[name]
    fits = fit_jointly(table, l2=0.0, standard_errors=kind)
    errors = np.concatenate([fit.inference.standard_errors for fit in fits])
    expected = pooled_statsmodels(table, kind).bse[1:]
    assert errors * table.pooled.std(axis=0) == pytest.approx(expected, rel=1e-3)


def test_robust_errors_stay_right_when_a_factor_is_huge():
    table = spread_out(0.5)
    row = table.labels.argmin()
    # That row's count is 0 and its mean underflows, so the fit is the one without it.
    rest = Table(
        "poisson", *(np.delete(x, row, 0) for x in (table.holder, table.partner, table.labels))
    )
    table.partner[row] = -35_000
    holder, _ = fit_jointly(table, l2=0.0, standard_errors="robust")
    found = holder.inference.standard_errors[0] * rest.holder.std()
    assert found == pytest.approx(pooled_statsmodels(rest, "robust").bse[1], rel=0.01)


def test_means_too_wide_for_the_arithmetic_are_refused():
    """The partner's scores would have to cancel offsets of 40."""
    x = np.random.default_rng(4).uniform(-1, 1, (600, 2))
    table = Table("poisson", x[:, :1], x[:, 1:], PLAIN.labels, offsets=-40 * x[:, 1])
    with pytest.raises(JointError, match="too wide a range"):
        fit_jointly(table)


def test_too_few_counts_above_zero_are_refused_whatever_the_offsets():
    table = exposed(1, 1).but(labels=1.0 * (np.arange(600) < 5))
    with pytest.raises(JointError, match="min_events_per_column"):
        fit_jointly(table)


@pytest.mark.parametrize("model", ["poisson", "linear"])
def test_check_counts_the_events_that_training_needs(model):
    parties = {"a": {"id": "id", "label": "y"}, "b": {"id": "id"}}
    job = load_job({"job": {"model": model}, "parties": parties})
    data = pl.DataFrame({"y": np.maximum(5 - np.arange(600), 0), "x": PLAIN.holder[:, 0]})
    findings = examine(job, "a", data.with_row_index("id"), print)
    assert (findings.events, findings.widths_that_fit()) == (5, [1, 2])
