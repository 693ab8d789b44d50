"""What a run needs of a protocol and its models. The files, the link and resuming are the run's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from packfed import files
from packfed.errors import InputError
from packfed.job import Job
from packfed.net import Link, Peer
from packfed.protocols.disclosure import Audit
from packfed.protocols.group import Group
from packfed.runs import resume
from packfed.runs.events import Watcher
from packfed.runs.journal import Journal
from packfed.runs.meeting import Meeting
from packfed.runs.requests import Resources, Site
from packfed.runs.saved import ModelPart
from packfed.tables import Encoding, Source, Table, read_training

State = TypeVar("State", bound=BaseModel)


@dataclass(frozen=True)
class Presence:
    """One party in a run, once the link is up. A helper has no more than this."""

    job: Job
    party: str
    link: Link
    audit: Audit
    journal: Journal
    resources: Resources


@dataclass(frozen=True)
class Session(Presence):
    """A party with data."""

    table: Table

    @property
    def holds_label(self) -> bool:
        return self.job.parties[self.party].label is not None

    @property
    def peer(self) -> Peer:
        """The other of two parties with data."""
        (name,) = set(self.job.data_parties) - {self.party}
        return self.link.peer(name)

    @property
    def group(self) -> Group | None:
        """The parties of a vertical job, if there are more than two."""
        many = len(self.job.data_parties) > 2
        return Group.of(self.link, self.job.label_holder) if many else None


@dataclass(frozen=True)
class Checkpoints:
    last: dict[str, Any] | None
    save: Callable[[dict[str, Any]], None]
    path: Path  # for messages
    run_id: str

    def load(self, kind: type[State]) -> State | None:
        try:
            return None if self.last is None else kind.model_validate(self.last)
        except ValidationError:
            raise files.damaged(self.path, "its passes cannot be read") from None


@dataclass(frozen=True)
class Need:
    """What the privacy limits ask of the training rows."""

    rows_for_sums: int  # by min_rows_per_column
    rows_for_budget: int
    events: int  # rows of the rarer class

    @property
    def rows(self) -> int:
        return max(self.rows_for_sums, self.rows_for_budget)


@dataclass(frozen=True)
class Estimate:
    """What training is expected to cost."""

    seconds: float
    traffic: float  # bytes, both ways
    memory: float  # bytes, at this party


class Method(ABC):
    """A module of `runs.methods` has one of these as `METHOD`."""

    def need(self, job: Job, widths: Mapping[str, int]) -> Need | None:
        """From each party's number of encoded columns; None if the limits ask for no such count."""
        return None

    def batches(self, job: Job, table: Table, rows: NDArray[np.bool_], encoding: Encoding) -> int:
        """In `check`: how many parts of these training rows must each meet the `need`."""
        return 1

    def estimate(
        self, job: Job, party: str, rows: int, widths: Mapping[str, int]
    ) -> Estimate | None:
        return None

    def read_training(self, data: Source, job: Job, party: str, resources: Resources) -> Table:
        return read_training(data, job, party)

    def linked(self, job: Job, party: str) -> Sequence[str]:
        """The parties that `party` trains with, itself included.

        In a horizontal job, an owner has the aggregator and the first owner, who have everyone.
        """
        if job.settings.horizontal:
            centres = job.helper("aggregator"), job.data_parties[0]
            if party not in centres:
                return party, *centres
        return tuple(job.parties)

    def compare(self, link: Link, job: Job, table: Table) -> None:
        """In `check` of a horizontal job: refuse an owner's table that does not fit the others'."""
        return

    def help_compare(self, link: Link, job: Job) -> None:
        """A helper's part in `compare`."""
        return

    def agree(self, job: Job, link: Link, past: resume.Past) -> resume.Start:
        return resume.agree(
            link, past, job.helper("aggregator") if job.settings.horizontal else None
        )

    def visitors(self, job: Job, past: resume.Past) -> Collection[str]:
        """Those that the aggregator does not wait for. If there are any, each party ends alone."""
        return ()

    @abstractmethod
    def train(
        self, session: Session, header: ModelPart, checkpoints: Checkpoints
    ) -> tuple[ModelPart, dict[str, Any]]:
        """The party's model, and the method's keys of run.json.

        Those are `rows`, `passes` and `converged` (None if the passes are fixed), and where they
        apply `ids`, `columns`, `metrics`, `deviations`, and `gradient_norms` or `losses`.
        """

    def serve(self, presence: Presence, checkpoints: Checkpoints) -> dict[str, Any]:
        """A helper's part in training, and its keys of run.json."""
        raise NotImplementedError

    @abstractmethod
    def decode_model(self, data: bytes, path: Path) -> ModelPart: ...

    @abstractmethod
    def read_for_scoring(self, data: Source, job: Job, party: str, model: Any) -> Table: ...

    def predict(self, session: Session, model: Any) -> tuple[pl.DataFrame | None, dict[str, Any]]:
        """In a vertical job: the scores if this party gets them, and the counts for the record."""
        raise NotImplementedError

    def predict_locally(self, table: Table, model: Any, resources: Resources) -> pl.DataFrame:
        """In a horizontal job."""
        raise NotImplementedError


def meeting_for(site: Site, command: str, watch: Watcher) -> Meeting:
    """Helpers have no part in scoring."""
    job = site.job
    names = job.data_parties if command == "predict" else method_for(job).linked(job, site.party)
    listening = [name for name, party in job.parties.items() if party.address]
    if command == "predict" and listening and not set(listening) & set(names):
        raise InputError(
            f"only {' and '.join(listening)} has an address, and it takes no part in scoring",
            f'give {" or ".join(names)} an `address = "HOST:PORT"`; the model stays valid',
        )
    return Meeting(site, command, watch, names)


def method_for(job: Job) -> Method:
    return cast(Method, import_module(f"packfed.runs.methods.{job.settings.protocol}").METHOD)
