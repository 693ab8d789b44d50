"""Networks under `split`. PyTorch loads where a party can tell the other that it is absent."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from packfed.job import Job
from packfed.job.protocols.split import SplitOptions
from packfed.protocols.split import layer
from packfed.runs.method import Checkpoints, Estimate, Method, Session
from packfed.runs.requests import Resources
from packfed.runs.saved import ModelPart
from packfed.runs.saved_split import SplitModel
from packfed.runs.stored import decode
from packfed.tables import Source, Table, read_scoring

_BYTES_A_SECOND = 60e6  # The work on a ciphertext goes with its size.
_PYTORCH_BYTES = 400e6


class Split(Method):
    def estimate(self, job: Job, party: str, rows: int, widths: Mapping[str, int]) -> Estimate:
        _require_pytorch()
        options = job.settings.options(SplitOptions)
        batch = min(options.batch, max(rows, 1))
        traffic = options.epochs * -(-rows // batch) * layer.step_bytes(batch, options.width)
        memory = _PYTORCH_BYTES + 3 * 8 * rows * widths[party]
        return Estimate(traffic / _BYTES_A_SECOND, traffic, memory)

    def read_training(self, data: Source, job: Job, party: str, resources: Resources) -> Table:
        _require_pytorch(resources.network)
        return super().read_training(data, job, party, resources)

    def train(
        self, session: Session, header: ModelPart, checkpoints: Checkpoints
    ) -> tuple[ModelPart, dict[str, Any]]:
        from packfed.runs import split_training

        with _threads(session):
            return split_training.train(session, header, checkpoints)

    def decode_model(self, data: bytes, path: Path) -> SplitModel:
        return decode(SplitModel, data, path)

    def read_for_scoring(self, data: Source, job: Job, party: str, model: SplitModel) -> Table:
        _require_pytorch()
        return read_scoring(data, job, party, model.encodings)

    def predict(
        self, session: Session, model: SplitModel
    ) -> tuple[pl.DataFrame | None, dict[str, Any]]:
        from packfed.runs import split_scoring

        with _threads(session):
            return split_scoring.predict(session, model)


def _require_pytorch(network: object = None) -> None:
    networks = import_module("packfed.models.networks")
    if network is not None:
        networks.checked(network)


def _threads(session: Session) -> AbstractContextManager[None]:
    from packfed.models.networks import one_thread

    return one_thread() if session.resources.network is None else nullcontext()


METHOD = Split()
