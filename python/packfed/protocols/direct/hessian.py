"""Standard errors: the Hessian goes to the label holder, who gives the partner its covariance."""

import math
from functools import partial

import numpy as np

from packfed.models import inference
from packfed.models.arrays import Vector, root_mean_square
from packfed.models.inference import Covariance, Dispersion, Moments
from packfed.models.links import Factored, Quantity
from packfed.models.spans import as_spans
from packfed.net import Peer
from packfed.protocols.direct.counts import Rates
from packfed.protocols.direct.link import Scores, share_quantity
from packfed.protocols.direct.side import Side, receive_numbers
from packfed.protocols.disclosure import COVARIANCE, HESSIAN, HESSIAN_ROWS
from packfed.protocols.shares import Opener, Shares


def covariance_as_label_holder(
    peer: Peer, side: Side, scores: Scores | Rates, partner_size: int, dispersion: Dispersion | None
) -> Covariance:
    """This party's block of the covariance; robust if there is no `dispersion`."""
    assert side.outcome
    weights, size = side.outcome.weights, side.design.size
    moments = partial(_moments_as_label_holder, side=side, scores=scores, partner_size=partner_size)
    hessian = moments(peer.scope("curvature"), quantity=side.link.curvature, weights=weights)
    spread: Moments | Dispersion | None = dispersion
    if spread is None:
        squares = side.link.squared_residual
        spread = moments(peer.scope("spread"), quantity=squares, weights=weights**2)
    whole = inference.covariance(hessian, spread, side.design.rows)
    theirs = whole.block(slice(size, None))
    COVARIANCE.report(side.audit, theirs.matrices.size + 1)
    peer.send_array(COVARIANCE.name, np.append(theirs.matrices, theirs.freedom or 0))
    return whole.block(slice(size))


def covariance_as_partner(
    peer: Peer, side: Side, scores: Scores | Rates, holder_size: int, *, robust: bool
) -> Covariance:
    size = side.design.size
    _moments_as_partner(peer.scope("curvature"), side, scores, holder_size, side.link.curvature)
    if robust:
        squares = side.link.squared_residual
        _moments_as_partner(peer.scope("spread"), side, scores, holder_size, squares)
    COVARIANCE.report(side.audit, 3 * size**2 + 1)
    values = receive_numbers(peer, COVARIANCE.name, (3 * size**2 + 1,))
    return Covariance(values[:-1].reshape(3, size, size), values[-1] if values[-1] > 0 else None)


def _moments_as_label_holder(
    peer: Peer,
    *,
    side: Side,
    scores: Scores | Rates,
    partner_size: int,
    quantity: Quantity | Factored,
    weights: Vector,
) -> Moments:
    """The mean of weight * quantity * x x^T, where x is a row of both parties' columns.

    The parties share weight * quantity * x_j for each of this party's columns j, and a gradient
    step on it gives column j of the matrix. The intercept's shares then serve for the partner's own
    block, under the partner's columns multiplied in pairs.
    """
    columns, size = side.design.columns, side.design.size
    norms = np.array([root_mean_square(weights * column) or 1.0 for column in columns])

    def multiplier(j: int, block: slice) -> Vector:
        scaled: Vector = weights[block] * columns[j, block] / norms[j]
        return scaled

    multipliers = [partial(multiplier, j) for j in range(size)]
    shared, worth = share_quantity(peer, side, scores, quantity, multipliers)
    HESSIAN_ROWS.report(side.audit, (size + partner_size) * size)
    matrix = side.session.opener(side.design.spans)
    own = np.array([_means(peer, side, matrix, shares) for shares in shared])
    for _ in range(partner_size):  # these open nothing new here
        _means(peer, side, matrix, shared[0])

    HESSIAN.report(side.audit, (size + partner_size) * partner_size)
    theirs = receive_numbers(peer, HESSIAN.name, (size + partner_size, partner_size))
    upper = np.hstack([own, theirs[:size]]) * norms[:, None]
    lower = np.hstack([upper[:, size:].T, theirs[size:] * norms[0]])
    moments = np.vstack([upper, lower]) * (worth / side.design.unit)
    # Each row's value is rounded to about this step, and the errors average out.
    step = worth * side.unit(side.design.unit) * float(norms.max()) / side.design.unit
    return Moments((moments + moments.T) / 2, step / math.sqrt(side.design.rows))


def _moments_as_partner(
    peer: Peer, side: Side, scores: Scores | Rates, holder_size: int, quantity: Quantity | Factored
) -> None:
    columns, size = side.design.columns, side.design.size
    shared, _ = share_quantity(peer, side, scores, quantity, [lambda _: np.empty(0)] * holder_size)
    HESSIAN_ROWS.report(side.audit, (holder_size + size) * size)
    matrix = side.session.opener(side.design.spans)
    found = [_means(peer, side, matrix, shares) for shares in shared]
    for column in columns:
        # Each pair is scaled to the columns' own bound, by a norm that stays here.
        factor = column / side.design.unit**2
        norms = np.array([root_mean_square(other * factor) or 1.0 for other in columns])
        pairs = np.empty_like(columns)
        for pair, other, norm in zip(pairs, columns, norms, strict=True):
            pair[:] = np.rint(other * factor * (side.design.unit / norm))
        found.append(_means(peer, side, side.session.opener(as_spans(pairs.T)), shared[0]) * norms)
    HESSIAN.report(side.audit, (holder_size + size) * size)
    peer.send_array(HESSIAN.name, np.array(found))


def _means(peer: Peer, side: Side, matrix: Opener, shares: Shares) -> Vector:
    sums = matrix(peer, HESSIAN_ROWS.name, shares)
    return sums / (side.design.unit * side.design.rows)
