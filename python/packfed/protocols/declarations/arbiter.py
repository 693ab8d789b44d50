"""Who learns what under `arbiter`."""

from dataclasses import replace

from packfed.job import Settings
from packfed.protocols import disclosure
from packfed.protocols.disclosure import (
    ID_COUNT,
    SCORES,
    SHAPE,
    SHARED_IDS,
    Declaration,
    Disclosure,
    Role,
    Stage,
)

UNITS = replace(
    disclosure.UNITS,
    what="whether enough labels differ from the commonest, and the label's deviation as a power "
    "of two",
)
SCALES = Disclosure(
    "scales",
    Stage.TRAINING,
    (Role.LABEL_HOLDER, Role.PARTNER),
    "as powers of two, how far the other party's whitened columns reach, and with mini-batches "
    "their largest variance in a batch",
)
BOUNDS = replace(
    disclosure.BOUNDS,
    what="in each pass and batch, the largest size of the other party's scores, as a power of two; "
    "the label holder's is of its score minus the label",
)
GRADIENT = replace(
    disclosure.GRADIENT,
    what=disclosure.GRADIENT.what.replace("over all rows", "over all rows, or over each batch,"),
)
PRODUCTS = disclosure.PRODUCTS
LOSS = disclosure.LOSS
SIZES = Disclosure(
    "sizes",
    Stage.TRAINING,
    (Role.ARBITER,),
    "how many training rows there are, and how many encoded columns each party has",
)
PASSES = Disclosure("passes", Stage.TRAINING, (Role.ARBITER,), "how many passes training takes")

TAYLOR = (
    "`arbiter` fits logistic regression with the Taylor sigmoid 1/2 + z/4, so this is not the "
    "maximum-likelihood model: it ranks rows about as well, but its probabilities are pulled "
    "towards 1/2, most of all for rare events, and its training loss is the Taylor loss. "
    'For calibrated probabilities use protocol = "direct".'
)

_TRAINING = (SHAPE, UNITS, SCALES, BOUNDS, GRADIENT, PRODUCTS, LOSS, SIZES, PASSES)
DECLARATION = Declaration(
    (ID_COUNT, SHARED_IDS, *_TRAINING, SCORES),
    must_not_collude=((Role.ARBITER, Role.LABEL_HOLDER), (Role.ARBITER, Role.PARTNER)),
    caveats=(
        "The arbiter holds the secret keys, and decrypts only uniformly masked sums. With the "
        "partner it could read every label; with the label holder, every score of the partner's.",
        "All three are trusted to follow the protocol. The arbiter cannot tell what it decrypts, "
        "so a party that departs from it can have single rows of the other's decrypted.",
        "The privacy limits hold for one run, and for each mini-batch. Repeated runs add up, and "
        "two runs that differ in their rows or in job.batch give away sums over the difference.",
        "The limits count rows and sums, and prove nothing. No noise is added for privacy: if all "
        "rows of a level have the same label, the partner can tell, and an extreme outlier is "
        "visible in any sum that it enters.",
        "Scoring, a holdout included, is outside the limits: a partner with one column gives it "
        "away, up to scale and shift, for each row that is scored.",
        "Each party also sees how long the others take, and the kind of any error that stops "
        "them; a refusal for too few rows tells the arbiter how many ids are shared. An arbiter "
        "that relays the link sees message sizes, and so the numbers of ids.",
    ),
)
TABLES = {"`arbiter`": DECLARATION}


def declared(settings: Settings, parties: int, predicting: bool) -> Declaration:
    whole = DECLARATION
    if settings.model == "logistic":
        whole = replace(whole, caveats=(TAYLOR, *whole.caveats))
    return whole.of_stages(settings, predicting)
