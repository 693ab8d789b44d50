"""A regression on all owners' rows, by Newton's method on summed gradients and Hessians.

The sums are the pooled table's own, so the fit and its standard errors are too, however unlike the
sites. Averaging models that each site had fitted would give neither.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from packfed.errors import JointError, MalformedError
from packfed.models import inference, newton
from packfed.models.arrays import Vector
from packfed.models.fit import Fit
from packfed.models.links import LINKS, Link, Outcome, ScaledOutcome, exponential
from packfed.models.newton import Derivatives, Search, Site
from packfed.protocols.declarations.fedavg import DERIVATIVES, SCATTER
from packfed.protocols.fedavg.outcome import MEAN_BITS, refuse_few_events, weights_and_total
from packfed.protocols.horizontal import Circle, Pooled
from packfed.protocols.horizontal.moments import totals
from packfed.tables.dependence import determined_by_earlier


def train_as_owner(
    circle: Circle,
    pooled: Pooled,
    outcome: Outcome,
    resume: Search | None = None,
    on_pass: Callable[[Search], None] = lambda search: None,
) -> tuple[Fit, NDArray[np.bool_]]:
    """The fit of the columns that it used, and which those are. All take the first's `resume`."""
    settings, size = circle.job.settings, len(pooled.means) + 1
    link = LINKS[settings.model]
    if link.binary or link.counts:
        refuse_few_events(circle, outcome, size - 1, binary=link.binary)
    site = Site(link, pooled.matrix, _scaled(circle, link, outcome))

    search = _follow(circle, resume or Search.start(size), size)
    while True:
        own = site.derivatives(np.array(search.point))
        sums = circle.in_pass(len(search.history) + 1).sum(DERIVATIVES, own.packed(), *MEAN_BITS)
        found = Derivatives.unpacked(sums, size)
        if circle.leads:
            if settings.l2 == 0 and not search.history:
                used = ~np.isin(range(size), determined_by_earlier(found.hessian))
                search = search.model_copy(update={"used": used.tolist()})
            search = search.advance(found, settings.l2 / site.outcome.weight_unit)
        search = _follow(circle, search, size)
        if search.stop:
            return _finish(circle, pooled, site, search, found), np.array(search.used[1:], bool)
        on_pass(search)


def _follow(circle: Circle, own: Search, size: int) -> Search:
    search = circle.follow("step", own, Search)
    if len(search.point) != size:
        with circle.first.blamed():
            raise MalformedError("its step is for other columns")
    return search


def _scaled(circle: Circle, link: Link, outcome: Outcome) -> ScaledOutcome:
    """As `Outcome.scaled`, over all owners' rows, and with weights that add up to 1."""
    weights, total = weights_and_total(circle, outcome)
    counted = weights > 0
    labels = np.where(counted, outcome.labels, 0)
    offsets = np.where(counted, 0.0 if outcome.offsets is None else outcome.offsets, 0)
    mean, shift = totals(circle, [weights * labels, weights * offsets]).tolist()
    offsets = np.where(counted, offsets - shift, 0)
    if link.binary:
        start = float(logit(np.clip(mean, 1e-9, 1 - 1e-9)))
        return ScaledOutcome(labels, weights, offsets + start, start - shift, total, 1.0, 1.0)
    if link.counts:
        # Dividing labels and means by a unit, and multiplying weights by it, keeps the loss.
        start = -math.log(totals(circle, [weights * exponential(offsets)])[0])
        whole = start + math.log(mean) - shift
        return ScaledOutcome(
            labels / mean, weights, offsets + start, whole, total * mean, 1.0, mean
        )
    errors = np.where(counted, offsets + mean - labels, 0)
    unit = float(totals(circle, [weights * abs(errors)])[0])
    if unit <= 1e-14 * max(abs(mean), abs(shift)):
        raise JointError(
            "the label, less any offset, is the same in all the owners' rows",
            "check that the job names the right column",
        )
    return ScaledOutcome(0 * labels, weights, errors / unit, mean - shift, total, unit, unit**2)


def _finish(circle: Circle, pooled: Pooled, site: Site, search: Search, found: Derivatives) -> Fit:
    assert search.stop
    outcome, point, used = site.outcome, np.array(search.point), np.array(search.used)
    units = outcome.score_unit / pooled.deviations
    coefficients = point[1:] * units
    intercept = (
        point[0] * outcome.score_unit + outcome.start - math.fsum(coefficients * pooled.means)
    )
    # As `fit.separates`: the loss falls as the coefficients grow, or no row is misclassified.
    slope = point[1:] @ found.gradient[1:]
    separable = site.link.binary and (
        -slope > 0.75 * found.loss or found.loss * pooled.rows < math.log(2)
    )
    fit = Fit(
        coefficients[used[1:]],
        float(intercept),
        search.stop,
        tuple(search.history),
        separable=bool(separable),
        loss=max(found.loss, 0.0) * outcome.loss_unit,
    )
    if not circle.job.settings.standard_errors:
        return fit
    variances, freedom = _variances(circle, pooled.rows, site, search, found)
    errors = np.sqrt(np.where(search.adrift | (variances <= 0), np.nan, variances))[1:] * units
    return replace(
        fit, inference=inference.from_errors(fit.coefficients, errors[used[1:]], freedom)
    )


def _variances(
    circle: Circle, rows: int, site: Site, search: Search, found: Derivatives
) -> tuple[Vector, float | None]:
    inverse = newton.inverse(found.hessian, np.array(search.used))
    if circle.job.settings.standard_errors == "robust":
        own = newton.triangle(site.scatter(np.array(search.point))) * rows
        scatter = newton.symmetric(circle.sum(SCATTER, own, *MEAN_BITS), len(inverse)) / rows
        return np.diag(inverse @ scatter @ inverse), None
    # One row with all the weight has the same dispersion.
    whole = replace(site.outcome, weights=np.ones(1))
    spread = inference.dispersion(site.link, whole, found.loss, sum(search.used))
    return spread.multiple * np.diag(inverse), spread.freedom
