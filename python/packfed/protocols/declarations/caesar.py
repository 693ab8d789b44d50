"""Who learns what under `caesar`."""

from packfed.job import Settings
from packfed.protocols.declarations import direct
from packfed.protocols.disclosure import (
    ID_COUNT,
    LOSS,
    SCORES,
    SHAPE,
    SHARED_IDS,
    UNITS,
    Declaration,
    Disclosure,
    Role,
    Stage,
)

_BOTH = (Role.LABEL_HOLDER, Role.PARTNER)

HEAVIEST = Disclosure(
    "heaviest", Stage.TRAINING, (Role.PARTNER,), "the largest weight of any row, as a power of two"
)
ATTEMPTS = Disclosure(
    "attempts",
    Stage.TRAINING,
    _BOTH,
    "which passes the other party has saved shares of, with a random name for each attempt",
)
PROGRESS = Disclosure(
    "progress",
    Stage.TRAINING,
    _BOTH,
    "in each pass, one number: the length of the whole gradient, over all rows and both parties' "
    "columns together",
)
WEIGHTS = Disclosure(
    "weights",
    Stage.TRAINING,
    _BOTH,
    "after the last pass, its own coefficients, also if the model is then refused. At the optimum "
    "they give the sum over all rows of each of its own columns times the residual",
)
REACH = Disclosure(
    "reach",
    Stage.TRAINING,
    _BOTH,
    "the lowest and highest of the other party's final scores, as powers of two",
)
PAST_BOUND = Disclosure(
    "past-bound",
    Stage.TRAINING,
    _BOTH,
    "if those could add up to more than score_bound: the number of rows whose score is past it, "
    "and the number whose score is near it, however few rows that is",
)

_TRAINING = (SHAPE, UNITS, HEAVIEST, ATTEMPTS, PROGRESS, WEIGHTS, REACH, PAST_BOUND, LOSS)
DECLARATION = Declaration(
    (ID_COUNT, SHARED_IDS, *_TRAINING, SCORES),
    must_not_collude=(),
    caveats=(
        *(text for text in direct.BETWEEN_TWO.caveats if "Hessian" not in text),
        "A party's checkpoint holds its shares of both parties' weights, which are uniform "
        "numbers. Whoever reads both parties' checkpoints gets the weights after two passes in a "
        "row, and so a gradient.",
    ),
)
TABLES = {"`caesar`": DECLARATION}


def declared(settings: Settings, parties: int, predicting: bool) -> Declaration:
    return DECLARATION.of_stages(settings, predicting)
