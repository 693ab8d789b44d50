"""`direct`'s schedule for large tables, under real encryption."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from packfed.errors import InputError, PeerError
from packfed.job import Privacy, Settings
from packfed.models import samples
from packfed.models.design import whiten
from packfed.models.lbfgs import Stop
from packfed.models.links import LINKS, Outcome
from packfed.protocols.direct import Checkpoint, sampling
from packfed.protocols.direct.sampling import LARGE
from packfed.protocols.limits import Limits
from regressions import (
    attempt_jointly,
    error,
    fit_jointly,
    run_jointly,
    synthetic,
    with_weights_and_offsets,
)
from simulator import RecordedChannel

ROWS = LARGE + 1000
PARTIES = ("holder", "partner")


def table_of(model, rows=ROWS, **options):
    return synthetic(model, rows, **{"columns": 4, "signal": 0.5} | options)


@cache
def saving(model):
    saved = {party: [] for party in PARTIES}
    hooks = {party: {"on_pass": kept.append} for party, kept in saved.items()}
    run = run_jointly(table_of(model), scheme=None, l2=0.01, **hooks)
    return {party: run.results[party] for party in PARTIES}, saved


def reloaded(progress):
    return {"resume": Checkpoint.model_validate_json(progress.checkpoint.model_dump_json())}


@pytest.mark.parametrize("model", ["linear", "logistic", "poisson"])
def test_few_passes_give_the_pooled_fit_and_no_warning(model):
    """At this l2 the gradient's floor alone would leave a coefficient in doubt."""
    fits, saved = saving(model)
    assert error(table_of(model), *fits.values(), l2=0.01) < 3e-4
    for party, fit in fits.items():
        assert (fit.stop, fit.warnings) == (Stop.STEP, [])
        assert fit.passes <= 5
        done = [progress.done for progress in saved[party]]
        assert (done, done[-1]) == (sorted(done), 1)


def test_the_loss_that_the_last_pass_carries_is_the_models():
    table, (holder, partner) = table_of("logistic"), saving("logistic")[0].values()
    scores = table.holder @ holder.coefficients + table.partner @ partner.coefficients
    expected = log_loss(table.labels, expit(scores + holder.intercept + partner.intercept))
    assert holder.loss == pytest.approx(expected, rel=1e-4)


def test_what_the_sample_misses_is_fitted_too():
    """Levels of 30 rows, none of them in the sample, an outlier, weights and offsets."""
    table = with_weights_and_offsets(table_of("linear", 75_000), 1.0)
    levels, partner, labels = np.zeros((75_000, 2)), table.partner.copy(), table.labels.copy()
    levels[-30:, 0] = levels[-60:-30, 1] = 1
    partner[-99, 0] += 300 * partner[:, 0].std()
    labels += levels @ [3, -2] * labels.std()
    table = table.but(
        holder=np.c_[table.holder, levels[:, 0]],
        partner=np.c_[partner, levels[:, 1]],
        labels=labels,
    )
    fits = fit_jointly(table, scheme=None)
    assert fits[0].stop is Stop.STEP
    assert error(table.but(labels=labels - table.offsets), *fits) < 3e-4


def test_a_column_that_both_hold_is_found_and_warned_of():
    table = table_of("linear")
    table = table.but(partner=np.c_[table.partner, table.holder.sum(axis=1)])
    run = run_jointly(table, scheme=None, l2=1e-7)
    for party in PARTIES:
        assert run.results[party].stop is not Stop.STEP
        assert any("same column" in warning for warning in run.results[party].warnings)
    assert "sample-gradient" not in {record["disclosure"] for record in run.audits["partner"]}


@pytest.mark.parametrize(("at_holder", "at_partner"), [(1, 0), (-1, -1)])
def test_a_resumed_run_gives_the_same_model(at_holder, at_partner):
    fits, saved = saving("linear")
    holder, partner = saved["holder"][at_holder], saved["partner"][at_partner]
    hooks = {"holder": reloaded(holder), "partner": reloaded(partner)}
    run = run_jointly(table_of("linear"), scheme=None, l2=0.01, **hooks)
    for party in PARTIES:
        np.testing.assert_array_equal(run.results[party].coefficients, fits[party].coefficients)
    opened = Counter(record["disclosure"] for record in run.audits["holder"])
    assert (opened["sketch"], opened["gradient"]) == (0, fits["holder"].passes - partner.passes)


