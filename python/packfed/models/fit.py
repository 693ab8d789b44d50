"""A fitted regression, and the fit of one party's own columns in cleartext."""

from dataclasses import dataclass, replace

import numpy as np

from packfed.job import Settings
from packfed.models import inference
from packfed.models.arrays import Matrix, Vector
from packfed.models.design import COLUMN_UNIT, Design, whiten
from packfed.models.inference import Inference
from packfed.models.lbfgs import MAX_PASSES, Search, Stop
from packfed.models.links import LINKS, Link, Outcome, ScaledOutcome

_WHY_NOT = {
    Stop.PASSES: f"it reached the limit of {MAX_PASSES} passes; raise l2, or drop columns that "
    "nearly repeat others",
    Stop.BUDGET: "more passes would open more sums than the run's privacy budget allows; add rows, "
    "drop columns or raise l2",
    Stop.SCORES: "the scores grew too large; raise l2, or look for columns that give the label "
    "away and for rows that are extreme in both parties' columns",
}
_SEPARABLE = (
    "the columns separate the label perfectly or almost so, and the coefficients' size is "
    "arbitrary or set by l2; look for a column that gives the label away"
)
_UNDETERMINED = (
    "some coefficients have no standard error, because other columns determine theirs or they "
    "separate the label; the other party may hold the same column"
)


@dataclass(frozen=True)
class Fit:
    """One party's part of a regression. Its score is `intercept + columns @ coefficients`."""

    coefficients: Vector  # in the columns' original units
    intercept: float
    stop: Stop
    history: tuple[float, ...]  # the norm of the whole mean gradient in each pass
    loss: float | None = None  # label holder: the weighted mean, without the penalty
    separable: bool = False  # label holder
    inference: Inference | None = None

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
        return [
            *([f"the fit did not converge: {self.why_not}"] if self.why_not else []),
            *([_SEPARABLE] if self.separable else []),
            *([_UNDETERMINED] if undetermined else []),
        ]


def fit_alone(
    columns: Matrix, outcome: Outcome, settings: Settings, *, standard_errors: bool = False
) -> Fit:
    """The job's regression on these columns alone; with the job's `standard_errors` if asked."""
    link = LINKS[settings.model]
    scaled = outcome.scaled(link)
    design = whiten(columns, link, settings.l2 / scaled.weight_unit, intercept=True)
    search = Search(design, design.size, 1 / link.largest_curvature, MAX_PASSES)
    while not search.stop:
        residuals = link.residual.of(design.scores(search.point) + scaled.offsets, scaled.labels)
        gradient = design.means_with(scaled.weights * residuals)
        gradient += design.penalty_gradient(search.point)
        search.advance(gradient, search.products(gradient))

    scores = design.scores(search.point) + scaled.offsets
    loss = float(np.mean(scaled.weights * link.loss.of(scores, scaled.labels)))
    covariance = None
    if standard_errors and settings.standard_errors:
        hessian = _moments(design, scaled.weights * link.curvature.of(scores, scaled.labels))
        spread: Matrix | float = dispersion(link, scaled, loss, design.size)
        if settings.standard_errors == "robust":
            squares = link.squared_residual.of(scores, scaled.labels)
            spread = _moments(design, scaled.weights**2 * squares)
        covariance = inference.covariance(hessian, spread, design.rows)
    return label_holders_fit(settings, design, scaled, search, loss, 0.0, covariance)


def dispersion(link: Link, outcome: ScaledOutcome, loss: float, size: int) -> float:
    """The `spread` of plain standard errors. A weight counts its row that many times."""
    if link.binary:
        return 1 / outcome.weight_unit
    freedom = outcome.weights.sum() * outcome.weight_unit - size
    # Weights that count for fewer rows than there are parameters leave nothing to estimate from.
    return float(2 * loss * len(outcome.weights) / freedom) if freedom > 0 else 0.0


def partners_fit(
    settings: Settings, design: Design, search: Search, unit: float, covariance: Matrix | None
) -> Fit:
    """The end of a search, in original units. `unit` is the scores'."""
    assert search.stop
    coefficients, intercept = design.original(search.point)
    inferred = None
    if covariance is not None:
        exact = settings.model == "linear" and settings.standard_errors != "robust"
        freedom = max(1, design.rows - search.size) if exact else None
        inferred = inference.infer(design, search.point, covariance, unit, freedom)
    history = tuple(search.history)
    return Fit(coefficients * unit, intercept * unit, search.stop, history, inference=inferred)


def label_holders_fit(
    settings: Settings,
    design: Design,
    outcome: ScaledOutcome,
    search: Search,
    loss: float,
    partners_square: float,
    covariance: Matrix | None,
) -> Fit:
    """`loss` is the scaled mean, and `partners_square` their standardised coefficients' square."""
    fit = partners_fit(settings, design, search, outcome.score_unit, covariance)
    square = partners_square + float(np.sum(design.standardised(search.point) ** 2))
    mean_loss = max(loss, 0.0) / float(outcome.weights.mean())
    # Scaling all coefficients up by 1% would lower the loss by penalty * square / 100. That is
    # about 1% of it if the classes are separable, and far less if some rows are misclassified.
    # With no penalty, a total below log 2 leaves no row on the wrong side.
    separable = design.penalty * square > 0.75 * loss or mean_loss * design.rows < np.log(2)
    return replace(
        fit,
        intercept=fit.intercept + outcome.start,
        loss=mean_loss * outcome.score_unit**2,
        separable=LINKS[settings.model].binary and bool(separable),
    )


def _moments(design: Design, values: Vector) -> Matrix:
    return np.array([design.means_with(values * column / COLUMN_UNIT) for column in design.columns])
