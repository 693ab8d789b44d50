"""The cleartext fit, and the whitening and optimiser that the joint fit shares with it."""

import numpy as np
import pytest

from packfed.errors import InputError
from packfed.job import Settings
from packfed.models.design import whiten
from packfed.models.fit import fit_alone
from packfed.models.lbfgs import MAX_PASSES, Search, Stop
from packfed.models.links import LINKS
from regressions import error, pooled_statsmodels, standardised, synthetic, with_weights_and_offsets


def fit(table, **settings):
    job = Settings.model_validate({"model": table.model, **settings})
    return fit_alone(table.pooled, table.outcome, job, standard_errors=True)


@pytest.mark.parametrize("model", LINKS)
@pytest.mark.parametrize("l2", [0.0, 1.0, 100.0])
def test_equals_scikit_learn(model, l2):
    table = synthetic(model, columns=20)
    assert error(table, fit(table, l2=l2), l2=l2) < 1e-4


@pytest.mark.parametrize("model", LINKS)
@pytest.mark.parametrize("kind", [True, "robust"])
def test_equals_statsmodels_with_weights_and_offsets(model, kind):
    table = with_weights_and_offsets(synthetic(model), 5.0)
    found, expected = fit(table, l2=0.0, standard_errors=kind), pooled_statsmodels(table, kind)
    np.testing.assert_allclose(standardised(table, found), expected.params, rtol=1e-3)
    errors = found.inference.standard_errors * table.pooled.std(axis=0)
    np.testing.assert_allclose(errors, expected.bse[1:], rtol=1e-4)


def test_separable_labels_stay_finite():
    found = fit(synthetic("logistic", signal=1e6), l2=0.0)
    assert np.isfinite(found.coefficients).all()
    assert found.separable
    assert not found.converged


def test_one_row():
    table = synthetic("linear", rows=1)
    assert fit(table).intercept == table.labels[0]


@pytest.mark.parametrize("unit", [1e-300, 1.0, 1e300])
def test_whitened_columns_are_uncorrelated_and_within_their_bound(unit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 4))
    x[:, 1] = x[:, 0] + 1e-4 * x[:, 1]
    x[0, 2] = 1e6
    design = whiten(x * unit, LINKS["linear"], 0.0, intercept=True)
    columns = design.columns.astype(float)
    np.testing.assert_allclose(columns @ columns.T / (500 * design.unit**2), np.eye(5), atol=1e-5)
    assert np.linalg.norm(columns, axis=1).max() <= design.norm_bound


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_refused(value):
    with pytest.raises(InputError, match="not a finite number"):
        whiten(np.array([[1.0], [value]]), LINKS["linear"], 1.0, intercept=True)


def quadratic_searches(sizes, passes):
    """Minimise one quadratic, with its parameters split into blocks of these sizes."""
    rng, size = np.random.default_rng(0), sum(sizes)
    root, target = rng.normal(size=(size, size)), rng.normal(size=size)
    hessian = root @ root.T / size + 0.1 * np.eye(size)
    designs = (whiten(rng.normal(size=(99, n)), LINKS["linear"], 0, intercept=False) for n in sizes)
    searches = [Search(design, size, LINKS["linear"], passes) for design in designs]
    while not searches[0].stop:
        gradient = hessian @ (np.concatenate([search.point for search in searches]) - target)
        blocks = list(zip(searches, np.split(gradient, np.cumsum(sizes)[:-1]), strict=True))
        totals = sum(search.products(block) for search, block in blocks)
        for search, block in blocks:
            search.advance(block, totals)
    return searches, np.concatenate([search.point for search in searches]) - target


def test_splitting_the_parameters_does_not_change_the_search():
    [whole], _ = quadratic_searches([12], MAX_PASSES)
    parts, miss = quadratic_searches([5, 1, 6], MAX_PASSES)
    assert np.abs(miss).max() < 1e-5
    for part in parts:
        assert part.stop is Stop.FLOOR
        np.testing.assert_allclose(part.history, whole.history, rtol=1e-5)


def test_the_search_keeps_to_its_passes():
    [search], _ = quadratic_searches([12], 3)
    assert (search.stop, len(search.history)) == (Stop.BUDGET, 3)
