"""`arbiter` against scikit-learn on the pooled table, and its limits and resumption."""

import numpy as np
import pytest
from scipy.linalg import inv, sqrtm
from scipy.optimize import minimize
from sklearn.preprocessing import scale

from arbitrated import attempt_with_arbiter, run_with_arbiter
from packfed.errors import InputError, JointError, PeerError
from packfed.job import Privacy, Settings
from packfed.models.lbfgs import Stop
from packfed.models.links import LINKS
from packfed.protocols.arbiter import Checkpoint, batches
from regressions import error, pooled_fit, standardised, synthetic

SMALL = synthetic("linear", rows=200, columns=2)
TABLE = synthetic("linear")


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"l2": 0.0},
        {"l2": 300.0, "packing": "safe"},
        {"packing": "packvfl"},
        {"packing": "gala"},
        {"batch": 190},
        {"batch": 290, "packing": "safe"},
    ],
    ids=str,
)
def test_a_linear_model_is_the_pooled_one(keys):
    holder, partner = run_with_arbiter(TABLE, **keys).fits
    assert holder.converged
    assert (holder.passes, holder.warnings) == (partner.passes, [])
    assert error(TABLE, holder, partner, l2=keys.get("l2", 1.0)) < 1e-3
    scores = TABLE.pooled @ np.r_[holder.coefficients, partner.coefficients]
    scores += holder.intercept + partner.intercept
    assert holder.loss == pytest.approx(np.mean((scores - TABLE.labels) ** 2) / 2, rel=1e-3)


def test_so_it_is_in_batches_under_an_approximate_packing():
    """The noise decides in which pass it stops, so this leaves open whether the budget does."""
    assert error(TABLE, *run_with_arbiter(TABLE, batch=290, packing="packvfl").fits) < 1e-3


def test_the_exact_packings_give_the_same_bits():
    fits = [run_with_arbiter(SMALL, packing=p).fits for p in ("cheetah", "genibatch", "paillier")]
    assert error(SMALL, *fits[0]) < 1e-3
    assert len({standardised(SMALL, *each).tobytes() for each in fits}) == 1


def test_logistic_minimises_the_taylor_loss_and_says_so():
    table = synthetic("logistic")
    table = table.but(offsets=np.random.default_rng(0).normal(0.5, 0.3, 600))
    x = np.c_[np.ones(600), (table.pooled - table.pooled.mean(0)) / table.pooled.std(0)]

    def taylor(w):
        z = x @ w + table.offsets
        return np.mean(np.log(2) - (2 * table.labels - 1) * z / 2 + z**2 / 8)

    best = minimize(lambda w: taylor(w) + 20 / 600 * w[1:] @ w[1:] / 2, np.zeros(7), tol=1e-9).x
    fits = run_with_arbiter(table, l2=20.0).fits
    assert standardised(table, *fits) == pytest.approx(best, abs=1e-3)
    assert fits[0].loss == pytest.approx(taylor(best), abs=1e-4)
    assert all("Taylor sigmoid" in fit.warnings[0] for fit in fits)


def test_an_outlier_and_a_column_that_both_hold_still_give_the_pooled_scores():
    partner = np.c_[TABLE.partner, TABLE.holder[:, 0]]
    partner[0, 0] += 1000 * partner[:, 0].std()
    table = TABLE.but(partner=partner)
    x = np.c_[np.ones(600), (table.pooled - table.pooled.mean(0)) / table.pooled.std(0)]
    gap = standardised(table, *run_with_arbiter(table).fits) - pooled_fit(table)
    assert abs(x @ gap).max() < 1e-3 * table.labels.std()


@pytest.mark.parametrize("empty", ["holder", "partner"])
def test_a_party_may_have_no_column(empty):
    table = SMALL.but(**{empty: np.empty((200, 0))})
    assert error(table, *run_with_arbiter(table).fits) < 1e-3


def test_the_first_pass_steps_after_each_batch():
    """Against the same steps in the clear. With no penalty, whitening is the inverse root."""
    saved, rates = {"holder": [], "partner": []}, []

    def keeping(name):
        def on_pass(checkpoint, search):
            saved[name] = checkpoint.passes
            rates.append(search.rate)

        return {"on_pass": on_pass}

    run_with_arbiter(TABLE, batch=120, l2=0.0, hooks={name: keeping(name) for name in saved})
    blocks = [scale(x) @ inv(sqrtm(np.corrcoef(x.T))) for x in (TABLE.holder, TABLE.partner)]
    x, y = np.c_[np.ones(600), *blocks], TABLE.labels - TABLE.labels.mean()
    y, points = y / TABLE.outcome.scaled(LINKS["linear"]).score_unit, [np.zeros(7)]
    for rows in np.split(np.arange(600), 5):
        points.append(points[-1] - max(rates) * x[rows].T @ (x[rows] @ points[-1] - y[rows]) / 120)
    start = np.concatenate([passes[0].start for passes in saved.values()])
    assert abs(start).max() > 0.1
    assert start == pytest.approx(np.mean(points[3:], axis=0), abs=1e-4)


