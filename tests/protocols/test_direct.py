"""`direct` against scikit-learn and statsmodels on the pooled table, over the cleartext twin."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.metrics import log_loss, mean_squared_error

from packfed.errors import JointError, PeerError
from packfed.job import Privacy
from packfed.models.lbfgs import Stop
from regressions import (
    Table,
    attempt_jointly,
    error,
    fit_jointly,
    pooled_statsmodels,
    run_jointly,
    standardised,
    synthetic,
    with_weights_and_offsets,
)

both_models = pytest.mark.parametrize("model", ["linear", "logistic"])


def scores(table, holder, partner):
    parts = (holder, table.holder), (partner, table.partner)
    joint = sum(fit.intercept + columns @ fit.coefficients for fit, columns in parts)
    return joint if table.offsets is None else joint + table.offsets


def pooled_loss(table, *fits):
    z = scores(table, *fits)
    if table.model == "linear":
        return mean_squared_error(table.labels, z, sample_weight=table.weights) / 2
    return np.average(np.logaddexp(0, z) - table.labels * z, weights=table.weights)


def with_cell(columns, row, deviations):
    columns = columns.copy()
    columns[row, 0] += deviations * columns[:, 0].std()
    return columns


def plain_table(rows=3000):
    """One column a side, each with a coefficient of 2."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 2))
    return Table("logistic", x[:, :1], x[:, 1:], 1.0 * (2 * x.sum(1) > rng.logistic(size=rows)))


@both_models
@pytest.mark.parametrize("l2", [0.0, 1.0, 1e4])
def test_equals_the_pooled_fit(model, l2):
    table = synthetic(model)
    holder, partner = fit_jointly(table, l2=l2)
    assert error(table, holder, partner, l2=l2) < 1e-4
    assert holder.converged
    assert holder.warnings == partner.warnings == []
    assert holder.history == partner.history
    assert holder.loss == pytest.approx(pooled_loss(table, holder, partner), rel=1e-5)
    assert partner.loss is None


@pytest.mark.parametrize("rows", [400, 450])
def test_the_demo_table_fits_within_the_default_limits(rows):
    x, y = load_breast_cancer(return_X_y=True)
    chosen = np.random.default_rng(rows).permutation(len(y))[:rows]
    table = Table("logistic", x[chosen, :15], x[chosen, 15:], y[chosen] * 1.0)
    holder, partner = fit_jointly(table)
    assert error(table, holder, partner) < 1e-3
    assert holder.warnings == []
    probabilities = 1 / (1 + np.exp(-scores(table, holder, partner)))
    assert holder.loss == pytest.approx(log_loss(table.labels, probabilities), rel=1e-4)


def test_a_heavy_penalty_does_not_cut_the_intercept_short():
    table = synthetic("logistic").but(weights=np.random.default_rng(0).lognormal(-5, 1, 600))
    assert error(table, *fit_jointly(table, l2=100.0), l2=100.0) < 1e-4


def test_diabetes():
    x, y = load_diabetes(return_X_y=True, scaled=False)
    table = Table("linear", x[:, 0::2], x[:, 1::2], y)
    assert error(table, *fit_jointly(table)) < 1e-4


def test_rare_events():
    table = synthetic("logistic", rows=6000, intercept=-5.8, signal=1.0)
    assert 0.003 < table.labels.mean() < 0.007
    assert error(table, *fit_jointly(table)) < 1e-3


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("deviations", [1000, -1000])
@pytest.mark.parametrize("side", ["holder", "partner"])
def test_an_extreme_outlier(side, deviations, label):
    table = plain_table(1000)
    table = table.but(**{side: with_cell(getattr(table, side), 0, deviations)})
    table.labels[0] = label
    holder, partner = fit_jointly(table)
    assert error(table, holder, partner) < 1e-3
    assert holder.loss == pytest.approx(pooled_loss(table, holder, partner), rel=1e-4)


def test_the_loss_counts_a_misclassified_row_past_the_clamp():
    table = plain_table()
    table = table.but(partner=with_cell(table.partner, 0, 20))
    table.labels[0] = 0
    holder, partner = fit_jointly(table)
    assert partner.coefficients @ table.partner[0] > 8 + 12 + 5  # past the other's bound and margin
    assert holder.loss == pytest.approx(pooled_loss(table, holder, partner), rel=1e-5)


