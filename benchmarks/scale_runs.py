"""What scale.py measures with: synthetic tables, two parties' processes, and a slow link."""

import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from packfed.net import keygen

PARTIES = ("bank", "telco")
_CELLS_AT_ONCE = 25_000_000
_JOB = """\
[job]
model = "logistic"

[parties.bank]
id = "id"
label = "label"
address = "127.0.0.1:{port}"
certificate = "bank.crt"

[parties.telco]
id = "id"
certificate = "telco.crt"
"""


@dataclass(frozen=True)
class Synthetic:
    """Z + 0.4 F L with five factors. With heavy tails, Z is Student's t(3)."""

    rows: int
    columns: int = 100
    heavy: bool = False

    def parts(self):
        """Each part's first id, columns by rows, and labels. They are the same at every call."""
        rng, step = np.random.default_rng(0), _CELLS_AT_ONCE // self.columns
        loadings = rng.standard_normal((self.columns, 5))
        # The scores are as spread at any width as they are at 100 columns.
        weights = rng.normal(0, 1.5 / self.columns**0.5, self.columns)
        for start in range(0, self.rows, step):
            shape = self.columns, min(step, self.rows - start)
            table = rng.standard_t(3, shape) if self.heavy else rng.standard_normal(shape)
            table += 0.4 * loadings @ rng.standard_normal((5, shape[1]))
            yield start, table, rng.random(shape[1]) < expit(weights @ table - 1)

    def write(self, folder):
        """Each party's Parquet file, with the columns dealt alternately and the rows shuffled."""
        names, rng = [f"x{index}" for index in range(self.columns)], np.random.default_rng(1)
        drafts = {party: [] for party in PARTIES}
        for start, table, labels in self.parts():
            ids = "P" + pl.int_range(start, start + len(labels), eager=True).cast(pl.String)
            frame = pl.DataFrame(
                {"id": ids, "label": labels, **dict(zip(names, table, strict=True))}
            )
            bank, telco = frame["id", "label", *names[0::2]], frame["id", *names[1::2]]
            for party, own in zip(PARTIES, (bank, telco[rng.permutation(len(ids))]), strict=True):
                drafts[party].append(folder / f"{party}-{start}.parquet")
                own.write_parquet(drafts[party][-1], compression="uncompressed")
        for party, paths in drafts.items():
            pl.scan_parquet(paths).sink_parquet(folder / f"{party}.parquet", compression="lz4")
            for path in paths:
                path.unlink()

    def distance(self, run):
        """The largest difference from the pooled fit, over the standardised coefficients.

        It is the exact Newton step from the run's model, which needs only a part at a time.
        """
        size, point = self.columns + 1, np.r_[run.intercept, run.coefficients]
        gradient, hessian, moments = np.zeros(size), np.zeros((size, size)), np.zeros((2, size))
        for _, table, labels in self.parts():
            table = np.vstack([np.ones(len(labels)), table])
            means = expit(point @ table)
            gradient += table @ (means - labels)
            moments += table.sum(axis=1), np.einsum("ij,ij->i", table, table)
            table *= np.sqrt(means * (1 - means))
            hessian += table @ table.T
        centres, squares = moments / self.rows
        variances = squares - centres**2
        step = np.linalg.solve(hessian + np.diag(variances), gradient + variances * point)
        return max(abs(step @ centres), np.abs(step * np.sqrt(variances.clip(0))).max())


@dataclass(frozen=True)
class Run:
    records: list  # each party's run.json
    models: list
    memory: list  # each party's peak, in bytes
    disclosures: Counter
    wall: float

    def seconds(self, step="train"):
        return max(record["seconds"][step] for record in self.records)

    @property
    def traffic(self):
        return sum(record["bytes_sent"]["train"] for record in self.records)

    @property
    def intercept(self):
        return sum(model["intercept"] for model in self.models)

    @property
    def coefficients(self):
        both = self.models[0]["coefficients"] | self.models[1]["coefficients"]
        return np.array([both[f"x{index}"] for index in range(len(both))])

    @property
    def round_trips(self):
        """Numbers cross once, a link step twice and a product three times, one after the other."""
        count = self.disclosures
        passes = count["gradient"] + count["sample-gradient"]
        once = count["bounds"] + count["products"] + count["step"]
        return (once + 5 * passes + 3 * count["sketch"]) // 2


def train(folder, options=lambda party: [], link=None, watch=lambda folder: None):
    """Both parties as real processes. `link` maps the listener's port to the one to dial."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # As in a rehearsal: idle BLAS threads spin, and would starve the other party.
    share = str(max(1, len(os.sched_getaffinity(0)) // 2))
    environment = {name: value for name, value in os.environ.items() if "OPENBLAS" not in name}
    environment, children = environment | {"OPENBLAS_NUM_THREADS": share}, []
    for party in PARTIES:
        if not (folder / f"{party}.key").exists():
            keygen(party, folder)
    start, memory = time.perf_counter(), [0, 0]
    try:
        for party, dialled in zip(PARTIES, (port, link(port) if link else port), strict=True):
            (folder / f"{party}.toml").write_text(_JOB.format(port=dialled))
            command = [sys.executable, "-m", "packfed", "train", f"{party}.toml", "--as", party]
            command += ["--data", f"{party}.parquet", "--key", f"{party}.key", "--out", "run"]
            command += ["--force", *options(party)]
            children.append(subprocess.Popen(command, cwd=folder, env=environment))
        while None in (statuses := [child.poll() for child in children]) and not any(statuses):
            memory = [max(m, _peak(child.pid)) for m, child in zip(memory, children, strict=True)]
            watch(folder)
            time.sleep(0.1)
    finally:
        for child in children:
            child.kill()
            child.wait()
    if any(statuses):
        raise SystemExit("error: a party failed")

    def read(name):
        return [json.loads((folder / "run" / party / name).read_bytes()) for party in PARTIES]

    records = read("run.json")
    logged = Counter({each["name"]: each["times"] for each in records[0]["disclosures"]})
    return Run(records, read("model.json"), memory, logged, time.perf_counter() - start)


def _peak(process):
    with suppress(OSError, IndexError):
        return 1024 * int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0


def slow_link(port, bits_a_second, round_trip):
    """A loopback port that leads to `port`, with this rate each way and this delay."""
    server = socket.create_server(("127.0.0.1", 0))

    def take(source, line):
        free_at = 0.0
        with suppress(OSError):
            while data := source.recv(1 << 16):
                free_at = max(free_at, time.monotonic()) + 8 * len(data) / bits_a_second
                line.put((free_at + round_trip / 2, data))
                time.sleep(max(0, free_at - round_trip - time.monotonic()))  # a router's buffer
        line.put((0, b""))

    def give(line, target):
        with suppress(OSError):
            while (item := line.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                target.sendall(item[1])
            target.shutdown(socket.SHUT_WR)

    def serve():
        while True:
            near, _ = server.accept()
            try:
                far = socket.create_connection(("127.0.0.1", port))
            except OSError:  # the listener is not up yet, and the dialler will try again
                near.close()
                continue
            for source, target in (near, far), (far, near):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line = queue.SimpleQueue()
                threading.Thread(target=take, args=(source, line), daemon=True).start()
                threading.Thread(target=give, args=(line, target), daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    return server.getsockname()[1]