def test_a_search_that_began_without_the_schedule_goes_on_without_it(monkeypatch):
    saved, table = {party: [] for party in PARTIES}, table_of("linear", columns=2)
    with monkeypatch.context() as earlier:
        earlier.setattr(sampling, "LARGE", 10 * ROWS)
        hooks = {party: {"on_pass": kept.append} for party, kept in saved.items()}
        whole, _ = fit_jointly(table, scheme=None, **hooks)
    hooks = {party: reloaded(saved[party][-2]) for party in PARTIES}
    assert fit_jointly(table, scheme=None, **hooks)[0].history == whole.history


@pytest.mark.parametrize(
    "damage", [lambda totals: totals[1:], lambda totals: [1e300] * len(totals)]
)
def test_a_damaged_step_is_refused(damage):
    hooks = {}
    for party, progress in saving("linear")[1].items():
        document = progress[1].checkpoint.model_dump(mode="json")
        document["passes"][0]["totals"] = damage(document["passes"][0]["totals"])
        hooks[party] = {"resume": Checkpoint.model_validate(document)}
    run = attempt_jointly(table_of("linear"), scheme=None, l2=0.01, **hooks)
    assert any(isinstance(each, InputError) for each in run.errors.values())
    assert ["checkpoint" in each.message for each in run.errors.values()] == [True, True]


def test_a_partner_refuses_a_sample_that_is_too_small(monkeypatch):
    send = RecordedChannel.send

    def shrinking(channel, name, payload):
        send(channel, name, np.int64(100).tobytes() if name == "sample-size" else payload)

    monkeypatch.setattr(RecordedChannel, "send", shrinking)
    run = attempt_jointly(table_of("linear"), scheme=None)
    assert isinstance(run.errors["partner"], PeerError)
    assert "sample's size" in run.errors["partner"].message


def test_the_sample_passes_the_limits_tenfold():
    limits = Limits(Settings.model_validate({"model": "logistic"}), Privacy(), 50, 50)
    sizes = sampling.sample_sizes(limits, 10**6)
    assert sizes == [24_576, 49_152, 98_304, 196_608]
    every = np.arange(10**6)
    for period, weights, expected in [
        (2, None, 24_576),
        (50, None, 98_304),  # 49,152 rows have 984 events, of the 1,000 needed
        (500, None, 0),
        (2, 1.0 * (every % 3 == 0), 49_152),  # 10,000 rows must carry weight
    ]:
        outcome = Outcome(1.0 * (every % period == 0), weights)
        assert sampling.sample_rows(outcome, limits, sizes) == expected
    assert not sampling.sample_sizes(Limits(limits.settings, Privacy(), 500, 500), 300_000)


def test_no_sum_over_the_sample_rests_on_few_rows():
    """A level of 60 rows there, and two indicators that differ in 3, leave no trace in it."""
    rng, rows = np.random.default_rng(0), 16_384
    table = np.c_[rng.normal(size=(ROWS, 2)), rng.random((ROWS, 3)) < [0.004, 0.5, 0.02]]
    table[:rows, 2], table[:60, 2] = 0, 1
    twin = table[:, 3].copy()
    twin[[100, 200, 300, *range(rows, rows + 20)]] += 1
    design = whiten(np.c_[table, twin], LINKS["logistic"], 1.0, intercept=False)
    columns = samples.sample(design, np.ones(rows, np.bool_), 0.01).design.columns
    assert columns.any(axis=1).sum() == 4
    assert not columns[:, [*range(60), 100, 200, 300]].any()
    basis = np.linalg.qr(np.c_[np.ones(rows), columns[columns.any(axis=1)].T])[0]
    assert (basis**2).sum(axis=1).max() <= 0.01