def test_a_row_extreme_on_both_sides_raises_the_cap():
    table = plain_table(1500)
    table = table.but(
        holder=with_cell(table.holder, 0, -50), partner=with_cell(table.partner, 0, 50)
    )
    run = run_jointly(table)
    holder, partner = run.results["holder"], run.results["partner"]
    assert partner.coefficients @ table.partner[0] > 64
    assert any(message.name.endswith("64/clamped") for message in run.transcript)
    assert error(table, holder, partner) < 1e-3


def test_a_row_past_the_last_cap_is_refused():
    table = plain_table(20_000)
    holder, partner = with_cell(table.holder, 0, -300), with_cell(table.partner, 0, 300)
    run = attempt_jointly(table.but(holder=holder, partner=partner))
    for party in "holder", "partner":
        assert isinstance(run.errors[party], JointError)
        assert "pass 256 at both parties" in run.errors[party].message


@both_models
def test_awkward_columns(model):
    """One that both parties hold, a constant, a repeat, a rare level of one class, huge units."""
    table = synthetic(model, rows=2000)
    rare = np.zeros(2000)
    rare[np.argsort(table.labels)[-10:]] = 1
    table = table.but(
        holder=np.c_[table.holder, np.full(2000, 0.1), 2 * table.holder[:, 1]],
        partner=np.c_[table.partner * 1e100, table.holder[:, 0], rare],
    )
    holder, partner = fit_jointly(table)
    assert error(table, holder, partner) < 1e-3
    assert holder.coefficients[3] == 0


@both_models
def test_a_column_that_both_hold_is_right_or_warned_of(model):
    table = synthetic(model, rows=1000)
    table = table.but(partner=np.c_[table.partner, table.holder[:, 0]])
    missed = []
    for l2 in 1.0, 1e-2, 1e-4, 1e-6:
        holder, partner = fit_jointly(table, l2=l2)
        assert holder.warnings == partner.warnings
        missed.append((found := error(table, holder, partner, l2=l2)) > 1e-3)
        if missed[-1]:
            assert "both parties hold the same column" in holder.warnings[0]
            assert found < holder.doubt
        assert l2 < 1 or not holder.warnings
    assert any(missed)


def test_a_few_heavy_rows_are_warned_of():
    x, y = load_breast_cancer(return_X_y=True)
    weights = np.random.default_rng(1).lognormal(0, 3, len(y))
    table = Table("logistic", x[:, :15], x[:, 15:], y * 1.0, weights)
    holder, partner = fit_jointly(table)
    assert error(table, holder, partner) < holder.doubt
    for fit in holder, partner:
        assert any("a few rows decide a coefficient" in warning for warning in fit.warnings)


def test_few_distinct_rows_stop_at_their_rounding_error():
    rng = np.random.default_rng(0)
    x = 1.0 * (rng.random((4000, 2)) < 0.3)
    table = Table("logistic", x[:, :1], x[:, 1:], 1.0 * (x.sum(1) - 1 > rng.logistic(size=4000)))
    holder, partner = fit_jointly(table, l2=0.0)
    assert holder.stop is Stop.STALLED
    assert error(table, holder, partner, l2=0.0) < 1e-4


@pytest.mark.parametrize("l2", [0.0, 1.0])
@pytest.mark.parametrize("how", ["by all columns", "by a copy of the label"])
def test_separable_labels_give_finite_output_and_a_warning(how, l2):
    table = synthetic("logistic", rows=400, signal=1e6)
    if how == "by a copy of the label":
        table = synthetic("logistic")
        table = table.but(partner=np.c_[table.partner, table.labels])
    fits = fit_jointly(table, l2=l2)
    assert np.isfinite(standardised(table, *fits)).all()
    for fit in fits:
        assert any("separate the label" in warning for warning in fit.warnings)
        assert fit.converged == (l2 > 0)


def test_a_level_of_one_class_has_no_unpenalised_fit():
    table = synthetic("logistic", rows=2000)
    table = table.but(partner=np.c_[table.partner, table.labels * (np.arange(2000) < 60)])
    for fit in fit_jointly(table, l2=0.0):
        assert not fit.converged
        assert "a level separates the label" in fit.why_not


@both_models
@pytest.mark.parametrize("weight", [1e-4, 1.0, 1e5])
def test_weights_and_offsets(model, weight):
    table = with_weights_and_offsets(synthetic(model), weight)
    holder, partner = fit_jointly(table, l2=0.0)
    unit = table.labels.std() if model == "linear" else 1
    difference = standardised(table, holder, partner) - pooled_statsmodels(table).params
    assert np.abs(difference).max() / unit < 1e-4
    assert holder.loss == pytest.approx(pooled_loss(table, holder, partner), rel=1e-5)

    table = table.but(offsets=None)  # scikit-learn has a penalty, but no offsets
    assert error(table, *fit_jointly(table)) < 1e-4