@pytest.mark.parametrize("batch", [0, 290])
def test_parties_that_stopped_at_different_passes_resume_to_the_same_model(batch):
    saved = {"holder": [], "partner": []}

    def keeping(name):
        return lambda checkpoint, _: saved[name].append(checkpoint.model_dump_json())

    first = run_with_arbiter(TABLE, batch=batch, hooks={n: {"on_pass": keeping(n)} for n in saved})
    stopped = {"holder": saved["holder"][4], "partner": saved["partner"][3]}
    hooks = {n: {"resume": Checkpoint.model_validate_json(text)} for n, text in stopped.items()}
    again = run_with_arbiter(TABLE, batch=batch, hooks=hooks)
    assert np.array_equal(standardised(TABLE, *again.fits), standardised(TABLE, *first.fits))
    assert again.results["arbiter"] == first.results["arbiter"] - 3


def test_a_checkpoint_of_other_batches_is_refused():
    saved = Checkpoint.model_validate({"passes": [{"start": [0.0] * 3, "totals": [1.0]}]})
    hooks = {name: {"resume": saved} for name in ("holder", "partner")}
    with pytest.raises(InputError, match="do not fit"):
        run_with_arbiter(TABLE, hooks=hooks)


def rare_in_a_batch(values):
    """Ones in 60 rows of the first half, and in one of the second."""
    values[:] = 0
    values[:60] = values[-1] = 1
    return values


@pytest.mark.parametrize(
    ("table", "keys", "cause"),
    [
        (synthetic("linear", rows=50), {}, "^50 training rows .*min_rows_per_column"),
        (TABLE, {"batch": 50}, "^in a mini-batch, 50 training rows .*min_rows_per_column"),
        (TABLE, {"batch": 60}, "^in a mini-batch, .* privacy budget"),
        (
            synthetic("logistic").but(labels=rare_in_a_batch(np.empty(600))),
            {"batch": 300},
            "^in a mini-batch, the rarer class .*min_events_per_column",
        ),
    ],
)
def test_each_batch_must_meet_the_limits_before_any_key_is_made(table, keys, cause):
    run = attempt_with_arbiter(table, **keys)
    with pytest.raises(JointError, match=cause):
        raise run.errors["holder"]
    assert set(run.errors) == {"holder", "partner", "arbiter"}
    assert {message.name for message in run.transcript} == {"shape"}


def test_no_sum_is_opened_over_a_level_that_one_row_of_a_batch_has():
    table = TABLE.but(partner=np.c_[TABLE.partner, rare_in_a_batch(np.empty(600))])
    run = attempt_with_arbiter(table, batch=300)
    assert '"partner3" sets apart only 1 of 300 rows' in run.errors["partner"].message
    assert isinstance(run.errors["holder"], PeerError)
    assert "partner3" not in str(run.errors["holder"])
    assert "request" not in {message.name.rpartition("/")[2] for message in run.transcript}


def test_a_level_in_half_of_a_batch_is_held_to_min_cell_too():
    halves, columns = [slice(0, 100), slice(100, 200)], np.arange(200.0)[:, None] % 2
    batches.check_cells(halves, columns, ["flag"], 50)
    with pytest.raises(InputError, match="only 50 of 100 rows"):
        batches.check_cells(halves, columns, ["flag"], 51)


def test_the_budget_counts_each_batchs_sums():
    """The columns nearly repeat each other, so the fit needs more passes than it may take."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 14))
    partner = x[:, :7] + x[:, 7:] * np.logspace(0, -2, 7)
    table = TABLE.but(holder=x[:, :7], partner=partner, labels=x @ rng.normal(size=14))
    run = run_with_arbiter(table, batch=100, l2=0.0, privacy=Privacy(min_rows_per_column=10))
    assert run.fits[0].stop is Stop.BUDGET
    for party, others_cells in [("holder", 200 * 7), ("partner", 200 * 8)]:
        sums = sum(r["values"] for r in run.audits[party] if r["disclosure"] == "gradient")
        assert 0.6 < sums / (others_cells / 4) < 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": "poisson"}, "job.model"),
        ({"l2": 0.0, "standard_errors": True}, "job.standard_errors"),
        ({"scheme": "paillier", "packing": "packvfl"}, "job.packing"),
        ({"protocol": "direct", "packing": "packvfl"}, "job.packing"),
        ({"protocol": "direct", "batch": 512}, "batch"),
    ],
)
def test_settings_that_it_does_not_support_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        Settings.model_validate({"model": "linear", "protocol": "arbiter"} | keys)
