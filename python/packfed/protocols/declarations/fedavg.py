"""What `fedavg` discloses. Scoring is local, and discloses nothing."""

from packfed.job import Settings
from packfed.protocols.disclosure import Declaration, Disclosure, Role, Stage


def _entry(name: str, to: Role, what: str, stage: Stage = Stage.TRAINING) -> Disclosure:
    return Disclosure(name, stage, (to,), what)


SIZES = _entry(
    "sizes",
    Role.AGGREGATOR,
    "the name and length of each sum, which give the numbers of columns, levels, parameters and "
    "passes, and the total length of the levels' names; and the size of each sealed message that "
    "it relays between owners",
)
TAGS = _entry(
    "tags",
    Role.AGGREGATOR,
    "from each owner, a keyed hash of each level that has min_cell / owners rows there, and of its "
    "usual value in a column that barely varies within sites. It cannot read them, but sees how "
    "many each owner has and which owners share them",
)
COLUMNS = _entry(
    "columns",
    Role.FIRST_OWNER,
    "each owner's column names and kinds, which are empty there, its label's kind and positive "
    "value, and whether it has an offset",
)
LAYERS = _entry(
    "layers", Role.FIRST_OWNER, "a hash of the names and shapes in each owner's network"
)
COUNTS = _entry(
    "counts",
    Role.OWNER,
    "over all owners: the rows, those with weight, the events, each column's missing cells, and "
    "its cells that differ from their site's usual value, counted up to min_cell a site",
)
LEVELS = _entry(
    "levels",
    Role.OWNER,
    "those hashes, and how many rows in all have each, however few; and the name of each level "
    "that has min_cell rows in all. No other is spelled, but an owner can test guesses against "
    "any hash, and so find a number or a likely word",
)
MOMENTS = _entry(
    "moments",
    Role.OWNER,
    "over all rows: the mean and deviation of each column, the total weight, the like sums of the "
    "label and the offset, and as each sum's scale, the sum of its terms' square roots",
)
DERIVATIVES = _entry(
    "derivatives",
    Role.OWNER,
    "in each pass, the loss, its gradient and its Hessian, summed over all rows; from these, the "
    "model. The Hessian holds weighted sums of the products of each two columns",
)
SCATTER = _entry(
    "scatter",
    Role.OWNER,
    "for robust errors, the products of each two columns times the squared residual, summed over "
    "all rows",
    Stage.STANDARD_ERRORS,
)
UPDATE = _entry(
    "update",
    Role.OWNER,
    "the first owner's starting network; in each round, the weighted mean of the owners' changes "
    "to it, buffers included, and of their losses",
)

_CAVEATS = (
    "An owner can take its own part off any sum. So two owners learn each other's sums exactly, "
    "and so do all owners but one, together, of the last. One that dwarfs the rest hides little.",
    "The privacy limits are judged over all owners' rows, the learner's own included, and for one "
    "run. An outlier, or two indicators that seldom coincide, can set single rows apart in a sum.",
    "With min_cell owners or more, even a level of one row is hashed. So exclude ids and names, or "
    "an owner can test whether a person is at another site, and the aggregator count those shared.",
    "Every owner can make the key to every upload, and the aggregator holds them all.",
    "A refusal tells the aggregator too which columns differ, or the count that is too small.",
)
_OF_NETWORKS = (
    "A network's updates are far more numbers than the privacy limits allow for. Training rows "
    "have been rebuilt from such updates, above all from small sites with few steps in a round.",
)


def _declaration(own: tuple[Disclosure, ...]) -> Declaration:
    return Declaration(
        (SIZES, TAGS, COLUMNS, COUNTS, LEVELS, MOMENTS, *own),
        ((Role.AGGREGATOR, Role.OWNER),),
        _CAVEATS + _OF_NETWORKS * (UPDATE in own),
    )


TABLES = {"`fedavg`": _declaration((DERIVATIVES, SCATTER, LAYERS, UPDATE))}


def declared(settings: Settings, parties: int, predicting: bool) -> Declaration:
    if predicting:
        return Declaration((), (), ())
    if settings.model == "network":
        return _declaration((LAYERS, UPDATE))
    return _declaration((DERIVATIVES, *[SCATTER] * (settings.standard_errors == "robust")))
