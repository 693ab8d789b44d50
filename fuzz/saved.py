"""The loaders of model.json and of checkpoints. A regression then scores, or is replayed."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import atheris
import numpy as np

import documents
import harness

with atheris.instrument_imports(include=["packfed"]):
    from packfed.errors import InputError
    from packfed.job import load_job
    from packfed.models.design import whiten
    from packfed.models.lbfgs import MAX_PASSES, Search
    from packfed.models.links import LINKS
    from packfed.runs import regression
    from packfed.runs.averaged_network import AveragedNetwork
    from packfed.runs.folder import Checkpoint, Origin
    from packfed.runs.forests import Boosted
    from packfed.runs.method import Checkpoints
    from packfed.runs.methods import direct
    from packfed.runs.saved import ModelPart
    from packfed.runs.saved_split import SplitModel
    from packfed.runs.stored import decode

STORED = Path(__file__).parents[1] / "tests/formats/1"
JOB, PATH = load_job(STORED / "job.toml"), Path("saved.json")
COLUMNS = ["income", "region=<b>west</b>", "region=south"]
DESIGN = whiten(
    np.random.default_rng(0).normal(size=(200, 3)), LINKS["logistic"], 0, intercept=True
)
SESSION = SimpleNamespace(
    table=SimpleNamespace(source="bank.csv"), journal=SimpleNamespace(tell=lambda notes: None)
)


def model(data: bytes) -> None:
    party = decode(ModelPart, data, PATH).party
    found = direct.METHOD.decode_model(data, PATH)
    if party in JOB.data_parties:
        table = direct.METHOD.read_for_scoring(STORED / f"{party}.csv", JOB, party, found)
        for part in filter(None, [found, found.alone]):
            regression.finite_scores(table, part, None)


def checkpoint(data: bytes) -> None:
    decode(Origin, data, PATH)
    saved = Checkpoints(decode(Checkpoint, data, PATH).state, print, PATH, "")
    if resume := direct._saved_passes(SESSION, COLUMNS, saved):
        search = Search(DESIGN, DESIGN.size + 2, LINKS["logistic"], MAX_PASSES)
        for each in resume.passes:
            each.replay(search)
        assert np.isfinite(search.point).all()


# Each loader, and the pattern of its samples.
LOADERS = {
    model: "run/*/model.json",
    checkpoint: "stopped/bank/checkpoint.json",
    partial(decode, Boosted, path=PATH): "more/boost/*/model.json",
    partial(decode, SplitModel, path=PATH): "split/run/*/model.json",
    partial(decode, AveragedNetwork, path=PATH): "fedavg/network/*/model.json",
}


def seeds() -> Iterator[bytes]:
    for index, pattern in enumerate(LOADERS.values()):
        for path in STORED.glob(pattern):
            yield bytes([index]) + path.read_bytes()


def target(data: bytes) -> None:
    if data:
        try:
            list(LOADERS)[data[0] % len(LOADERS)](data[1:])
        except InputError as error:
            assert "\n" not in error.message  # noqa: PT017


if __name__ == "__main__":
    harness.run(target, seeds(), documents.mutate)
