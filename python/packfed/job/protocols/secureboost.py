"""The jobs that `secureboost` runs, and its own keys."""

from typing import TYPE_CHECKING

from pydantic import Field

from packfed.errors import InputError
from packfed.job.support import Options, Support

if TYPE_CHECKING:
    from packfed.job.schema import Settings

MOST_TREES, MOST_BINS = 10_000, 256


class Boosting(Options):
    trees: int = Field(default=100, ge=1, le=MOST_TREES)
    depth: int = Field(default=4, ge=1, le=12)
    bins: int = Field(default=32, ge=2, le=MOST_BINS)
    learning_rate: float = Field(default=0.1, gt=0, le=1)
    early_stopping: int = Field(default=0, ge=0)  # trees with no better held-out loss; 0 is never
    local_trees: int = Field(default=0, ge=0)  # the first, on the label holder's columns alone

    def check(self, settings: "Settings") -> None:
        if self.early_stopping and not settings.holdout:
            raise InputError(
                "job.early_stopping needs held-out rows", "set holdout = 0.2 under [job]"
            )
        if self.local_trees >= self.trees:
            raise InputError(
                f"job.local_trees = {self.local_trees} leaves none of the {self.trees} trees "
                "to grow jointly",
                "lower local_trees, or raise trees",
            )


SUPPORT = Support(
    "vertical",
    ("boost",),
    {"rlwe": ("auto", "safe"), "paillier": ("auto", "genibatch", "paillier")},
    data_parties=(2, 8),
    options=Boosting,
    row_keys=("weight",),
    beyond=("min_rows_per_column", "min_events_per_column"),
    on_gpu=("paillier",),
)
