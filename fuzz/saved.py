"""The loaders of model.json and of checkpoints. What one accepts then scores or is replayed."""

from collections.abc import Iterator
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
    from packfed.runs.folder import Checkpoint, Origin
    from packfed.runs.saved import ModelPart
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
    found = regression.decode_model(data, PATH)
    if party in JOB.data_parties:
        table = regression.read_for_scoring(STORED / f"{party}.csv", JOB, party, found)
        for part in filter(None, [found, found.alone]):
            regression._scores(SimpleNamespace(table=table), part, None)


def checkpoint(data: bytes) -> None:
    decode(Origin, data, PATH)
    saved = SimpleNamespace(last=decode(Checkpoint, data, PATH).state, path=PATH)
    if resume := regression._saved_passes(SESSION, COLUMNS, saved):
        search = Search(DESIGN, DESIGN.size + 2, LINKS["logistic"], MAX_PASSES)
        for each in resume.passes:
            each.replay(search)
        assert np.isfinite(search.point).all()


def seeds() -> Iterator[bytes]:
    for party in JOB.data_parties:
        yield b"\0" + (STORED / "run" / party / "model.json").read_bytes()
    yield b"\1" + (STORED / "stopped/bank/checkpoint.json").read_bytes()


def target(data: bytes) -> None:
    if data:
        try:
            (model, checkpoint)[data[0] % 2](data[1:])
        except InputError as error:
            assert "\n" not in error.message  # noqa: PT017


if __name__ == "__main__":
    harness.run(target, seeds(), documents.mutate)
