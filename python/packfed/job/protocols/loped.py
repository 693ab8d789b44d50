"""The jobs that `loped` runs."""

from typing import TYPE_CHECKING

from pydantic import Field

from packfed.errors import InputError
from packfed.job.support import Options, Support

if TYPE_CHECKING:
    from packfed.job.schema import Settings


class Rounding(Options):
    decimals: int | None = Field(default=None, ge=0, le=150)  # None reads every digit

    def check(self, settings: "Settings") -> None:
        if settings.l2 and not 1e-30 <= settings.l2 <= 1e30:
            raise InputError(
                f"job.l2 = {settings.l2:g} has too many digits for an exact fit",
                "choose 0, or a value from 1e-30 to 1e30",
            )


SUPPORT = Support(
    "horizontal",
    ("linear",),
    {"rlwe": ("auto",)},
    data_parties=(2, 1000),
    helpers=("aggregator", "arbiter"),
    options=Rounding,
    l2=0.0,
    intercept=(True, False),
    exact=True,
    beyond=("min_events_per_column",),
    on_gpu=(),
)
