"""Boosting over in-memory links, and the cleartext twin of the encrypted histograms."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from packfed.he.histograms import planner
from packfed.job import Settings
from packfed.job.protocols.secureboost import Boosting
from packfed.models.bins import binned
from packfed.models.boosting import Targets
from packfed.models.trees import Column
from packfed.protocols import secureboost
from packfed.protocols.declarations import declared
from packfed.protocols.secureboost import Batch, Sample, Terms
from simulator import simulate


def left_sums(codes, candidates, rows, pairs):
    """As a dense matrix, with the codes listed one by one."""
    left = [
        np.isin(codes[line][rows], np.arange(first, last + 1 + 256 * (last < first)) % 256)
        for line, first, last in candidates
    ]
    return np.array(left, np.int64) @ pairs


class ClearHistograms:
    reuses_root, public_size = False, 0

    def __init__(self, shape):
        self.reply_size = 16 * shape.candidates

    def request_size(self, rows):
        return 16 * rows

    def keygen(self):
        return None, b""

    def load_public(self, data):
        return None

    def encrypt(self, secret, pairs):
        return pairs.tobytes()

    def apply(self, public, request, node):
        return left_sums(*node, self.decrypt(None, request, 0)).tobytes()

    def decrypt(self, secret, reply, rows):
        return np.frombuffer(reply, np.int64).reshape(-1, 2)


@dataclass
class Problem:
    """The first party has the labels. The last `held` rows are held out."""

    columns: dict[str, list[Column]]
    labels: np.ndarray
    weights: np.ndarray
    held: int = 0

    @property
    def rows(self):
        return len(self.labels) - self.held

    def part(self, party, rows):
        return [Column(c.name, c.values[rows], c.levels) for c in self.columns[party]]

    def batch(self, party, rows):
        return Batch({c.name: c for c in self.part(party, rows)}, len(self.labels[rows]))

    def targets(self, rows):
        binary = set(self.labels) <= {0, 1}
        return Targets(self.labels[rows], self.weights[rows], binary)

    def pooled(self):
        columns = [column for own in self.columns.values() for column in own]
        return Problem({"bank": columns}, self.labels, self.weights, self.held)


def problem(rows=400, *, binary=True, held=0, partners=("telco",), seed=0):
    """Few distinct values, so that bins lose nothing; missing ones that matter; and a category."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 8, (2 + 2 * len(partners), rows)).astype(float)
    plan = rng.integers(0, 3, rows).astype(float)
    absent = rng.random(rows) < 0.2
    score = (x[0] > 3) * (x[2] - 3) * 0.6 + 1.5 * (plan == 1) - 0.3 * x[-1] * ~absent + 0.2 * x[1]
    x[-1, absent] = np.nan
    labels = rng.random(rows) < expit(score) if binary else score + rng.normal(size=rows)
    columns = {
        party: [Column(f"{party}-{k}", x[2 * place + k]) for k in range(2)]
        for place, party in enumerate(["bank", *partners])
    }
    columns[partners[0]].append(Column("kind of plan", plan, ("basic", "family", "gold")))
    return Problem(columns, labels.astype(float), rng.uniform(0.5, 3, rows), held)


def train(case, plans=ClearHistograms, *, min_cell=10, hooks=None, **keys):
    """A simulated run, with each party's `audits`. With `plans=None`, the job's scheme is used."""
    keys = {"model": "boost", "trees": 3, "depth": 3, "learning_rate": 0.3} | keys
    settings = Settings.model_validate(keys | {"holdout": 0.2 * bool(case.held)})
    options, audits = settings.options(Boosting), {party: [] for party in case.columns}
    declaration = declared(settings, len(case.columns))
    training, held = slice(case.rows), slice(case.rows, None)

    def play(party, link):
        audit = declaration.in_its_words(audits[party].append)
        terms = Terms(options, settings.l2, min_cell, plans or planner(settings), audit)
        own = binned(case.part(party, training), case.rows, options.bins, min_cell)
        batch, given = case.batch(party, held), (hooks or {}).get(party, {})
        if party != "bank":
            peer = link.peer("bank")
            return secureboost.train_as_partner(party, peer, own, batch, terms, **given)
        sample = Sample(own, case.targets(training), batch, case.held and case.targets(held))
        return secureboost.train_as_label_holder(party, link.peers, sample, terms, **given)

    run = simulate(**{party: partial(play, party) for party in case.columns})
    run.audits, run.declaration, run.forest = audits, declaration, run.results["bank"]
    run.trees = run.results | {"bank": run.forest.trees[: run.forest.kept]}
    return run


def score(case, trees, rows):
    """A simulated run of scoring, whose result at the bank is the sum of the leaves."""

    def play(party, link):
        arguments = trees[party], case.batch(party, rows), lambda _: None
        if party == "bank":
            return secureboost.score_as_label_holder(party, link.peers, *arguments)
        return secureboost.score_as_partner(link.peer("bank"), *arguments)

    return simulate(**{party: partial(play, party) for party in case.columns})
