"""The parties of a `loped` job as threads on loopback, and ridge regression in plain fractions."""

import json
import socket
import sys
import threading
from fractions import Fraction
from functools import cache

import numpy as np
import polars as pl
import pytest

from packfed._core import ridge
from packfed.api import calls
from packfed.job import load_job
from packfed.net import dialler, keygen
from sites import in_background

PATIENCE = 300
NO_LIMITS = {"min_rows_per_column": 0, "min_cell": 0}
SAME_KEYS = cache(ridge.keygen)  # Making them is much of a small run.


class Study:
    """`tables` are frames or paths, by owner. `columns` are every owner's keys in the job."""

    def __init__(self, folder, tables, settings=None, privacy=None, **columns):
        self.folder, self.tables, self.out = folder, tables, folder / "run"
        self._holder = socket.socket()
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{self._holder.getsockname()[1]}"
        if sys.platform != "linux":
            self._holder.close()
        parties = {name: {"label": "y", **columns} for name in tables}
        parties |= {"hub": {"role": "aggregator", "address": address}, "keys": {"role": "arbiter"}}
        for name, party in parties.items():
            party["certificate"] = str(keygen(name, folder).certificate.path)
        settings = {"model": "linear", "partition": "horizontal", **(settings or {})}
        self.document = {"job": settings, "privacy": privacy or {}, "parties": parties}

    def __enter__(self):
        self._patch = pytest.MonkeyPatch()
        self._patch.setattr(ridge, "keygen", SAME_KEYS)
        for name in ("no_proxy", "NO_PROXY"):
            self._patch.setenv(name, "*")
        for name in ("_SHORTEST_TRY", "_LONGEST_TRY"):  # With no wait, a party dials only once.
            self._patch.setattr(dialler, name, PATIENCE)
        return self

    def __exit__(self, *_):
        self._patch.undo()
        self._holder.close()

    def start(self, party, wait=PATIENCE, watch=lambda event: None, **options):
        """A future of the party's result."""
        job, key = load_job(self.document), self.folder / f"{party}.key"
        call = calls.Call(job, self.tables.get(party), party, key, wait)

        def run():
            threading.current_thread().name = party
            return calls.train(call, self.out, watch, **options)[party]

        return in_background(run)

    def servers(self, **options):
        """Both, once the aggregator takes visits."""
        ready = threading.Event()

        def watch(event):
            if getattr(event, "name", "") in ("taking uploads", "handing out the model"):
                ready.set()

        hub = self.start("hub", watch=watch, **options)
        hub.add_done_callback(lambda _: ready.set())
        started = {"hub": hub, "keys": self.start("keys", resume=options.get("resume", False))}
        assert ready.wait(PATIENCE)
        return started

    def everyone(self):
        return self.servers() | {name: self.start(name) for name in self.tables}

    def train(self):
        return {name: party.result(PATIENCE) for name, party in self.everyone().items()}

    def errors(self):
        return {name: party.exception(PATIENCE) for name, party in self.everyone().items()}

    def audit(self, party):
        lines = (self.out / party / "audit.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]


def train(folder, tables, *settings, **columns):
    with Study(folder, tables, *settings, **columns) as study:
        return study.train()


def dealt(frame, *cuts):
    """The frame's rows, cut among the owners a, b, ..."""
    ends = [0, *cuts, frame.height]
    return {"abcdefghij"[i]: frame[ends[i] : ends[i + 1]] for i in range(len(ends) - 1)}


def decimals(rows, places, seed=0):
    """A frame of seeded decimal text, with so many places in each named column."""
    rng = np.random.default_rng(seed)

    def cell(count):
        digits = "".join(map(str, rng.integers(0, 10, count)))
        return f"{rng.integers(-40, 40)}.{digits}".rstrip(".")

    return pl.DataFrame({name: [cell(n) for _ in range(rows)] for name, n in places.items()})


def exact_ridge(columns, labels, l2="0", weights=None, intercept=True):
    """The intercept, if any, with the coefficients; and the mean loss."""
    y = np.array([Fraction(cell) for cell in labels])
    x = np.array([[Fraction(cell) for cell in c] for c in [[1] * len(y)] * intercept + columns])
    w = np.array([Fraction(cell) for cell in weights or [1] * len(y)])
    system = (x * w) @ np.vstack([x, y]).T
    for i in range(intercept, len(x)):
        system[i, i] += Fraction(l2)
    for i in range(len(x)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    solution = system[:, -1]
    return list(solution), (w * (y - solution @ x) ** 2).sum() / w.sum() / 2
