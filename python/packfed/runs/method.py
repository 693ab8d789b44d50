"""What a run needs of a protocol and its models. The files, the link and resuming are the run's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

import polars as pl

from packfed.job import Job
from packfed.net import Link, Peer
from packfed.protocols.disclosure import Audit
from packfed.protocols.group import Group
from packfed.runs.journal import Journal
from packfed.runs.saved import ModelPart
from packfed.tables import Source, Table

# A new protocol is a module with the functions of `Method`, and one line here.
_MODULES = {"direct": "packfed.runs.regression"}


@dataclass(frozen=True)
class Session:
    """One party in a run, once the link is up."""

    job: Job
    party: str
    table: Table
    link: Link
    audit: Audit
    journal: Journal

    @property
    def holds_label(self) -> bool:
        return self.party == self.job.label_holder

    @property
    def peer(self) -> Peer:
        """The other party of two."""
        (peer,) = self.link.peers
        return peer

    @property
    def group(self) -> Group | None:
        """The parties, if there are more than two."""
        many = len(self.job.data_parties) > 2
        return Group.of(self.link, self.job.label_holder) if many else None


@dataclass(frozen=True)
class Checkpoints:
    last: dict[str, Any] | None
    save: Callable[[dict[str, Any]], None]
    path: Path  # for messages


@dataclass(frozen=True)
class Need:
    """What the privacy limits ask of the training rows."""

    rows_for_sums: int  # by min_rows_per_column
    rows_for_budget: int
    events: int  # rows of the rarer class

    @property
    def rows(self) -> int:
        return max(self.rows_for_sums, self.rows_for_budget)


class Method(Protocol):
    def need(self, job: Job, widths: Mapping[str, int]) -> Need:
        """From each party's number of encoded columns."""

    def train(
        self, session: Session, header: ModelPart, checkpoints: Checkpoints
    ) -> tuple[ModelPart, dict[str, Any]]:
        """The party's model, and the method's keys of run.json."""

    def decode_model(self, data: bytes, path: Path) -> ModelPart: ...

    def read_for_scoring(self, data: Source, job: Job, party: str, model: Any) -> Table: ...

    def predict(self, session: Session, model: Any) -> tuple[pl.DataFrame | None, dict[str, Any]]:
        """The scores if this party gets them, and the counts for the record."""


def method_for(job: Job) -> Method:
    return cast(Method, import_module(_MODULES[job.settings.protocol]))
