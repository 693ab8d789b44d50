"""What a party is asked to do, and what comes of it. Importing this loads no numerical library."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from packfed.job import Job
    from packfed.tables import Source

WAIT_SECONDS = 3600.0


@dataclass(frozen=True)
class Site:
    """A party, and how it reaches the others."""

    job: "Job"
    party: str
    key: Path
    wait: float = WAIT_SECONDS
    listen: str | None = None
    rehearsal: bool = False


@dataclass(frozen=True)
class Training:
    site: Site
    data: "Source"
    out: Path
    resume: bool
    force: bool


@dataclass(frozen=True)
class Scoring:
    site: Site
    data: "Source"
    model: Path
    out: Path | None  # None leaves no files
    force: bool


@dataclass(frozen=True)
class PartyResult:
    """A party's model.json and run.json."""

    model: dict[str, Any] = field(repr=False)
    run: dict[str, Any] = field(repr=False)

    def __repr__(self) -> str:
        return f"<{self.run['party']}'s part of run {self.run['run_id']}: .model, .run>"
