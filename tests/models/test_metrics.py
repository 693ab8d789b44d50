import json

import numpy as np
import pytest
from scipy import stats
from sklearn import calibration
from sklearn import metrics as reference

from packfed.models import metrics


def scored(rows=5000, decimals=12):
    rng = np.random.default_rng(0)
    predictions = rng.uniform(0.06, 0.94, rows).round(decimals)
    labels = (rng.random(rows) < predictions).astype(float)
    return labels, predictions, rng.integers(0, 4, rows).astype(float)


@pytest.mark.parametrize("decimals", [1, 12], ids=["ties", "no ties"])
def test_probabilities_agree_with_scikit_learn_and_scipy(decimals):
    labels, predictions, weights = scored(decimals=decimals)
    found = metrics.of_probabilities(labels, predictions, weights)
    for name, measure in [("auc", reference.roc_auc_score), ("log_loss", reference.log_loss)]:
        assert found[name] == pytest.approx(measure(labels, predictions, sample_weight=weights))
    y, p = (np.repeat(values, weights.astype(int)) for values in (labels, predictions))
    assert found["ks"] == pytest.approx(stats.ks_2samp(p[y == 1], p[y == 0]).statistic)
    assert found["mean_prediction"] == pytest.approx(p.mean())


def test_the_stored_curve_is_short_and_keeps_its_area():
    found = metrics.of_probabilities(*scored())
    false, true = found["roc"]["false_positive_rate"], found["roc"]["true_positive_rate"]
    assert len(false) <= 201
    assert (false[0], true[0], false[-1], true[-1]) == (0, 0, 1, 1)
    assert np.trapezoid(true, false) == pytest.approx(found["auc"], abs=1e-3)


def test_calibration_is_by_decile():
    labels, predictions, _ = scored()
    found = metrics.of_probabilities(labels, predictions, np.ones(len(labels)))["calibration"]
    observed, predicted = calibration.calibration_curve(
        labels, predictions, n_bins=10, strategy="quantile"
    )
    assert found["observed"] == pytest.approx(observed, abs=3e-3)
    assert found["predicted"] == pytest.approx(predicted, abs=1e-3)
    assert sum(found["rows"]) == len(labels)


def test_means_agree_with_scikit_learn():
    labels, predictions, weights = scored()
    found = metrics.of_means(labels, predictions, weights)
    for name, measure in [("rmse", reference.root_mean_squared_error), ("r2", reference.r2_score)]:
        assert found[name] == pytest.approx(measure(labels, predictions, sample_weight=weights))


def test_counts_agree_with_scikit_learn():
    _, predictions, weights = scored()
    labels = np.random.default_rng(1).poisson(predictions)
    found = metrics.of_counts(labels, predictions, weights)
    deviance = reference.mean_poisson_deviance(labels, predictions, sample_weight=weights)
    explained = reference.d2_tweedie_score(labels, predictions, sample_weight=weights, power=1)
    assert [found["deviance"], found["d2"]] == pytest.approx([deviance, explained])


@pytest.mark.parametrize("rows", [1, 3])
def test_undefined_figures_are_none_and_the_rest_finite(rows):
    labels, predictions, weights = np.ones(rows), np.zeros(rows), np.ones(rows)
    binary = metrics.of_probabilities(labels, predictions, weights)
    numeric = metrics.of_means(labels, predictions, weights)
    counts = metrics.of_counts(labels, predictions, weights)
    assert binary["auc"] is binary["ks"] is numeric["r2"] is counts["d2"] is None
    assert "Infinity" not in json.dumps([binary, numeric, counts])
