"""What a protocol tells the job file about itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    from packfed.job.schema import Settings

STRICT = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class Options(BaseModel):
    """The `[job]` keys that are one protocol's own. Every other protocol refuses them."""

    model_config = STRICT

    def check(self, settings: "Settings") -> None:
        """Raise an `InputError` if these keys do not go with the job's others."""

    def terms(self, settings: "Settings") -> dict[str, Any]:
        """The keys that apply to this job, which its parties must agree on."""
        return self.model_dump(mode="json")


@dataclass(frozen=True)
class Support:
    """The jobs that one protocol runs; any other is refused."""

    partition: str
    models: tuple[str, ...]
    packings: Mapping[str, tuple[str, ...]]  # by scheme; the first scheme is the default
    data_parties: tuple[int, int] = (2, 2)  # fewest and most
    helpers: tuple[str, ...] = ()  # one party of each of these roles
    options: type[Options] = Options
    l2: float = 1.0  # the default
    holdout: bool = True
    standard_errors: tuple[bool | str, ...] = (False,)
    intercept: tuple[bool, ...] = (True,)
    row_keys: tuple[str, ...] = ("weight", "offset")  # those that a party with a label may set
    beyond: tuple[str, ...] = ()  # the `[privacy]` limits that it cannot keep
    resources: tuple[str, ...] = ()  # of "memory" and "scheduler", those that it can use
    on_gpu: tuple[str, ...] = ("rlwe", "paillier")  # the schemes under which a GPU has work
    exact: bool = False  # whether it takes numbers with every digit that they were written with
    # With more than two parties that have data, if that narrows the choice:
    models_among_many: tuple[str, ...] | None = None
    standard_errors_among_many: tuple[bool | str, ...] | None = None
