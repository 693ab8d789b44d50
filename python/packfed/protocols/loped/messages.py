"""The records that the parties send."""

from typing import Annotated

from pydantic import Field

from packfed._core import ridge
from packfed.net import Record

# What the aggregator's records may take: a name for each of a thousand owners, or long levels.
LIST_BYTES = 1 << 20
PRIMES_AT_ONCE = 64
SIGNATURE_BYTES = 128

Text = Annotated[str, Field(min_length=1)]
Place = Annotated[int, Field(ge=0, lt=ridge.MOST_COLUMNS)]
Places = Annotated[list[Place], Field(max_length=ridge.MOST_COLUMNS)]
# An encoded column: a column of numbers by its name alone, or an indicator by its name and level.
Encoded = tuple[str, str | None]


class Standing(Record):
    """The aggregator's first word to any party."""

    run_id: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    done: bool  # whether it has this owner's upload, or needs the arbiter no more


class Kinds(Record):
    """What owners' tables must have in common."""

    text: dict[Text, bool]  # by column
    offset: bool


class Columns(Record):
    """What an owner says of its sums."""

    levels: dict[Text, list[Text] | None]  # by column; None for numbers
    offset: bool
    rows: Annotated[int, Field(ge=1, le=1 << 36)]
    decimals: Annotated[int, Field(ge=0, le=3 * ridge.MOST_DIGITS)]  # a weight times two cells
    bits: Annotated[int, Field(ge=0, le=1 << 11)]

    @property
    def encoded(self) -> list[Encoded]:
        return encoded(self.levels)

    @property
    def kinds(self) -> Kinds:
        return Kinds(text={n: bool(own) for n, own in self.levels.items()}, offset=self.offset)


class Placed(Record):
    places: Places


class Patience(Record):
    seconds: Annotated[float, Field(ge=0)]


class Absent(Record):
    owners: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,63}$")]]


class Shape(Record):
    """What the next reply to the arbiter holds: a system for each of `count` primes from `first`.

    With no primes it holds the tallies, and with no columns kept the arbiter's work is over.
    """

    size: Annotated[int, Field(ge=0, le=ridge.MOST_COLUMNS)] = 0
    kept: Places = Field(default_factory=list)
    first: Annotated[int, Field(ge=0, le=1 << 12)] = 0
    count: Annotated[int, Field(ge=0, le=PRIMES_AT_ONCE)] = 0


class Rank(Record):
    solved: list[bool]
    # If no system is solved: for each dependent column, those that determine it and then itself.
    dependent: list[Annotated[Places, Field(min_length=1)]]


class Model(Record):
    """Rounded to the nearest doubles. A column that is not here was left out."""

    intercept: float
    numbers: dict[Text, float]
    levels: dict[Text, dict[Text, float]]
    references: dict[Text, Text]
    loss: Annotated[float, Field(ge=0)]
    rows: Annotated[int, Field(ge=1)]


def encoded(levels: dict[str, list[str] | None]) -> list[Encoded]:
    """Every level has an indicator: the reference is chosen only once all owners' are counted."""
    return [(name, level) for name, own in levels.items() for level in own or (None,)]


def signed_part(run_id: str, key: bytes) -> bytes:
    """What the arbiter signs: the part of its key that encrypts, for this run."""
    return f"loped key {run_id} ".encode() + key[: ridge.key_bytes(expands=False)]
