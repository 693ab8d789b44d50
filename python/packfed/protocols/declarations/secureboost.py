"""Who learns what under `secureboost`."""

from dataclasses import replace

from packfed.job import Settings
from packfed.protocols.declarations.direct import AMONG_MANY
from packfed.protocols.disclosure import (
    ID_COUNT,
    SHARED_IDS,
    Declaration,
    Disclosure,
    Role,
    Stage,
)

_HOLDER, _PARTNER = (Role.LABEL_HOLDER,), (Role.PARTNER,)

SHAPE = Disclosure(
    "shape",
    Stage.TRAINING,
    _HOLDER,
    "how many binned columns and candidate splits each partner has, and how many trees it has "
    "saved",
)
PROGRESS = Disclosure(
    "progress", Stage.TRAINING, _PARTNER, "how many trees are grown, and how many are kept"
)
HISTOGRAMS = Disclosure(
    "histograms",
    Stage.TRAINING,
    _HOLDER,
    "at each node, for each of a partner's candidate splits, the sums of the gradients and of the "
    "Hessians of the rows that it sends left. Candidates have no names, and a new random order "
    "in each tree",
)
ALLOWED = Disclosure(
    "allowed",
    Stage.TRAINING,
    _HOLDER,
    "at each node, which of those candidates leave min_cell rows on both sides",
)
CHOICES = Disclosure(
    "choices",
    Stage.TRAINING,
    _PARTNER,
    "each tree's shape, the nodes at which one of its own candidates is the best, and which of "
    "them tie for that",
)
MEMBERS = Disclosure(
    "members",
    Stage.TRAINING,
    _HOLDER + _PARTNER,
    "which training rows are in each node; a partner is not told how other parties divide the "
    "rows of a tree's last level",
)
TURNS = Disclosure(
    "turns",
    Stage.SCORING,
    _HOLDER,
    "for each shared row that is held out or scored, which way it goes at each of a partner's "
    "splits, except where that partner's own splits higher in the tree turn it away",
)

_WHOLE = Declaration(
    (ID_COUNT, SHARED_IDS, SHAPE, PROGRESS, HISTOGRAMS, ALLOWED, CHOICES, MEMBERS, TURNS),
    must_not_collude=(),
    caveats=(
        "Trees disclose much more than the regressions do. Of the privacy limits only min_cell "
        "applies: no node has fewer training rows, those of weight 0 included.",
        "Rows in one node have similar labels, most of all in the first trees. A partner that "
        "knows or guesses a few labels can guess many. local_trees grows the first trees without "
        "the partners, which lessens this and does not end it.",
        "A histogram's sums are exact, and some cover a few rows or one. The label holder knows "
        "each row's gradient, so in small nodes it can work out which rows each candidate sends "
        "left. Over many trees it can approach the order of the rows in a partner's columns, up "
        "to the bins, though not the columns' names or values.",
        "The shuffle hides which column and threshold a candidate is, but not that it came "
        "before: at the root, its sum of Hessians changes little from tree to tree, and under the "
        "squared loss not at all. Those sums also show about how many rows it sends left.",
        "In scoring, a holdout included, the turns are single rows' and min_cell does not cover "
        "them. Over many trees they can place a row in its bin of a partner's column, unnamed.",
        "The parties are trusted to follow the protocol. A label holder that makes up its "
        "gradients can read each row's bin in every column.",
        "A partner that has a column like one of the label holder's can infer that column's "
        "thresholds from the nodes, and the other way round.",
        "Each party also sees how long the others take, and the kind of any error that stops "
        "them, but no cell or id. The traffic's size shows an observer roughly how large the "
        "nodes are.",
    ),
)

TABLES = {"`secureboost`": _WHOLE}


def declared(settings: Settings, parties: int, predicting: bool) -> Declaration:
    whole = _WHOLE
    if parties > 2:  # Ids are then matched as under `direct`.
        matching = (each for each in AMONG_MANY.disclosures if each.stage == Stage.MATCHING)
        rest = whole.without(ID_COUNT, SHARED_IDS).disclosures
        whole = replace(whole, disclosures=(*matching, *rest))
    return whole.of_stages(settings, predicting)
