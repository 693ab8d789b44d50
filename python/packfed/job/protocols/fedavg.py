"""`fedavg`: owners with the same columns add up their updates under encryption."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from packfed.errors import InputError
from packfed.job.support import Options, Support

if TYPE_CHECKING:
    from packfed.job.schema import Settings


class Averaging(Options):
    """All are for networks. A regression has nothing to tune."""

    hidden: list[Annotated[int, Field(ge=1, le=4096)]] = Field(default=[64], max_length=8)
    rounds: int = Field(default=30, ge=1, le=100_000)
    epochs: int = Field(default=1, ge=1, le=1000)  # in each round
    batch: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=0.03, gt=0, le=100)
    update_bound: float = Field(default=16.0, ge=1e-6, le=1e9)

    def check(self, settings: "Settings") -> None:
        if settings.model != "network":
            for key in sorted(self.model_fields_set):
                raise InputError(
                    f'job.{key} is for model = "network" only',
                    "remove it: a regression takes Newton's steps until it converges",
                )
        elif settings.standard_errors:
            raise InputError("job.standard_errors is for regressions only", "remove it")

    def terms(self, settings: "Settings") -> dict[str, Any]:
        return super().terms(settings) if settings.model == "network" else {}


SUPPORT = Support(
    partition="horizontal",
    models=("linear", "logistic", "poisson", "network"),
    packings={"rlwe": ("auto",), "paillier": ("auto", "genibatch", "paillier")},
    data_parties=(2, 1000),
    helpers=("aggregator",),
    options=Averaging,
    standard_errors=(False, True, "robust"),
    on_gpu=("paillier",),
)
