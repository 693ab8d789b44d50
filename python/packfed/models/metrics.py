"""How well predictions fit held-out labels, as plain numbers that go into run.json.

Every figure counts a row as often as its weight says. A figure that the rows do not define, such
as the AUC of a single class, is None.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

Vector = NDArray[np.float64]

_ROC_POINTS = 200
_CALIBRATION_GROUPS = 10
_SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)


def of_probabilities(labels: Vector, predictions: Vector, weights: Vector) -> dict[str, Any]:
    """AUC, Kolmogorov-Smirnov distance, log loss, the ROC curve and calibration, for 0/1 labels."""
    of_label = np.where(labels == 1, predictions, 1 - predictions)
    losses = -np.log(np.maximum(of_label, _SMALLEST_PROBABILITY))
    figures: dict[str, Any] = {"auc": None, "ks": None, "roc": None}
    if weights @ labels > 0 and weights @ (1 - labels) > 0:
        false_rate, true_rate = _roc(labels, predictions, weights)
        figures = {
            "auc": float(np.trapezoid(true_rate, false_rate)),
            "ks": float(np.abs(true_rate - false_rate).max()),
            "roc": _thinned(false_rate, true_rate),
        }
    figures["log_loss"] = float(np.average(losses, weights=weights))
    return figures | _calibration(labels, predictions, weights)


def of_means(labels: Vector, predictions: Vector, weights: Vector) -> dict[str, Any]:
    """Root mean squared error, R² and calibration, for numeric labels."""
    error = np.average((labels - predictions) ** 2, weights=weights)
    spread = np.average((labels - np.average(labels, weights=weights)) ** 2, weights=weights)
    varies = np.ptp(labels[weights > 0]) > 0
    figures = {"rmse": float(np.sqrt(error)), "r2": float(1 - error / spread) if varies else None}
    return figures | _calibration(labels, predictions, weights)


def of_counts(labels: Vector, predictions: Vector, weights: Vector) -> dict[str, Any]:
    """Mean Poisson deviance, the share of a constant's that is explained, RMSE and calibration."""

    def deviance(means: Vector | float) -> float:
        means = np.maximum(means, np.finfo(np.float64).tiny)
        halves = xlogy(labels, labels) - xlogy(labels, means) - labels + means
        return 2 * float(np.average(halves, weights=weights))

    figures, found = of_means(labels, predictions, weights), deviance(predictions)
    varies = figures.pop("r2") is not None
    explained = 1 - found / deviance(figures["mean_label"]) if varies else None
    return {"deviance": found, "d2": explained} | figures


def _roc(labels: Vector, predictions: Vector, weights: Vector) -> tuple[Vector, Vector]:
    """False and true positive rates at each distinct prediction, from the highest down."""
    _, rank = np.unique(-predictions, return_inverse=True)
    false = np.cumulative_sum(np.bincount(rank, weights * (1 - labels)), include_initial=True)
    true = np.cumulative_sum(np.bincount(rank, weights * labels), include_initial=True)
    return false / false[-1], true / true[-1]


def _thinned(false_rate: Vector, true_rate: Vector) -> dict[str, list[float]]:
    """Points evenly spaced along the curve, so that run.json does not grow with the table."""
    along = false_rate + true_rate
    kept = np.unique(np.searchsorted(along, np.linspace(0, 2, _ROC_POINTS + 1)))
    return {
        "false_positive_rate": false_rate[kept].round(5).tolist(),
        "true_positive_rate": true_rate[kept].round(5).tolist(),
    }


def _calibration(labels: Vector, predictions: Vector, weights: Vector) -> dict[str, Any]:
    """Mean prediction beside mean label, over all rows and in deciles of the prediction."""
    cuts = np.quantile(
        predictions,
        np.linspace(0, 1, _CALIBRATION_GROUPS + 1)[1:-1],
        weights=weights,
        method="inverted_cdf",
    )
    group = np.searchsorted(cuts, predictions)
    mass = np.bincount(group, weights)
    used = mass > 0
    return {
        "mean_prediction": float(np.average(predictions, weights=weights)),
        "mean_label": float(np.average(labels, weights=weights)),
        "calibration": {
            "rows": np.bincount(group)[used].tolist(),
            "predicted": (np.bincount(group, weights * predictions)[used] / mass[used]).tolist(),
            "observed": (np.bincount(group, weights * labels)[used] / mass[used]).tolist(),
        },
    }
