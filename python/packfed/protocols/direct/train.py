"""Training: agree on the shapes, then pass over the rows until the optimiser stops.

Both entry points take this party's encoded, unstandardised training rows in the agreed order.
`audit` hears of each disclosure before it happens, and `on_pass` of each finished pass. `resume` is
the last checkpoint that `on_pass` was given; the caller checks that job and data are the same.
`scheme` replaces the job's, for tests.
"""

from dataclasses import replace

import numpy as np

from packfed.errors import JointError
from packfed.he.blocks import PREPARED_BYTES, BlockMatrix
from packfed.he.scheme import Scheme
from packfed.he.schemes import SCHEMES
from packfed.job import Privacy, Settings
from packfed.models.arrays import Matrix
from packfed.models.design import Design, whiten
from packfed.models.fit import Fit, finish, fit_alone, separates, with_outcome
from packfed.models.inference import Inference, dispersion
from packfed.models.lbfgs import Search, Stop
from packfed.models.links import LINKS, Link, Outcome
from packfed.net import Peer
from packfed.protocols.direct.checkpoint import Checkpoint, OnPass, Pass, minimise
from packfed.protocols.direct.counts import Rates
from packfed.protocols.direct.hessian import covariance_as_label_holder, covariance_as_partner
from packfed.protocols.direct.link import (
    CAPS,
    MOST_TERMS,
    Scores,
    agree_scores,
    open_loss,
    share_residual,
)
from packfed.protocols.direct.opening import agree_shapes, publish_units, receive_units
from packfed.protocols.direct.side import Side, receive_numbers
from packfed.protocols.disclosure import GRADIENT, PRODUCTS, SEPARABLE, SLOPE, Audit
from packfed.protocols.limits import Limits
from packfed.protocols.shares import Session


def train_as_label_holder(
    peer: Peer,
    columns: Matrix,
    outcome: Outcome,
    settings: Settings,
    privacy: Privacy,
    *,
    audit: Audit,
    on_pass: OnPass | None = None,
    resume: Checkpoint | None = None,
    scheme: Scheme | None = None,
) -> Fit:
    link = LINKS[settings.model]
    widths, saved = agree_shapes([peer], columns, resume, audit)
    partner_size = widths[peer.name]
    limits = Limits(settings, privacy, columns.shape[1], partner_size)
    units, scaled, guarded = publish_units([peer], columns, outcome, limits, audit)
    if partner_size == 0:
        return fit_alone(columns, outcome, settings, standard_errors=True)

    design = whiten(guarded.columns, link, settings.l2 / scaled.weight_unit, intercept=True)
    session = _start(
        peer, scheme or SCHEMES[settings.scheme](settings.packing), design, partner_size
    )
    side = Side(session, link, design, scaled, units.weighted, audit)
    search = _minimise(peer, side, partner_size, limits.passes(guarded.rows), saved, on_pass)

    peer = peer.scope("final")
    scores = _final_scores(peer, side, search)
    loss = open_loss(peer, side, scores)
    assert loss is not None
    SLOPE.report(audit, 1)
    slope = float(receive_numbers(peer, SLOPE.name, (1,))[0])
    separable = separates(link, scaled, search, loss, slope)
    SEPARABLE.report(audit, 1)
    peer.send_array(SEPARABLE.name, np.array([separable]))
    _check_range(link, search, separable)
    covariance = None
    if settings.standard_errors:
        robust = settings.standard_errors == "robust"
        plain = None if robust else dispersion(link, scaled, loss, search.size)
        covariance = covariance_as_label_holder(peer, side, scores, partner_size, plain)
    fit = finish(settings, design, search, scaled.score_unit, separable, covariance)
    return replace(with_outcome(fit, scaled, loss), cautions=guarded.warnings, doubt=search.doubt)


