"""Unlike sites with the same columns, and `fedavg` among them over in-memory links."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from packfed.job import load_job
from packfed.protocols.declarations import declared
from packfed.runs.journal import Journal
from packfed.runs.method import Checkpoints, Presence, Session
from packfed.runs.methods.fedavg import METHOD
from packfed.runs.requests import Resources
from packfed.runs.saved import ModelPart
from simulator import attempt, is_echo

FEATURES = ["age", "income", "dose", "ward"]
RUN_ID = "0" * 32


def hospitals(model="logistic", sizes=(500, 150, 40)):
    """Their ages, wards and risks differ, and so does the order of their columns."""
    rng, frames = np.random.default_rng(8), {}
    for number, rows in enumerate(sizes):
        x = rng.normal(size=(3, rows)) + np.array([[number % 3], [0], [-(number % 2)]])
        ward = rng.choice(["east", "west", ["north", "<i>south</i>"][number % 2]], rows)
        exposure = np.round(np.log(rng.uniform(0.5, 2, rows)), 3)
        score = (
            x.T @ [0.6, -0.4, 0.3] + 0.5 * (ward == "west") + exposure - 0.3 * (number % 3) - 0.5
        )
        label = {
            "logistic": (rng.random(rows) < expit(score)) * 1,
            "poisson": rng.poisson(np.exp(score)),
            "linear": 300 + score + rng.normal(size=rows) * (1 + number % 3),
        }[model]
        columns = [60 + 9 * x[0], 4e6 + 1e6 * x[1], 1e-4 * x[2], ward]
        frame = pd.DataFrame(dict(zip(FEATURES, columns, strict=True)))
        frame = frame.assign(y=label, w=rng.integers(1, 4, rows), exposure=exposure)
        frames[f"site{number:02}"] = frame[frame.columns[:: (-1) ** number]]
    return frames


def job_for(owners, model="logistic", keys=None, privacy=None, **settings):
    """As a dictionary. `keys` are each owner's."""
    keys = {"label": "y"} | ({"weight": "w", "offset": "exposure"} if keys is None else keys)
    return {
        "job": {"model": model, "partition": "horizontal", "protocol": "fedavg", **settings},
        "privacy": privacy or {},
        "parties": {"hub": {"role": "aggregator"}} | {owner: dict(keys) for owner in owners},
    }


@dataclass
class Federation:
    """What each party has saved and logged, which outlasts a run."""

    frames: dict
    job: dict
    networks: dict = field(default_factory=dict)
    saved: dict = field(default_factory=dict)
    logs: dict = field(default_factory=lambda: defaultdict(list))
    watch: object = lambda party, event: None

    def attempt(self):
        job = load_job(self.job)
        parties = {name: partial(self._play, job) for name in job.parties}
        return attempt(("hub", job.data_parties[0]), **parties)

    def train(self):
        """Its `results` are each owner's model and its keys of run.json."""
        run = self.attempt()
        if run.errors:
            raise min(run.errors.values(), key=is_echo)
        return run

    def _play(self, job, link):
        me, resources = link.me, Resources(network=self.networks.get(link.me))
        audit = declared(job.settings).in_its_words(self.logs[me].append)
        journal = Journal(partial(self.watch, me), ["train"])

        def save(state):
            self.saved[me] = json.loads(json.dumps(state))

        checkpoints = Checkpoints(self.saved.get(me), save, Path("checkpoint.json"), RUN_ID)
        shared = job, me, link, audit, journal, resources
        if me == "hub":
            return METHOD.serve(Presence(*shared), checkpoints)
        table = METHOD.read_training(self.frames[me], job, me, resources)
        names = {"party": me, "label_holder": me, "parties": job.data_parties}
        header = ModelPart(format=1, run_id=RUN_ID, model=job.settings.model, **names)
        model, found = METHOD.train(Session(*shared, table), header, checkpoints)
        return model, found | journal.record()


def federate(frames, model="logistic", **settings):
    """The first owner's model, and its keys of run.json."""
    return Federation(frames, job_for(frames, model, **settings)).train().results[min(frames)]


def pooled(frames):
    return pd.concat(frames.values(), ignore_index=True)


def design(frame, names):
    """The model's columns, from their names alone."""
    split = (name.partition("=") for name in names)
    columns = [(frame[name] == level) * 1.0 if level else frame[name] for name, _, level in split]
    return np.column_stack(columns).astype(float)
