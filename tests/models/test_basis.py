import numpy as np
import pytest
from scipy.special import expit

from packfed.models.basis import polynomial, sigmoidal
from packfed.models.links import LINKS, SIGMOID_ERROR
from packfed.protocols.direct.link import CAPS, MOST_TERMS

INTERVALS = [(-1, 1), (-4, 4), (-1, 13), (-20, 2), (-64, 64), (-256, 256), (-1, 256)]
SCALE = 2**40


@pytest.mark.parametrize("error", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize(("low", "high"), INTERVALS)
def test_the_sigmoid_is_within_its_error_for_every_v(low, high, error):
    basis = sigmoidal(low, high, error)
    u = np.r_[np.linspace(low, high, 701), basis.nodes]
    v = np.r_[np.linspace(-high - 20, -low + 20, 503), -1e4, 1e4]
    found = basis.weights(u, SCALE).T @ expit(basis.nodes[:, None] + v) / SCALE
    assert np.abs(found - expit(u[:, None] + v)).max() < error


@pytest.mark.parametrize("bound", [2, 8, 32])
def test_the_rank_is_near_the_least_possible(bound):
    u, v = np.linspace(-bound, bound, 257), np.linspace(-bound - 12, bound + 12, 353)
    kernel = expit(u[:, None] + v)
    left, singular, right = np.linalg.svd(kernel, full_matrices=False)
    rank = sigmoidal(-bound, bound, 1e-4).rank * 9 // 10 - 2
    assert np.abs(kernel - left[:, :rank] * singular[:rank] @ right[:rank]).max() > 1e-4


def test_the_widest_basis_and_the_losss_two_terms_fit_one_request():
    assert sigmoidal(-CAPS[-1], CAPS[-1], SIGMOID_ERROR).rank + 2 <= MOST_TERMS


def test_rounded_weights_sum_to_the_scale_and_their_error_does_not_grow_with_the_rank():
    basis, scale = sigmoidal(-64, 64, 1e-6), 1000
    u, v = np.random.default_rng(0).uniform(-64, 64, (2, 5000))
    weights = basis.weights(u, scale)
    assert (weights.sum(axis=0) == scale).all()
    found = (weights * expit(basis.nodes[:, None] + v)).sum(axis=0) / scale
    assert np.abs(found - expit(u + v)).max() <= 0.5 / scale + 1e-6


def test_scores_are_clamped_to_the_interval():
    basis = sigmoidal(-4, 8, 1e-4)
    beyond, ends = np.array([-1e9, 900.0]), np.array([-4.0, 8.0])
    np.testing.assert_array_equal(basis.weights(beyond, SCALE), basis.weights(ends, SCALE))


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_polynomials_are_exact(degree):
    basis, u = polynomial(-2, 16, degree), np.linspace(-2, 16, 19)
    found = basis.weights(u, SCALE).T @ (basis.nodes + 3) ** degree / SCALE
    np.testing.assert_allclose(found, (u + 3) ** degree, atol=1e-9)


@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("name", ["loss", "residual", "curvature", "squared_residual"])
def test_each_quantity_is_interpolated_and_within_its_bound(model, name):
    quantity, rng = getattr(LINKS[model], name), np.random.default_rng(0)
    u, v, labels = rng.uniform(-8, 8, 5000), rng.uniform(-16, 16, 5000), rng.integers(2, size=5000)
    basis = quantity.basis(-8, 8)
    at_nodes = quantity.at(basis.nodes, v, labels)
    found = (basis.weights(u, SCALE) * at_nodes).sum(axis=0) / SCALE
    np.testing.assert_allclose(found, quantity.of(u + v, labels), atol=4 * SIGMOID_ERROR)
    assert np.abs(at_nodes).max() <= quantity.bound(24)


def test_no_machines_rounding_can_change_the_rank_or_move_a_node():
    """The published intervals have whole widths. A libm errs by far less than this nudge."""
    for width in range(2, 2 * CAPS[-1] + 1):
        low, high = -width / 2, width / 2
        less, more = (sigmoidal(low, high + nudge, SIGMOID_ERROR) for nudge in (-1e-10, 1e-10))
        np.testing.assert_allclose(less.nodes, more.nodes, atol=1e-8)
