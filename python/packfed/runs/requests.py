"""What a party is asked to do, and what comes of it. Importing this loads no numerical library."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from packfed.job import Job
    from packfed.tables import Source

WAIT_SECONDS = 3600.0


@dataclass(frozen=True)
class Resources:
    """What one party brings to a run besides its table. None of it is agreed with the others."""

    memory: int | None = None  # a cap, in bytes
    scheduler: str | None = None  # a Dask scheduler's address
    network: Any = None  # its own torch.nn.Module
    device: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A rehearsal's child cannot import a network's class from the caller's script."""
        if self.network is None:
            return Resources, tuple(vars(self).values())
        import cloudpickle

        return _load_resources, (cloudpickle.dumps(vars(self)),)


def _load_resources(data: bytes) -> Resources:
    return Resources(**pickle.loads(data))


@dataclass(frozen=True)
class Site:
    """A party, and how it reaches the others."""

    job: "Job"
    party: str
    key: Path | None  # None where there is no link: in horizontal scoring
    wait: float = WAIT_SECONDS
    listen: str | None = None
    rehearsal: bool = False


@dataclass(frozen=True)
class Training:
    site: Site
    data: "Source | None"  # None for a helper
    out: Path
    resume: bool
    force: bool
    resources: Resources = Resources()


@dataclass(frozen=True)
class Scoring:
    site: Site
    data: "Source"
    model: Path
    out: Path | None  # None leaves no files
    force: bool
    resources: Resources = Resources()


@dataclass(frozen=True)
class PartyResult:
    """A party's model.json and run.json. A helper's model is empty."""

    model: dict[str, Any] = field(repr=False)
    run: dict[str, Any] = field(repr=False)

    def __repr__(self) -> str:
        return f"<{self.run['party']}'s part of run {self.run['run_id']}: .model, .run>"
