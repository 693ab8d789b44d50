"""One of FATE's parties, under its local launcher. The guest writes how long one step took.

A step is an epoch or a tree. Reading, binning and key generation are left out.
"""

import os
import time
from pathlib import Path

import pandas as pd
from fate.arch import Context
from fate.arch.dataframe import PandasReader
from fate.arch.launchers.multiprocess_launcher import launch

_DESCENT = {
    "epochs": 1,
    "batch_size": None,
    "optimizer_param": {
        "method": "sgd",
        "penalty": "l2",
        "alpha": 1e-4,
        "optimizer_params": {"lr": 0.1},
    },
    "learning_rate_param": {"method": "constant", "scheduler_params": {"factor": 1.0}},
}


def _start(ctx):
    return {"method": "zeros", "fit_intercept": ctx.is_on_guest}


def arbiter(ctx):
    from fate.ml import glm

    if ctx.is_on_arbiter:
        return glm.CoordinatedLRModuleArbiter(early_stop="diff", tol=1e-9, **_DESCENT)
    kind = glm.CoordinatedLRModuleGuest if ctx.is_on_guest else glm.CoordinatedLRModuleHost
    return kind(init_param=_start(ctx), **_DESCENT)


def caesar(ctx):
    from fate.ml.glm.hetero.sshe import SSHELogisticRegression

    ctx.mpc.init()
    stop = {"tol": 1e-9, "early_stop": "diff"}
    return SSHELogisticRegression(1, None, learning_rate=0.1, init_param=_start(ctx), **stop)


def secureboost(ctx):
    from fate.ml import ensemble

    kind = ensemble.HeteroSecureBoostGuest if ctx.is_on_guest else ensemble.HeteroSecureBoostHost
    return kind(num_trees=1, max_depth=int(os.environ["DEPTH"]), max_bin=32)


def _time_steps(seconds):
    """FATE counts its steps through contexts named "iterations"; the outermost is the longest."""
    plain = Context.ctxs_range

    def timed(self, *arguments, **keywords):
        start = time.perf_counter()
        yield from plain(self, *arguments, **keywords)
        if self.namespace.name == "iterations":
            seconds.append(time.perf_counter() - start)

    Context.ctxs_range = timed


def party(ctx):
    folder, seconds = Path(os.environ["TABLES"]), []
    ctx.cipher.set_phe(ctx.device, {"kind": "paillier", "key_length": 2048})
    model = globals()[os.environ["PROTOCOL"]](ctx)
    _time_steps(seconds)
    if ctx.is_on_arbiter:
        model.fit(ctx)
        return
    frame = pd.read_csv(folder / ("guest.csv" if ctx.is_on_guest else "host.csv"))
    frame["sample_id"] = frame["id"]
    label = "label" if ctx.is_on_guest else None
    reader = PandasReader(
        "sample_id", match_id_name="id", label_name=label, partition=os.cpu_count()
    )
    model.fit(ctx, reader.to_frame(ctx, frame))
    if ctx.is_on_guest:
        (folder / "seconds").write_text(str(max(seconds)))


if __name__ == "__main__":
    launch(party)
