"""Who learns what under `split`."""

from packfed.job import Settings
from packfed.protocols.disclosure import ID_COUNT, SHARED_IDS, Declaration, Disclosure, Role, Stage

PROGRESS = Disclosure(
    "progress",
    Stage.TRAINING,
    (Role.LABEL_HOLDER, Role.PARTNER),
    "how many epochs the other party has saved",
)
OUTPUTS = Disclosure(
    "row-outputs",
    Stage.TRAINING,
    (Role.LABEL_HOLDER,),
    "for every training row in every epoch, the interactive layer's outputs. They give the "
    "partner's activations for that row, up to one rotation that is the same for the whole run",
)
GRADIENTS = Disclosure(
    "row-gradients",
    Stage.TRAINING,
    (Role.PARTNER,),
    "for every training row in every epoch, the gradient of that row's loss with respect to its "
    "own activations. Its direction and size follow the row's label and weight",
)
SCORED_OUTPUTS = Disclosure(
    "scored-outputs",
    Stage.SCORING,
    (Role.LABEL_HOLDER,),
    "the interactive layer's outputs, for each shared row that is held out or scored, and so that "
    "row's activations up to the same rotation",
)

DECLARATION = Declaration(
    (ID_COUNT, SHARED_IDS, PROGRESS, OUTPUTS, GRADIENTS, SCORED_OUTPUTS),
    must_not_collude=(),
    caveats=(
        "This protocol opens values of single rows, so it is weaker than the others, and the "
        "privacy limits on sums do not protect it.",
        "Assume that the partner learns the labels: sorting its rows' gradients by direction "
        "usually separates the classes.",
        "Assume that the label holder learns which rows are alike in the partner's columns. If it "
        "knows those columns for some rows, it can fit a model that estimates them for the rest.",
        "Each party holds a uniform share of the interactive layer's weights, but only their "
        "starting rotation stays secret. From the values above, either party can follow every "
        "update up to that rotation.",
        "The parties are trusted to follow the protocol. A label holder that chooses its gradients "
        "can steer the partner's network into passing its columns on.",
        "Each party also sees how long the other takes, and the kind of any error that stops it, "
        "but no cell or id.",
    ),
)

TABLES = {"`split`": DECLARATION}


def declared(settings: Settings, parties: int, predicting: bool) -> Declaration:
    return DECLARATION.of_stages(settings, predicting)
