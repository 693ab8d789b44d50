"""Who learns what. `packfed check`, the report, the audit log and SECURITY.md are made from this.

Whatever else depends on a table crosses only as a ciphertext, a blinded id or a uniformly masked
value. After matching, a message that discloses something bears its disclosure's name.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from packfed.job import Settings

Audit = Callable[[dict[str, Any]], None]


class Role(StrEnum):
    LABEL_HOLDER = "label holder"
    PARTNER = "partner"
    FIRST_PARTNER = "first partner"  # of several, the one with the lowest name


class Stage(StrEnum):
    MATCHING = "matching"
    TRAINING = "training"
    STANDARD_ERRORS = "standard errors"
    SCORING = "scoring"


@dataclass(frozen=True)
class Disclosure:
    name: str
    stage: Stage
    to: tuple[Role, ...]
    what: str

    def report(self, audit: Audit, values: int) -> None:
        """Call beforehand. `values` counts what this party learns, or else what it gives."""
        to = [role.value for role in self.to]
        about = {"stage": self.stage.value, "disclosure": self.name, "to": to, "what": self.what}
        audit({**about, "values": values})


@dataclass(frozen=True)
class Declaration:
    disclosures: tuple[Disclosure, ...]
    must_not_collude: tuple[tuple[Role, ...], ...]  # groups that together would learn more
    caveats: tuple[str, ...]

    def learnt_by(self, role: Role) -> list[Disclosure]:
        return [disclosure for disclosure in self.disclosures if role in disclosure.to]

    def in_its_words(self, audit: Audit) -> Audit:
        """For steps that several declarations share. What this one lacks is a `KeyError`."""
        words = {disclosure.name: disclosure.what for disclosure in self.disclosures}
        return lambda record: audit({**record, "what": words[record["disclosure"]]})


_BOTH = (Role.LABEL_HOLDER, Role.PARTNER)
_HOLDER, _PARTNER = _BOTH[:1], _BOTH[1:]

ID_COUNT = Disclosure("id-count", Stage.MATCHING, _BOTH, "how many ids the other party has")
SHARED_IDS = Disclosure(
    "shared-ids", Stage.MATCHING, _BOTH, "which of its own ids the other party has too"
)
COMMON_IDS = Disclosure(
    "common-ids",
    Stage.MATCHING,
    _PARTNER,
    "which of the ids that it shares with the label holder every other partner has too",
)
SHAPE = Disclosure(
    "shape",
    Stage.TRAINING,
    _BOTH,
    "how many encoded columns the other party has, and how many passes it has saved",
)
UNITS = Disclosure(
    "units",
    Stage.TRAINING,
    _PARTNER,
    "whether rows are weighted, how many carry weight, and whether enough labels differ from the "
    "commonest; the weights' size and a linear label's deviation, as powers of two",
)
BOUNDS = Disclosure(
    "bounds",
    Stage.TRAINING,
    _BOTH,
    "in each pass, the other party's lowest and highest score, as powers of two; for linear, the "
    "label holder's are of its score minus the label, and so at first the label's range",
)
CLAMPED = Disclosure(
    "clamped",
    Stage.TRAINING,
    _BOTH,
    "when scores pass 64, the number of rows whose two scores are extreme with opposite signs, "
    "however few rows that is",
)
GRADIENT = Disclosure(
    "gradient",
    Stage.TRAINING,
    _BOTH,
    "in each pass, the sum over all rows of each of its own columns times the residual; from "
    "these, its own coefficients. The first pass gives the partner each of its columns' covariance "
    "with the label: for an indicator, that level's mean label beside the overall one",
)
PRODUCTS = Disclosure(
    "products",
    Stage.TRAINING,
    _BOTH,
    "in each pass, dot products among the other party's gradients and steps, which give those "
    "vectors up to a rotation; if it has one column, its standardised coefficient up to the sign",
)
RATES = Disclosure(
    "rates",
    Stage.TRAINING,
    _BOTH,
    "for Poisson, in place of the bounds: in each pass, two norms over all rows of the exponential "
    "of the other party's score, as powers of two. The partner also learns the counts' mean and "
    "root mean square, as coarsely. The label holder's norms include its weights and offset",
)
FACTORS = Disclosure(
    "factors",
    Stage.TRAINING,
    _HOLDER,
    "for Poisson, a norm over all rows of the partner's final score and of its exponential, as "
    "powers of two; for robust errors, of the exponential's square too",
)
LOSS = Disclosure("loss", Stage.TRAINING, _HOLDER, "the final model's loss, summed over all rows")
SLOPE = Disclosure(
    "slope",
    Stage.TRAINING,
    _HOLDER,
    "how that loss changes as the partner's coefficients are scaled up, which is l2 times the sum "
    "of their standardised squares",
)
SEPARABLE = Disclosure(
    "separable", Stage.TRAINING, _PARTNER, "whether the columns seem to separate the label"
)
HESSIAN_ROWS = Disclosure(
    "hessian-rows",
    Stage.STANDARD_ERRORS,
    _BOTH,
    "its own rows of the Hessian: sums over all rows of each of its whitened columns times each of "
    "either party's; for robust errors, also weighted by the squared residual. For Poisson, "
    "their scale shows the partner a norm of the label holder's factors, as a power of two",
)
HESSIAN = Disclosure(
    "hessian", Stage.STANDARD_ERRORS, _HOLDER, "the partner's rows of the Hessian too"
)
COVARIANCE = Disclosure(
    "covariance",
    Stage.STANDARD_ERRORS,
    _PARTNER,
    "the covariance of its own coefficients, its rounding error (its block of the inverse Hessian "
    "squared) and the directions that the data does not determine; for linear, the degrees of "
    "freedom, which give the weights' total",
)
SCORES = Disclosure(
    "scores",
    Stage.SCORING,
    _HOLDER,
    "the partner's part of the linear score, for each shared row that is held out or scored",
)

_MATCHING = (ID_COUNT, SHARED_IDS)
_TRAINING = (SHAPE, UNITS, BOUNDS, CLAMPED, GRADIENT, PRODUCTS, LOSS, SLOPE, SEPARABLE)
_COUNTS = (RATES, FACTORS)
DECLARATIONS = {
    "direct": Declaration(
        (*_MATCHING, *_TRAINING, *_COUNTS, HESSIAN_ROWS, HESSIAN, COVARIANCE, SCORES),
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
}


def _of_each(disclosure: Disclosure) -> Disclosure:
    what = disclosure.what.replace("the other party", "each other party")
    return replace(disclosure, what=what.replace("the partner", "each partner"))


# With three or more parties that have data.
AMONG_MANY = {
    "direct": Declaration(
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
}

_SCHEME_CAVEATS = {
    "paillier": (
        "Paillier's 2048-bit keys have 112-bit strength, and a quantum computer would break them. "
        "The default scheme, rlwe, has 128-bit strength and no known quantum break.",
        "Paillier is slow: expect minutes for hundreds of rows, and hours for a large table. "
        "Use rlwe unless a rule requires Paillier.",
    )
}


def declared(settings: Settings, parties: int = 2, *, predicting: bool = False) -> Declaration:
    """What training, or predicting, with these settings may disclose."""
    unused = [each.name for each in ((BOUNDS, CLAMPED) if settings.model == "poisson" else _COUNTS)]
    runs = {
        Stage.MATCHING: True,
        Stage.TRAINING: not predicting,
        Stage.STANDARD_ERRORS: not predicting and bool(settings.standard_errors),
        Stage.SCORING: predicting or settings.holdout > 0,
    }
    whole = DECLARATIONS[settings.protocol]
    if parties > 2:
        many = AMONG_MANY[settings.protocol]
        whole = replace(many, caveats=many.caveats + whole.caveats)
    disclosures = tuple(
        each for each in whole.disclosures if runs[each.stage] and each.name not in unused
    )
    of_scheme = () if predicting else _SCHEME_CAVEATS.get(settings.scheme, ())
    return Declaration(disclosures, whole.must_not_collude, whole.caveats + of_scheme)
