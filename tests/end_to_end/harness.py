"""Real `packfed` processes in a scratch folder, on a small table split between two parties."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from packfed.api.calls import Call
from packfed.job import load_job
from packfed.net import keygen
from sites import in_background

PARTIES = ("bank", "telco")
PATIENCE = 120
JOB = """\
[job]
model = "{model}"
holdout = 0.25
{settings}

[parties.bank]
id = "customer"
label = "{label}"
{bank}
address = "{address}"
certificate = "bank.crt"

[parties.telco]
id = "subscriber"
certificate = "telco.crt"
"""


def tables(rows=700):
    """Each lacks 50 of the other's ids. There are categories, blanks and hostile text."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(4, rows))
    region = rng.choice(["north", "south", "<b>west</b>"], rows, p=[0.5, 0.3, 0.2])
    score = x.T @ [0.8, -0.5, 1.2, 0.7] + 0.6 * (region == "south") - 0.5
    ids = ["=1+1", *(f"id-{n:05}" for n in range(1, rows))]
    bank = pd.DataFrame(
        {
            "customer": ids,
            "default": np.where(rng.random(rows) < expit(score), "yes", "no"),
            "income": np.round(5e4 + 1e4 * x[0]),
            "<script>": np.round(x[1], 4),
            "region": region,
        }
    )
    ratio = np.where(rng.random(rows) < 0.1, np.nan, np.round(0.5 + 0.1 * x[3], 4))
    telco = pd.DataFrame({"subscriber": ids, "calls": np.round(40 + 9 * x[2]), "ratio": ratio})
    return {"bank": bank[:-50], "telco": telco[50:].sample(frac=1, random_state=0)}


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def error(self):
        (line,) = [line for line in self.err.splitlines() if line.startswith("error: ")]
        return line.removeprefix("error: ")


class Process(subprocess.Popen):
    heard = ""

    def wait_for(self, text):
        while text not in self.heard:
            line = self.stderr.readline().decode()
            assert line, f"it ended without saying {text!r}:\n{self.heard}"
            self.heard += line

    def end(self):
        out, err = (stream.decode() for stream in self.communicate(timeout=PATIENCE))
        assert "Traceback" not in self.heard + err, self.heard + err
        return Ended(self.returncode, out, self.heard + err)


class Desk:
    """A folder with both parties' keys and tables, and a job whose port is kept free."""

    def __init__(self, folder):
        self.folder, self.tables, self._started = folder, tables(), []
        self._holder = socket.socket()
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind(("127.0.0.1", 0))
        self.port = self._holder.getsockname()[1]
        if sys.platform != "linux":
            self._holder.close()
        for party in PARTIES:
            keygen(party, folder)
            self.save(f"{party}.csv", self.tables[party])
        self.write_job()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.close()
        for process in self._started:
            with process:
                process.kill()

    def write_job(self, name="job.toml", **changes):
        keys = {"model": "logistic", "settings": "", "label": "default", "bank": ""}
        keys["address"] = f"127.0.0.1:{self.port}"
        (self.folder / name).write_text(JOB.format(**keys | changes))

    def save(self, name, frame):
        frame.to_csv(self.folder / name, index=False)

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def audit(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def start(self, line, program=("-m", "packfed"), environment=None, **options):
        clean = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        clean |= {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(self.folder)}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = Process(
            [sys.executable, *program, *line.split()],
            cwd=self.folder,
            env=clean | (environment or {}),
            bufsize=0,
            **streams | options,
        )
        self._started.append(process)
        return process

    def run(self, line, **options):
        return self.start(line, **options).end()

    def party(self, party, line, job="job.toml", data=None, **options):
        """`line` is the command and its options beyond those that name the party's files."""
        data = data or f"{party}.csv"
        return self.start(f"{line} {job} --as {party} --data {data} --key {party}.key", **options)

    def both(self, line, **differences):
        """Run the two sites to their ends. `differences` are a party's arguments to `party`."""
        started = [self.party(p, **{"line": line} | differences.get(p, {})) for p in PARTIES]
        return [process.end() for process in started]

    def in_threads(self, work, parties=PARTIES):
        """Futures of `work(call)` at each site, in this process, which spares their start-up."""
        job, folder = load_job(self.folder / "job.toml"), self.folder
        calls = [Call(job, folder / f"{p}.csv", p, folder / f"{p}.key", PATIENCE) for p in parties]
        return [in_background(partial(work, call)) for call in calls]

    def here(self, work, parties=PARTIES):
        return [future.result(PATIENCE) for future in self.in_threads(work, parties)]

    def rehearse(self, line, bank="bank.csv", telco="telco.csv", **options):
        return self.start(f"{line} job.toml --data bank={bank} --data telco={telco}", **options)


def stopped_at(point, signal="SIGKILL"):
    """The `program` of a party that sends itself a signal on reaching this point."""
    return {"program": (str(Path(__file__).with_name("stop_at.py")), point, signal)}


def succeed(*ended):
    assert [each.status for each in ended] == [0] * len(ended), "\n".join(e.err for e in ended)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def parameters(desk, out="run"):
    models = [desk.json(f"{out}/{party}/model.json") for party in PARTIES]
    return [value for m in models for value in (m["intercept"], *m["coefficients"].values())]
