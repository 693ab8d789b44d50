"""model.json. Files in this format must open, and score alike, in every later release."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from packfed.errors import InputError
from packfed.models.arrays import Matrix, Vector
from packfed.runs.stored import RunId, Stored
from packfed.tables import Encoding, Table
from packfed.tables.encoding import Rows

LINKS = {"linear": "identity", "logistic": "logit", "poisson": "log"}
_LARGEST_LOG = 300.0  # a mean's square is then finite too


class ModelPart(Stored):
    """What every party's model.json starts with, whatever the model."""

    format: Literal[1]
    run_id: RunId
    party: str
    label_holder: str
    parties: tuple[str, ...]
    model: str

    def document(self) -> dict[str, Any]:
        """The keys that apply to this party, with the long ones last."""
        keys = self.model_dump(mode="json").items()
        return dict(sorted((key for key in keys if key[1] is not None), key=_long_last))


def _long_last(item: tuple[str, Any]) -> tuple[bool, bool]:
    return item[0] in ("encoding", "alone"), isinstance(item[1], dict)


class LinearScore(Stored):
    intercept: float
    coefficients: dict[str, float]
    encoding: Encoding

    @model_validator(mode="after")
    def _one_coefficient_a_column(self) -> Self:
        if self.coefficients.keys() != set(self.encoding.names):
            raise ValueError("the coefficients' names differ from the encoding's")
        return self

    def scores(self, table: Table, rows: Rows = None) -> Vector:
        """`intercept + coefficients . x`, plus the offset."""
        total = self.of_columns(self.encoding.apply(table, rows).T)
        if table.offsets is not None:
            total += table.offsets if rows is None else table.offsets[rows]
        return total

    def of_columns(self, columns: Matrix) -> Vector:
        """Summed column by column: a matrix product would round a row by its place in the batch."""
        total = np.full(columns.shape[1], self.intercept)
        for name, column in zip(self.encoding.names, columns, strict=True):
            total += self.coefficients[name] * column
        return total


class WholeRegression(LinearScore, ModelPart):
    """An owner's model in a horizontal job."""

    link: Literal["identity", "logit", "log"]
    positive: str | None = None  # where the party has the label

    # On request; None for a coefficient that the data does not determine.
    standard_errors: dict[str, float | None] | None = None
    p_values: dict[str, float | None] | None = None
    intervals: dict[str, tuple[float, float] | None] | None = None  # 95%

    def mean(self, scores: Vector) -> Vector:
        if self.link != "log":
            return expit(scores) if self.link == "logit" else scores
        if scores.max(initial=0) > _LARGEST_LOG:
            raise InputError(
                f"a row's predicted count overflows: its score is {scores.max():.3g}",
                "look for an absurdly large number in the tables; an offset is log(exposure)",
                public_cause="a score overflows",
            )
        return np.exp(scores)


class Regression(WholeRegression):
    """A party's part of a vertical job's model."""

    score_unit: Annotated[float, Field(gt=0)] | None = None  # with more than two parties

    # The label holder's only.
    joint_share: Annotated[float, Field(ge=0, le=1)] | None = None  # of its rows, in training
    alone: LinearScore | None = None

    @model_validator(mode="after")
    def _whole_for_its_role(self) -> Self:
        holds_label = self.party == self.label_holder
        if (self.alone is not None, self.joint_share is not None) != (holds_label, holds_label):
            raise ValueError("`alone` and `joint_share` belong to the label holder's model")
        if (self.score_unit is not None) != (len(self.parties) > 2):
            raise ValueError("`score_unit` belongs to a model of more than two parties")
        if self.alone and self.alone.encoding.offset != self.encoding.offset:
            raise ValueError("its two models have different offsets")
        kinds = {(column.name, column.kind) for e in self.encodings for column in e.columns}
        if len(kinds) > len(dict(kinds)):
            raise ValueError("a column is both a number and a category")
        return self

    @property
    def encodings(self) -> list[Encoding]:
        return [self.encoding] if self.alone is None else [self.encoding, self.alone.encoding]
