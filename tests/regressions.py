"""Tables for regression tests, a joint fit of them, and the pooled fit to compare it with."""

from dataclasses import dataclass, replace

import numpy as np
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from packfed.job import Privacy, Settings
from packfed.models.links import Outcome
from packfed.protocols import direct
from packfed.protocols.group import Group
from simulator import attempt, is_echo
from twin import Twin


@dataclass(frozen=True)
class Table:
    model: str
    holder: np.ndarray
    partner: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None = None
    offsets: np.ndarray | None = None

    @property
    def pooled(self):
        return np.hstack([self.holder, self.partner])

    @property
    def outcome(self):
        return Outcome(self.labels, self.weights, self.offsets)

    def but(self, **changes):
        return replace(self, **changes)


def synthetic(model, rows=600, columns=6, signal=1.5, intercept=-1.0, seed=0):
    """Correlated columns in wildly different units, dealt alternately."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    x += 0.5 * rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns))
    scores = x @ rng.normal(size=columns) * signal / columns**0.5 + intercept
    if model == "logistic":
        labels = (rng.random(rows) < expit(scores)).astype(float)
    elif model == "poisson":
        labels = rng.poisson(np.exp(scores / 2 + 1)).astype(float)
    else:
        labels = 3e4 * (scores + rng.normal(size=rows)) + 2e5
    x = (x + 3) * 10.0 ** rng.integers(-3, 7, columns)
    return Table(model, x[:, 0::2], x[:, 1::2], labels)


def attempt_jointly(table, *, scheme=Twin, privacy=None, holder=None, partner=None, **settings):
    """A simulated run, with each party's audit records in `audits`.

    `holder` and `partner` are further arguments for that party. `scheme=None` is the job's.
    """
    job = Settings.model_validate({"model": table.model, **settings}), privacy or Privacy()
    audits = {"holder": [], "partner": []}

    def options(name, given):
        return {"audit": audits[name].append, "scheme": scheme and scheme(), **(given or {})}

    run = attempt(
        holder=lambda link: direct.train_as_label_holder(
            link.peer("partner"), table.holder, table.outcome, *job, **options("holder", holder)
        ),
        partner=lambda link: direct.train_as_partner(
            link.peer("holder"), table.partner, *job, **options("partner", partner)
        ),
    )
    run.audits = audits
    return run


def run_jointly(table, **options):
    run = attempt_jointly(table, **options)
    if run.errors:
        raise min(run.errors.values(), key=is_echo)
    return run


def fit_jointly(table, **options):
    results = run_jointly(table, **options).results
    return results["holder"], results["partner"]


def attempt_in_group(table, parties, *, scheme=Twin, privacy=None, hooks=None, **settings):
    """As `attempt_jointly`, with the partner's columns dealt in order among p1, p2 and so on."""
    job = Settings.model_validate({"model": table.model, **settings}), privacy or Privacy()
    parts = np.array_split(table.partner, parties - 1, axis=1)
    columns = {"holder": table.holder} | {f"p{n}": part for n, part in enumerate(parts, 1)}
    audits = {name: [] for name in columns}

    def train(link):
        options = {"audit": audits[link.me].append, "scheme": scheme and scheme()}
        options |= (hooks or {}).get(link.me, {})
        outcome = table.outcome if link.me == "holder" else None
        group = Group.of(link, "holder")
        return direct.train_in_group(group, columns[link.me], outcome, *job, **options)

    run = attempt(**dict.fromkeys(columns, train))
    run.audits, run.fits = audits, [run.results.get(name) for name in columns]
    return run


def run_in_group(table, parties, **options):
    run = attempt_in_group(table, parties, **options)
    if run.errors:
        raise min(run.errors.values(), key=is_echo)
    return run


def standardised(table, *fits):
    """The parts' intercept and coefficients, for the pooled and standardised columns."""
    coefficients = np.concatenate([fit.coefficients for fit in fits])
    intercept = sum(fit.intercept for fit in fits) + coefficients @ table.pooled.mean(axis=0)
    return np.r_[intercept, coefficients * table.pooled.std(axis=0)]


def pooled_fit(table, l2=1.0):
    """The same from scikit-learn, converged."""
    x = table.pooled
    x = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    model = Ridge(alpha=l2, solver="svd")
    if table.model == "logistic":
        strength = 1 / l2 if l2 else np.inf
        model = LogisticRegression(C=strength, solver="newton-cholesky", tol=1e-10, max_iter=1000)
    labels, weights = table.labels, table.weights
    if table.model == "poisson":  # an offset is a rate as the label, and the exposure as a weight
        exposure = np.ones(len(x)) if table.offsets is None else np.exp(table.offsets)
        labels, weights = labels / exposure, exposure * (1 if weights is None else weights)
        model = PoissonRegressor(alpha=l2 / weights.sum(), solver="newton-cholesky", tol=1e-12)
    model.fit(x, labels, sample_weight=weights)
    return np.r_[model.intercept_, model.coef_.ravel()]


def error(table, *fits, l2=1.0):
    unit = table.labels.std() if table.model == "linear" else 1.0
    return np.abs(standardised(table, *fits) - pooled_fit(table, l2)).max() / unit


def with_weights_and_offsets(table, weight):
    """Skewed weights around `weight`, some of them zero."""
    rng, rows = np.random.default_rng(1), len(table.labels)
    weights = weight * rng.lognormal(size=rows) * (rng.random(rows) < 0.9)
    return table.but(weights=weights, offsets=rng.normal(2, 1, rows) * table.labels.std())


def pooled_statsmodels(table, errors=True):
    """The unpenalised fit of the standardised columns, with plain or robust errors."""
    x = np.c_[
        np.ones(len(table.labels)), (table.pooled - table.pooled.mean(0)) / table.pooled.std(0)
    ]
    kept = slice(None) if table.weights is None else table.weights > 0
    weights, offsets = (None if v is None else v[kept] for v in (table.weights, table.offsets))
    linear, robust = table.model == "linear", errors == "robust"
    names = {"linear": "Gaussian", "logistic": "Binomial", "poisson": "Poisson"}
    family = getattr(sm.families, names[table.model])()
    weighting = {"var_weights" if robust else "freq_weights": weights}
    model = sm.GLM(table.labels[kept], x[kept], family, offset=offsets, **weighting)
    return model.fit(
        cov_type="HC0" if robust else "nonrobust", use_t=linear and not robust, tol=1e-12
    )
