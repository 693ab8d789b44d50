"""The jobs that `arbiter` runs."""

from pydantic import Field

from packfed.job import support


class Options(support.Options):
    batch: int = Field(0, ge=0)  # the fewest rows in a mini-batch; 0 for all rows at once


SUPPORT = support.Support(
    "vertical",
    ("linear", "logistic"),
    {
        "rlwe": ("auto", "safe", "cheetah", "packvfl", "gala", "naive", "column"),
        "paillier": ("auto", "genibatch", "paillier"),
    },
    helpers=("arbiter",),
    options=Options,
    row_keys=("offset",),  # a weight would have to multiply the partner's encrypted scores
)
