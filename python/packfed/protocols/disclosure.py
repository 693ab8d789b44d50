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
    OWNER = "owner"  # a party with data in a horizontal job
    FIRST_OWNER = "first owner"  # the one with the lowest name
    ARBITER = "arbiter"
    AGGREGATOR = "aggregator"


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

    def of_stages(self, settings: Settings, predicting: bool) -> "Declaration":
        """Without the stages that training, or predicting, does not run with these settings."""
        runs = {
            Stage.MATCHING: True,
            Stage.TRAINING: not predicting,
            Stage.STANDARD_ERRORS: not predicting and bool(settings.standard_errors),
            Stage.SCORING: predicting or settings.holdout > 0,
        }
        return replace(self, disclosures=tuple(d for d in self.disclosures if runs[d.stage]))

    def without(self, *unused: Disclosure) -> "Declaration":
        names = {each.name for each in unused}
        return replace(self, disclosures=tuple(d for d in self.disclosures if d.name not in names))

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