def test_offsets_beyond_700():
    table = synthetic("logistic")
    offsets = np.zeros(600)
    offsets[:20] = np.where(table.labels[:20], 900, -900)
    holder, partner = fit_jointly(table.but(offsets=offsets), l2=0.0)
    rest = sm.Logit(table.labels[20:], sm.add_constant(table.pooled[20:] / table.pooled.std(0)))
    found = standardised(table, holder, partner)[1:]
    np.testing.assert_allclose(found, rest.fit(disp=False).params[1:], atol=1e-4)


def test_a_constant_linear_label():
    table = synthetic("linear").but(labels=np.full(600, 7.0))
    holder, partner = fit_jointly(table, privacy=Privacy(min_events_per_column=0))
    np.testing.assert_allclose(scores(table, holder, partner), 7.0)
    assert holder.converged


@both_models
@pytest.mark.parametrize("empty", [["holder"], ["partner"], ["holder", "partner"]])
def test_a_party_with_no_columns(model, empty):
    table = synthetic(model).but(**{side: np.empty((600, 0)) for side in empty})
    holder, partner = fit_jointly(table, l2=0.0, standard_errors=True)
    expected = pooled_statsmodels(table)
    np.testing.assert_allclose(standardised(table, holder, partner), expected.params, rtol=1e-3)
    assert len(partner.inference.standard_errors) == table.partner.shape[1]
    assert holder.converged


@both_models
@pytest.mark.parametrize("kind", [True, "robust"])
@pytest.mark.parametrize("weighted", [False, True])
def test_standard_errors(model, kind, weighted):
    table = synthetic(model, columns=7)
    if weighted:
        table = with_weights_and_offsets(table, 3.0)
    fits = fit_jointly(table, l2=0.0, standard_errors=kind)
    expected, deviations = pooled_statsmodels(table, kind), table.pooled.std(axis=0)

    def joined(name):
        return np.concatenate([getattr(fit.inference, name) for fit in fits])

    np.testing.assert_allclose(joined("standard_errors") * deviations, expected.bse[1:], rtol=1e-3)
    np.testing.assert_allclose(joined("p_values"), expected.pvalues[1:], rtol=0.01, atol=1e-6)
    ends = np.array([joined("lower"), joined("upper")]) * deviations
    assert np.abs((ends - expected.conf_int()[1:].T) / expected.bse[1:]).max() < 0.01


@both_models
def test_a_column_that_both_hold_has_no_standard_error(model):
    table = synthetic(model)
    twice = table.but(partner=np.c_[table.partner, table.holder[:, 0]])
    holder, partner = fit_jointly(twice, l2=0.0, standard_errors=True)
    errors = np.r_[holder.inference.standard_errors, partner.inference.standard_errors]
    assert np.isnan(errors).tolist() == [True, *[False] * 5, True]
    expected = pooled_statsmodels(table).bse[2:] / table.pooled.std(axis=0)[1:]
    np.testing.assert_allclose(errors[1:-1], expected, rtol=0.01)
    assert any("no standard error" in warning for warning in partner.warnings)


@pytest.mark.parametrize("noise", [1e-1, 1e-2, 1e-3, 1e-4, 1e-6])
def test_robust_errors_of_a_nearly_exact_fit_are_right_or_withheld(noise):
    table = synthetic("linear")
    exact = (table.pooled / table.pooled.std(axis=0)).mean(axis=1)
    table = table.but(labels=exact + noise * np.random.default_rng(5).normal(size=600))
    fits = fit_jointly(table, l2=0.0, standard_errors="robust")
    errors = np.concatenate([fit.inference.standard_errors for fit in fits])
    given = ~np.isnan(errors)
    expected = pooled_statsmodels(table, "robust").bse[1:] / table.pooled.std(axis=0)
    np.testing.assert_allclose(errors[given], expected[given], rtol=0.01)
    assert given.all() if noise >= 1e-2 else fits[0].warnings


@pytest.mark.parametrize("layout", [np.asfortranarray, np.float32, lambda x: x[::-1][::-1]])
def test_the_arrays_layout_and_type_do_not_matter(layout):
    table = synthetic("logistic")
    laid_out = table.but(holder=layout(table.holder), partner=layout(table.partner))
    assert error(table, *fit_jointly(laid_out)) < 1e-4


def test_different_row_counts_are_the_peers_fault():
    table = synthetic("linear")
    run = attempt_jointly(table.but(partner=table.partner[:-1]))
    assert [type(error) for error in run.errors.values()] == [PeerError, PeerError]
