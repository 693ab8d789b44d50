"""`split`: a network in two parts, joined by an encrypted layer."""

from typing import Annotated

from pydantic import Field

from packfed.job.support import Options, Support


class SplitOptions(Options):
    width: int = Field(default=32, ge=1, le=128)  # of the interactive layer, in and out
    hidden: list[Annotated[int, Field(ge=1, le=4096)]] = Field(default=[64], max_length=8)
    epochs: int = Field(default=10, ge=1, le=10_000)
    batch: int = Field(default=128, ge=8, le=2048)
    # Below this range, most rows' steps would round to zero.
    learning_rate: float = Field(default=0.001, ge=1e-5, le=0.1)


SUPPORT = Support(
    partition="vertical",
    models=("network",),
    packings={"rlwe": ("auto", "packvfl")},
    options=SplitOptions,
    row_keys=("weight",),
    beyond=("min_rows_per_column", "min_events_per_column"),
    on_gpu=(),
)
