"""What this release can run. A new protocol is one entry of `PROTOCOLS`."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Support:
    """The jobs that one protocol runs; any other is refused."""

    partition: str
    models: tuple[str, ...]
    packings: Mapping[str, tuple[str, ...]]  # by scheme; the first scheme is the default
    data_parties: tuple[int, int] = (2, 2)  # fewest and most
    helpers: tuple[str, ...] = ()  # one party of each of these roles
    standard_errors: tuple[bool | str, ...] = (False,)
    intercept: tuple[bool, ...] = (True,)
    # With more than two parties that have data:
    models_among_many: tuple[str, ...] = ()
    standard_errors_among_many: tuple[bool | str, ...] = (False,)


# A job that names no protocol gets the first that fits its partition and model.
PROTOCOLS = {
    "direct": Support(
        "vertical",
        ("linear", "logistic", "poisson"),
        {"rlwe": ("auto", "safe"), "paillier": ("auto", "genibatch", "paillier")},
        standard_errors=(False, True, "robust"),
        data_parties=(2, 8),
        models_among_many=("linear", "logistic"),
    ),
}
