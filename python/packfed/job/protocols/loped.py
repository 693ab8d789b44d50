"""The jobs that `loped` runs."""

from pydantic import Field

from packfed.job.support import Options, Support


class Rounding(Options):
    decimals: int | None = Field(default=None, ge=0, le=150)  # None reads every digit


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
)