def train_as_partner(
    peer: Peer,
    columns: Matrix,
    settings: Settings,
    privacy: Privacy,
    *,
    audit: Audit,
    on_pass: OnPass | None = None,
    resume: Checkpoint | None = None,
    scheme: Scheme | None = None,
) -> Fit:
    link = LINKS[settings.model]
    widths, saved = agree_shapes([peer], columns, resume, audit)
    holder_columns = widths[peer.name]
    limits = Limits(settings, privacy, holder_columns, columns.shape[1])
    units = receive_units(peer, len(columns), limits, audit)
    if columns.shape[1] == 0:  # the label holder fits alone
        none = np.empty(0)
        inference = Inference(none, none, none, none) if settings.standard_errors else None
        return Fit(none, 0.0, Stop.PROVED, (), inference=inference)

    design = whiten(columns, link, settings.l2 / units.weight, intercept=False)
    holder_size = holder_columns + 1
    session = _start(
        peer, scheme or SCHEMES[settings.scheme](settings.packing), design, holder_size
    )
    side = Side(session, link, design, None, units.weighted, audit)
    search = _minimise(peer, side, holder_size, limits.passes(units.counted_rows), saved, on_pass)

    peer = peer.scope("final")
    scores = _final_scores(peer, side, search)
    open_loss(peer, side, scores)
    SLOPE.report(audit, 1)
    peer.send_array(SLOPE.name, np.array([search.radial_slope]))
    SEPARABLE.report(audit, 1)
    separable = bool(peer.receive_array(SEPARABLE.name, np.bool_, (1,))[0])
    _check_range(link, search, separable)
    covariance = None
    if settings.standard_errors:
        robust = settings.standard_errors == "robust"
        covariance = covariance_as_partner(peer, side, scores, holder_size, robust=robust)
    fit = finish(settings, design, search, units.score, separable, covariance)
    return replace(fit, doubt=search.doubt)


def _start(peer: Peer, scheme: Scheme, design: Design, other_size: int) -> Session:
    return Session(
        peer,
        scheme,
        rows=design.rows,
        outputs=(design.size, other_size),
        row_norm=design.norm_bound,
        terms=MOST_TERMS,
        partner=not design.intercept,
    )


def _minimise(
    peer: Peer, side: Side, other_size: int, most: int, passes: list[Pass], on_pass: OnPass | None
) -> Search:
    design = side.design
    search = Search(design, design.size + other_size, side.link, most)
    matrix = side.session.matrix(design.columns, PREPARED_BYTES)

    def one_pass(number: int, audit: Audit) -> Pass:
        return _one_pass(peer.scope(number), replace(side, audit=audit), matrix, search)

    minimise(search, passes, one_pass, side.audit, on_pass)
    return search


def _one_pass(peer: Peer, side: Side, matrix: BlockMatrix, search: Search) -> Pass:
    """Share the residual, open each party's own gradient to it, and add up the dot products."""
    design = side.design
    scores = agree_scores(peer, side, search.point)
    if scores is None:
        return Pass()
    residual, worth, noise = share_residual(peer.scope("link"), side, scores)

    GRADIENT.report(side.audit, design.size)
    sums = side.session.open_product(peer, GRADIENT.name, matrix, residual)
    gradient = sums * (worth / (design.unit * design.rows)) + design.penalty_gradient(search.point)

    products = search.products(gradient)
    PRODUCTS.report(side.audit, len(products))
    peer.send_array(PRODUCTS.name, products)
    totals = products + receive_numbers(peer, PRODUCTS.name, products.shape)
    return Pass(gradient=tuple(gradient), totals=tuple(totals), noise=noise)


def _final_scores(peer: Peer, side: Side, search: Search) -> Scores | Rates:
    scores = agree_scores(peer, side, search.point)
    if scores is None:  # the search ends at a point that it evaluated, if there is any
        raise JointError(
            "the scores are out of range before the first pass",
            "an offset is added to the linear score as it is: check its units",
        )
    return scores


def _check_range(link: Link, search: Search, separable: bool) -> None:
    """Separable classes have no best model to miss. Otherwise the model is right or refused."""
    if search.stop is Stop.SCORES and link.counts:
        raise JointError(
            "the fitted means span too wide a range to be computed precisely",
            "look for extreme values in either table, and take the logarithm of a skewed column; "
            "an offset is log(exposure), not the exposure",
        )
    if search.stop is Stop.SCORES and not separable:
        raise JointError(
            f"a row's scores pass {CAPS[-1]} at both parties, with opposite signs",
            "look for a row with extreme values in both tables; correct it, cap it or leave it out",
        )
