"""Who learns what under `direct`."""

from dataclasses import replace

from packfed.job import Settings
from packfed.protocols.disclosure import (
    BOUNDS,
    CLAMPED,
    COMMON_IDS,
    COVARIANCE,
    FACTORS,
    GRADIENT,
    HESSIAN,
    HESSIAN_ROWS,
    ID_COUNT,
    LOSS,
    PRODUCTS,
    RATES,
    SCORES,
    SEPARABLE,
    SHAPE,
    SHARED_IDS,
    SLOPE,
    UNITS,
    Declaration,
    Disclosure,
    Role,
    Stage,
)

_MATCHING = (ID_COUNT, SHARED_IDS)
_TRAINING = (SHAPE, UNITS, BOUNDS, CLAMPED, GRADIENT, PRODUCTS, LOSS, SLOPE, SEPARABLE)
_COUNTS = (RATES, FACTORS)

_BOTH = (Role.LABEL_HOLDER, Role.PARTNER)
SKETCH = Disclosure(
    "sketch",
    Stage.TRAINING,
    _BOTH,
    "from 65,536 training rows: sums, over a sketch of all rows and with no label in them, of each "
    "of its own columns times mixtures of the other party's, and dot products among the other "
    "party's such sums. They show how closely the two parties' columns are correlated",
)
SAMPLE_SIZE = Disclosure(
    "sample-size",
    Stage.TRAINING,
    (Role.PARTNER,),
    "from 65,536 training rows: the size of the sample, which doubles until the limits hold "
    "tenfold, and so how rare a rare label is, to a factor of 2",
)
SAMPLE_GRADIENT = Disclosure(
    "sample-gradient",
    Stage.TRAINING,
    _BOTH,
    "from 65,536 training rows: gradients over one fixed sample of them, which also give the "
    "sample's Hessian along some directions, and dot products among the other party's such sums. "
    "Each sum runs over ten times min_cell rows or more. "
    "On such a table, bounds have three significant bits",
)
STEP = Disclosure(
    "step",
    Stage.TRAINING,
    _BOTH,
    "from 65,536 training rows: in each pass, the largest change of one of the other party's "
    "standardised coefficients, or a hundredth of that of one of its scores if that is more, to "
    "four significant bits",
)
_LARGE = (SKETCH, SAMPLE_SIZE, SAMPLE_GRADIENT, STEP)

BETWEEN_TWO = Declaration(
    (*_MATCHING, *_TRAINING, *_COUNTS, *_LARGE, HESSIAN_ROWS, HESSIAN, COVARIANCE, SCORES),
    must_not_collude=(),  # two parties and no helper: there is no third to conspire against
    caveats=(
        "The parties are trusted to follow the protocol. One that departs from it, or makes up "
        "its ids, columns or weights, can learn single rows.",
        "The privacy limits hold for one run. Repeated runs add up, and two runs that differ "
        "in a few rows, through new data or another holdout, give those rows away.",
        "The limits count rows and sums, and prove nothing. The sums are exact, with no noise "
        "added: if all rows of a level have the same label, the partner can tell.",
        "An extreme outlier, or a row of extreme weight, is visible in any sum that it enters.",
        "The partner cannot see the weights, so its own indicators keep min_cell over all "
        "rows, those of weight 0 included.",
        "Two indicators that seldom coincide, or seldom differ, set those few rows apart: an "
        "entry of the Hessian, or the difference of two sums, rests on them alone.",
        "Scoring, a holdout included, is outside the limits, and scores are exact. A partner "
        "with one column gives it away, up to scale and shift, for each row that is scored; "
        "one with only a few categories shows which rows share them.",
        "Each party also sees how long the other takes, and the kind of any error that stops "
        "it, but no cell or id.",
    ),
)


def _of_each(disclosure: Disclosure) -> Disclosure:
    what = disclosure.what.replace("the other party", "each other party")
    return replace(disclosure, what=what.replace("the partner", "each partner"))


# With three or more parties that have data.
AMONG_MANY = Declaration(
    (
        replace(
            ID_COUNT,
            what="the label holder, how many ids each partner has; a partner, how many the "
            "label holder has",
        ),
        replace(
            SHARED_IDS,
            what="the label holder, which of its own ids each partner has; a partner, which of "
            "its own the label holder has. That includes ids that a third party lacks",
        ),
        COMMON_IDS,
        *map(_of_each, (SHAPE, UNITS, BOUNDS, GRADIENT, PRODUCTS, LOSS, SLOPE, SEPARABLE)),
        replace(
            SCORES,
            what="the sum of the partners' parts of the linear score, for each row that all "
            "share and that is held out or scored",
        ),
    ),
    must_not_collude=((Role.LABEL_HOLDER, Role.FIRST_PARTNER),),
    caveats=(
        "Together, the label holder and the first partner by name could read each row's "
        "residual and every other partner's score in every pass.",
        "The privacy limits hold for each party alone. Parties that pool what they learn have "
        "more sums than the limits allow for.",
        "A partner's score hides in the sum only as far as the others' vary. The label holder "
        "and all partners but one can together work out that one's.",
    ),
)


TABLES = {"`direct`": BETWEEN_TWO, "`direct` with three or more parties": AMONG_MANY}


def declared(settings: Settings, parties: int, predicting: bool) -> Declaration:
    whole = BETWEEN_TWO
    if parties > 2:
        whole = replace(AMONG_MANY, caveats=AMONG_MANY.caveats + whole.caveats)
    unused = (BOUNDS, CLAMPED) if settings.model == "poisson" else _COUNTS
    return whole.without(*unused).of_stages(settings, predicting)
