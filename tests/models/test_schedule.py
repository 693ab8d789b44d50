"""The stop of the schedule for large tables, in cleartext and with all columns at one party."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from packfed.models import samples, schedule
from packfed.models.design import whiten
from packfed.models.links import LINKS, Outcome

LINK, SAMPLE = LINKS["logistic"], 16_384


class Cleartext:
    def __init__(self, table, labels, l2):
        self.design = whiten(table, LINK, l2, intercept=True)
        self.outcome = Outcome(labels).scaled(LINK)
        self.sample = samples.sample(self.design, np.ones(SAMPLE, np.bool_), 0.01)
        self.reached = schedule.Reached(np.zeros(self.design.size))
        own = self.design, LINK, self.outcome, self.sample, self.design.size
        schedule.approach(self, *own, 1.0, self.reached)

    def total(self, products):
        return products

    total_step = total

    def residuals(self, scores):
        rows = slice(len(scores))
        return expit(scores + self.outcome.offsets[rows]) - self.outcome.labels[rows]

    def on_sample(self, point, centre=None):
        means = self.sample.design.means_with(self.residuals(self.sample.scores(point)))
        return means @ self.sample.turn + self.sample.design.penalty_gradient(point)

    def on_all(self, point, error, *, likely_last):
        if len(self.reached.history) == schedule.FULL_PASSES:
            raise schedule.Halt
        means = self.design.means_with(self.residuals(self.design.scores(point)))
        return means + self.design.penalty_gradient(point)

    def error(self, table, labels):
        standard = (table - table.mean(axis=0)) / table.std(axis=0)
        pooled = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(standard, labels)
        return np.abs(self.design.standardised(self.reached.point) - pooled.coef_[0]).max()


def with_a_level_of_one_class(rows, members):
    rng = np.random.default_rng(0)
    table = np.c_[rng.normal(size=rows), np.zeros(rows)]
    labels = 1.0 * (rng.random(rows) < expit(table[:, 0]))
    table[np.flatnonzero(labels == 0)[-members:], 1] = 1
    return table, labels


def test_heavy_tails_take_few_passes():
    rng = np.random.default_rng(0)
    table = rng.standard_t(2, (200_000, 8))
    labels = 1.0 * (rng.random(len(table)) < expit(table @ rng.normal(0, 0.3, 8) - 1))
    run = Cleartext(table, labels, 1.0)
    assert run.reached.converged
    assert len(run.reached.history) <= 7
    assert run.error(table, labels) < 3e-4


def test_short_steps_towards_a_far_optimum_do_not_end_it(monkeypatch):
    """One row in two million: each step moves its coefficient by 7e-4, of the 1e-2 to go."""
    monkeypatch.setattr(schedule, "FULL_PASSES", 3)
    assert not Cleartext(*with_a_level_of_one_class(2_000_000, 1), 1.0).reached.converged


def test_that_optimum_is_reached():
    table, labels = with_a_level_of_one_class(70_000, 10)
    run = Cleartext(table, labels, 1.0)
    assert run.reached.converged
    assert run.error(table, labels) < 1e-3


def test_a_fit_with_no_optimum_is_left_to_the_plain_search():
    run = Cleartext(*with_a_level_of_one_class(70_000, 10), 0.0)
    assert not run.reached.converged
    assert run.reached.flattest < 1e-4
