"""Training: agree on the shapes, then pass over the rows until the optimiser stops.

Both entry points take this party's encoded, unstandardised training rows in the agreed order.
`audit` hears of each disclosure before it happens, and `on_pass` of each finished pass. `resume` is
the last checkpoint that `on_pass` was given; the caller checks that job and data are the same.
`scheme` replaces the job's, for tests.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from packfed.errors import JointError
from packfed.he.scheme import Scheme
from packfed.he.schemes import SCHEMES
from packfed.job import Privacy, Settings
from packfed.models.arrays import Matrix
from packfed.models.design import Design, whiten
from packfed.models.fit import Fit, finish, fit_alone, separates, with_outcome
from packfed.models.inference import Inference, dispersion
from packfed.models.lbfgs import Search, Stop
from packfed.models.links import LINKS, Link, Outcome
from packfed.models.spans import SPAN, Spans
from packfed.net import Peer
from packfed.protocols.direct.checkpoint import Checkpoint, OnPass, Pass, Progress, minimise
from packfed.protocols.direct.counts import Rates
from packfed.protocols.direct.hessian import covariance_as_label_holder, covariance_as_partner
from packfed.protocols.direct.large import Plan, Schedule
from packfed.protocols.direct.link import (
    CAPS,
    MOST_TERMS,
    Scores,
    agree_scores,
    open_loss,
    share_residual,
)
from packfed.protocols.direct.opening import agree_shapes, publish_units, receive_units
from packfed.protocols.direct.sampling import sample_rows
from packfed.protocols.direct.side import Side, add_numbers, receive_numbers
from packfed.protocols.disclosure import GRADIENT, PRODUCTS, SEPARABLE, SLOPE, Audit
from packfed.protocols.limits import Limits
from packfed.protocols.shares import Session
from packfed.protocols.span_shares import SpanSession


def train_as_label_holder(
    peer: Peer,
    columns: Matrix | Spans,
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
    start = partial(_start, scheme or SCHEMES[settings.scheme](settings.packing))
    side = Side(start(peer, design, partner_size), link, design, scaled, units.weighted, audit)
    plan = Plan(start, partner_size, limits, guarded.rows, partial(sample_rows, outcome, limits))
    search, schedule = _minimise(peer, side, plan, saved, on_pass)

    peer = peer.scope("final")
    loss, scores = _final_loss(peer, side, search, schedule, settings)
    assert loss is not None
    SLOPE.report(audit, 1)
    slope = float(receive_numbers(peer, SLOPE.name, (1,))[0])
    separable = separates(link, scaled, search, loss, slope)
    SEPARABLE.report(audit, 1)
    peer.send_array(SEPARABLE.name, np.array([separable]))
    _check_range(link, search, separable)
    covariance = None
    if scores and settings.standard_errors:
        robust = settings.standard_errors == "robust"
        plain = None if robust else dispersion(link, scaled, loss, search.size)
        covariance = covariance_as_label_holder(peer, side, scores, partner_size, plain)
    fit = finish(settings, design, search, scaled.score_unit, separable, covariance)
    fit = replace(with_outcome(fit, scaled, loss), cautions=guarded.warnings)
    return _with_passes(fit, search, schedule)


def train_as_partner(
    peer: Peer,
    columns: Matrix | Spans,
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
    start = partial(_start, scheme or SCHEMES[settings.scheme](settings.packing))
    side = Side(start(peer, design, holder_size), link, design, None, units.weighted, audit)
    plan = Plan(start, holder_size, limits, units.counted_rows)
    search, schedule = _minimise(peer, side, plan, saved, on_pass)

    peer = peer.scope("final")
    _, scores = _final_loss(peer, side, search, schedule, settings)
    SLOPE.report(audit, 1)
    peer.send_array(SLOPE.name, np.array([search.radial_slope]))
    SEPARABLE.report(audit, 1)
    separable = bool(peer.receive_array(SEPARABLE.name, np.bool_, (1,))[0])
    _check_range(link, search, separable)
    covariance = None
    if scores and settings.standard_errors:
        robust = settings.standard_errors == "robust"
        covariance = covariance_as_partner(peer, side, scores, holder_size, robust=robust)
    fit = finish(settings, design, search, units.score, separable, covariance)
    return _with_passes(fit, search, schedule)


def _start(scheme: Scheme, peer: Peer, design: Design, other_size: int) -> Session:
    shape: dict[str, Any] = {
        "rows": design.rows,
        "outputs": (design.size, other_size),
        "row_norm": design.norm_bound,
        "terms": MOST_TERMS,
        "partner": not design.intercept,
    }
    if design.rows >= SPAN and SPAN % scheme.rowwise(MOST_TERMS).block == 0:
        return SpanSession(peer, scheme, design.spans.workers, **shape)
    return Session(peer, scheme, **shape)


def _minimise(
    peer: Peer, side: Side, plan: Plan, saved: list[Pass], on_pass: OnPass | None
) -> tuple[Search, Schedule]:
    design, matrix = side.design, side.opener()
    search = Search(design, design.size + plan.other_size, side.link, plan.limits.passes(plan.rows))
    schedule = Schedule(peer, side, plan, saved, on_pass)
    schedule.run(search)

    def one_pass(number: int, audit: Audit) -> Pass:
        """Share the residual, open each party's own gradient to it, and add the dot products."""
        inner, now = peer.scope(number), replace(side, audit=audit)
        scores = agree_scores(inner, now, side.with_offsets(design.scores(search.point)))
        if scores is None:
            return Pass()
        residual, worth, noise = share_residual(inner.scope("link"), now, scores)
        gradient = now.open_means(inner, GRADIENT, matrix, residual, worth)
        gradient += design.penalty_gradient(search.point)
        totals = add_numbers(inner, audit, PRODUCTS, search.products(gradient))
        return Pass(gradient=tuple(gradient), totals=tuple(totals), noise=noise)

    def after_schedule(progress: Progress) -> None:
        if on_pass:
            checkpoint = Checkpoint(passes=(*schedule.steps, *progress.checkpoint.passes))
            passes = progress.passes + len(schedule.history)
            on_pass(replace(progress, passes=passes, checkpoint=checkpoint))

    rest = saved[len(schedule.steps) :]
    minimise(search, rest, one_pass, side.audit, after_schedule, schedule.passes)
    return search, schedule


def _final_loss(
    peer: Peer, side: Side, search: Search, schedule: Schedule, settings: Settings
) -> tuple[float | None, Scores | Rates | None]:
    """The loss at the label holder, and the final scores unless nothing needs them."""
    if schedule.loss and search.stop is Stop.STEP and not settings.standard_errors:
        return schedule.loss.open(peer, side), None
    scores = agree_scores(peer, side, side.with_offsets(side.design.scores(search.point)))
    if scores is None:  # the search ends at a point that it evaluated, if there is any
        raise JointError(
            "the scores are out of range before the first pass",
            "an offset is added to the linear score as it is: check its units",
        )
    return open_loss(peer, side, scores), scores


def _with_passes(fit: Fit, search: Search, schedule: Schedule) -> Fit:
    history = (*schedule.history, *fit.history)
    return replace(fit, history=history, small_passes=schedule.small_passes, doubt=search.doubt)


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
