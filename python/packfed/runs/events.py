"""What a run tells whoever is watching it. Events stay on this machine."""

from collections.abc import Callable
from dataclasses import dataclass

from packfed.errors import PackfedError


@dataclass(frozen=True)
class Stage:
    """What the party is doing now; `done` estimates the share of it that is finished."""

    name: str
    detail: str = ""
    done: float | None = None


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Caution:
    """Something that the user should look into, though the run goes on."""

    text: str


@dataclass(frozen=True)
class Failure:
    """An error announced ahead of being raised, while the party still tries to tell its peers."""

    error: PackfedError


Event = Stage | Note | Caution | Failure
Watcher = Callable[[Event], None]
