"""Who learns what under `loped`."""

from packfed.job import Settings
from packfed.protocols.disclosure import Declaration, Disclosure, Role, Stage

_OWNER, _AGGREGATOR, _ARBITER = (Role.OWNER,), (Role.AGGREGATOR,), (Role.ARBITER,)

COLUMNS = Disclosure(
    "columns",
    Stage.TRAINING,
    _AGGREGATOR,
    "of each owner: its columns' names, every category level that it has, however rare, its number "
    "of training rows, whether it has an offset, the most decimals in its sums, and the largest "
    "sum as a power of two",
)
PLACES = Disclosure(
    "places",
    Stage.TRAINING,
    _OWNER,
    "where its columns lie in the job's list, which shows whether an earlier owner had each of its "
    "levels, and how many other levels there were",
)
ABSENT = Disclosure("absent", Stage.TRAINING, _OWNER, "which owners have yet to upload")
TALLIES = Disclosure(
    "tallies",
    Stage.TRAINING,
    _AGGREGATOR,
    "for each encoded column, in how many of all owners' rows it is 0, and in how many it is 1, "
    "however few those are",
)
SHAPE = Disclosure(
    "shape",
    Stage.TRAINING,
    _ARBITER,
    "the number of encoded columns, which are left out, and the number of primes, which follows "
    "from the sums' decimals and size",
)
RANK = Disclosure(
    "rank",
    Stage.TRAINING,
    _ARBITER + _AGGREGATOR,
    "which primes divide the determinant, and which columns are collinear. The arbiter learns the "
    "equations that tie columns modulo each such prime, and so a constant column's value. Every "
    "party is told the names of collinear columns",
)
SOLUTION = Disclosure(
    "solution",
    Stage.TRAINING,
    _AGGREGATOR,
    "the model, its loss and the total weight as exact fractions, whose digits are enough to "
    "determine the sum over all rows of each column, or the label, times each other",
)
MODEL = Disclosure(
    "model",
    Stage.TRAINING,
    _OWNER,
    "the model and its mean loss, rounded to doubles; the levels that have min_cell rows and the "
    "commonest of them; and the number of all owners' training rows",
)

EXACT_RIDGE = Declaration(
    (COLUMNS, PLACES, ABSENT, TALLIES, SHAPE, RANK, SOLUTION, MODEL),
    must_not_collude=(_AGGREGATOR + _ARBITER,),
    caveats=(
        "The parties are trusted to follow the protocol. An owner that makes up its sums can set "
        "the model as it likes.",
        "Together, the aggregator and the arbiter could read each owner's sums. With all owners "
        "but one, the aggregator could work out that one's.",
        "The privacy limits hold for one run, over all owners' rows. Two runs that differ in a few "
        "rows give those rows away. An owner can also compare the model with one fitted on its own "
        "rows; with two owners, the difference is all the other's.",
        "The sums are exact, with no noise added. An extreme outlier is visible in any sum that it "
        "enters, and two indicators that seldom coincide set those few rows apart.",
        "min_cell covers levels, and columns that are 0, or 1, in nearly every row. It misses a "
        "column that is nearly constant at another value, and the model then fits that column's "
        "few other rows closely.",
        "min_events_per_column does not hold, since no party can count the labels. If the label is "
        "the same in all but a few rows, the aggregator learns the sum of those rows, and the "
        "model reflects it.",
        "Each party also sees how long the others take, and the kind of any error that stops them, "
        "with the names and counts that it rests on, but no cell other than a category level.",
    ),
)
TABLES = {"`loped`": EXACT_RIDGE}


def declared(settings: Settings, parties: int, predicting: bool) -> Declaration:
    if predicting:  # An owner scores its rows alone.
        return Declaration((), (), ())
    return EXACT_RIDGE
