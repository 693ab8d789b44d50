"""A fitted regression, and the fit of one party's own columns in cleartext."""

import math
from dataclasses import dataclass, replace

import numpy as np

from packfed.job import Settings
from packfed.models import inference
from packfed.models.arrays import Matrix, Vector
from packfed.models.design import Design, whiten
from packfed.models.inference import Covariance, Dispersion, Inference, Moments
from packfed.models.lbfgs import MAX_PASSES, Search, Stop
from packfed.models.links import LINKS, Link, Outcome, ScaledOutcome
from packfed.models.spans import Spans

_WHY_NOT = {
    Stop.PASSES: f"it reached the limit of {MAX_PASSES} passes; raise l2, or drop columns that "
    "nearly repeat others",
    Stop.BUDGET: "more passes would open more sums than the run's privacy budget allows; add rows, "
    "drop columns or raise l2",
    Stop.FLAT: "the data barely determines some coefficients, as when a column or a level "
    "separates the label or nearly repeats another; set l2 above 0, or drop that column",
    Stop.SCORES: "the scores grew too large; raise l2",
}
_SEPARABLE = (
    "the columns separate the label perfectly or almost so, and the coefficients' size is "
    "arbitrary or set by l2; look for a column that gives the label away"
)
_UNDETERMINED = (
    "some coefficients have no standard error: the other party may hold the same column, a column "
    "may separate the label, or the fit may be too nearly exact for its errors to be measured"
)
_STEEPEST = 30.0  # a Poisson score: 1e13 times the mean count
_DOUBTFUL = 1e-2  # the errors found on real tables pass 1e-3 only where `doubt` passes this


@dataclass(frozen=True)
class Fit:
    """One party's part of a regression. Its score is `intercept + columns @ coefficients`."""

    coefficients: Vector  # in the columns' original units
    intercept: float
    stop: Stop
    history: tuple[float, ...]  # the norm of the whole mean gradient in each pass
    separable: bool = False
    inference: Inference | None = None
    loss: float | None = None  # the label holder's: the weighted mean, without the penalty
    doubt: float = 0.0  # of a joint fit, as `Search.doubt`
    small_passes: int = 0  # on a large table, over its sample or its sketch
    cautions: tuple[str, ...] = ()
    score_unit: float | None = None  # among more than two parties, who round their scores by it

    @property
    def passes(self) -> int:
        return len(self.history)

    @property
    def converged(self) -> bool:
        return self.stop.converged

    @property
    def why_not(self) -> str | None:
        """Why the fit did not converge, and what to do."""
        return _WHY_NOT.get(self.stop)

    @property
    def warnings(self) -> list[str]:
        undetermined = self.inference and np.isnan(self.inference.standard_errors).any()
        doubtful = (
            "if both parties hold the same column, or a few rows decide a coefficient, that "
            f"standardised coefficient may be off by up to about {self.doubt:.1g}: l2 is too small "
            "for this many rows and their weights; raise it, or keep such a column at one party"
        )
        return [
            *([f"the fit did not converge: {self.why_not}"] if self.why_not else []),
            *([_SEPARABLE] if self.separable else []),
            *([_UNDETERMINED] if undetermined else []),
            *([doubtful] if self.converged and self.doubt > _DOUBTFUL else []),
            *self.cautions,
        ]


def fit_alone(
    columns: Matrix | Spans, outcome: Outcome, settings: Settings, *, standard_errors: bool = False
) -> Fit:
    """The job's regression on these columns alone; with the job's `standard_errors` if asked."""
    link = LINKS[settings.model]
    scaled = outcome.scaled(link)
    design = whiten(columns, link, settings.l2 / scaled.weight_unit, intercept=True)
    search = Search(design, design.size, link, MAX_PASSES)
    while not search.stop:
        scores = design.scores(search.point) + scaled.offsets
        if link.counts and scores[scaled.weights > 0].max() > _STEEPEST:
            search.retreat()
            continue
        residuals = link.residual.of(scores, scaled.labels)
        gradient = design.means_with(scaled.weights * residuals)
        gradient += design.penalty_gradient(search.point)
        search.advance(gradient, search.products(gradient))

    scores = design.scores(search.point) + scaled.offsets
    loss = float(np.mean(scaled.weights * link.loss.of(scores, scaled.labels)))
    covariance = None
    if standard_errors and settings.standard_errors:
        hessian = _moments(design, scaled.weights * link.curvature.of(scores, scaled.labels))
        spread: Moments | Dispersion = inference.dispersion(link, scaled, loss, design.size)
        if settings.standard_errors == "robust":
            squares = link.squared_residual.of(scores, scaled.labels)
            spread = _moments(design, scaled.weights**2 * squares)
        covariance = inference.covariance(hessian, spread, design.rows)
    separable = separates(link, scaled, search, loss)
    fit = finish(settings, design, search, scaled.score_unit, separable, covariance)
    return with_outcome(fit, scaled, loss)


def separates(
    link: Link, outcome: ScaledOutcome, search: Search, loss: float, partners_slope: float = 0.0
) -> bool:
    """Whether the classes seem separable, from the mean loss and the `radial_slope`s.

    If they are, the loss is at most inversely proportional to the coefficients' size, so that its
    slope is minus itself or steeper. Misclassified rows flatten it. A total loss below log 2 leaves
    no row misclassified, and is too small for its slope to be measured. A search that was cut
    short by its scores is judged by how much of the constant model's loss it had removed.
    """
    if not link.binary:
        return False
    if search.stop is Stop.SCORES:
        constant = np.mean(outcome.weights * link.loss.of(outcome.offsets, outcome.labels))
        return bool(loss < 0.2 * constant)
    total = loss * len(outcome.weights) / float(outcome.weights.mean())
    return -(search.radial_slope + partners_slope) > 0.75 * loss or total < math.log(2)


def finish(
    settings: Settings,
    design: Design,
    search: Search,
    unit: float,
    separable: bool,
    covariance: Covariance | None,
) -> Fit:
    """The end of a search, in original units. `unit` is the scores'."""
    assert search.stop
    coefficients, intercept = design.original(search.point)
    inferred = inference.infer(design, search.point, covariance, unit) if covariance else None
    history = tuple(search.history)
    return Fit(coefficients * unit, intercept * unit, search.stop, history, separable, inferred)


def with_outcome(fit: Fit, outcome: ScaledOutcome, loss: float) -> Fit:
    """Add what the label holder alone knows. `loss` is the mean in the outcome's units."""
    loss = max(loss, 0.0) / float(outcome.weights.mean()) * outcome.loss_unit
    return replace(fit, intercept=fit.intercept + outcome.start, loss=loss)


def _moments(design: Design, values: Vector) -> Moments:
    rows = [design.means_with(values * column / design.unit) for column in design.columns]
    return Moments(np.array(rows))
