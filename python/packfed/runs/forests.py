"""Boosted trees in model.json and in a checkpoint, and a table's columns as trees read them."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, model_validator
from scipy.special import expit

from packfed.models.arrays import Vector
from packfed.models.tensors import StoredArrays
from packfed.models.trees import Column, Score, Split, Tree
from packfed.protocols.secureboost import Batch
from packfed.runs.saved import ModelPart
from packfed.runs.stored import Stored
from packfed.runs.vertical import Positions
from packfed.tables import Encoding, Table
from packfed.tables.encoding import Category, Number
from packfed.tables.text import OTHER


def _groups(column: Category) -> list[str]:
    """What each known level counts as in a tree."""
    pooled = [OTHER] * len(column.other) + [column.reference] * (len(column.as_reference) + 1)
    return [*column.levels, *pooled]


def columns_at(table: Table, encoding: Encoding, rows: Positions) -> Iterator[Column]:
    """One at a time, so that binning never holds a second copy of the table."""
    for column in encoding.columns:
        cells = table.features[column.name]
        if isinstance(column, Number):
            yield Column(column.name, cells.to_numpy()[rows], None, column.value, column.missing)
            continue
        groups = _groups(column)
        numbers = {level: float(place) for place, level in enumerate(dict.fromkeys(groups))}
        # A level that training did not see counts as the last: the reference.
        places = column.places(cells.gather(rows)).fill_null(-1).to_numpy()
        yield Column(column.name, np.array([numbers[g] for g in groups])[places], tuple(numbers))


def batch_at(table: Table, encoding: Encoding, rows: Positions) -> Batch:
    return Batch({column.name: column for column in columns_at(table, encoding, rows)}, len(rows))


def mean_of(link: str | None, scores: Vector) -> Vector:
    return expit(scores) if link == "logit" else scores


class Trees(Stored):
    """The score is the label holder's `intercept` plus one leaf's value from each tree."""

    intercept: Score | None = None
    trees: tuple[Tree, ...]
    encoding: Encoding

    @property
    def splits(self) -> list[Split]:
        return [node.split for tree in self.trees for node in tree if node.split]

    @model_validator(mode="after")
    def _splits_fit_the_columns(self) -> Self:
        levels = {
            column.name: set(_groups(column)) if isinstance(column, Category) else {None}
            for column in self.encoding.columns
        }
        if any(split.level not in levels.get(split.column, ()) for split in self.splits):
            raise ValueError("a split names a column or a level that the encoding lacks")
        return self

    def check(self, me: str, parties: tuple[str, ...], *, holds_label: bool) -> None:
        for node in (node for tree in self.trees for node in tree):
            if (node.split is not None) != (node.party == me):
                raise ValueError("a party has its own splits, and no others")
            known = node.value is not None if node.left is None else node.party in parties
            if holds_label and not known:
                raise ValueError("a node has neither a value nor a party's split")


class Boosted(Trees, ModelPart):
    # The label holder's only.
    link: Literal["identity", "logit"] | None = None
    positive: str | None = None
    joint_share: Annotated[float, Field(ge=0, le=1)] | None = None  # of its rows, in training
    alone: Trees | None = None

    @model_validator(mode="after")
    def _whole_for_its_role(self) -> Self:
        holds_label = self.party == self.label_holder
        holders = [self.intercept, self.link, self.joint_share, self.alone and self.alone.intercept]
        if {key is not None for key in holders} != {holds_label} or (
            self.alone and not holds_label
        ):
            raise ValueError(
                "only the label holder has `intercept`, `link`, `joint_share`, `alone`"
            )
        self.check(self.party, self.parties, holds_label=holds_label)
        if self.alone:
            self.alone.check(self.party, (self.party,), holds_label=True)
        return self

    @property
    def encodings(self) -> list[Encoding]:
        return [part.encoding for part in (self, self.alone) if part]

    def document(self) -> dict[str, Any]:
        """A node lists only the keys that it has."""
        keys = super().document()
        del keys["trees"]
        return keys | self.model_dump(mode="json", include={"trees", "alone"}, exclude_none=True)


class SavedTrees(BaseModel):
    """A checkpoint. All but `trees` is the label holder's, as in `secureboost.Forest`."""

    trees: tuple[Tree, ...]
    kept: int = 0
    losses: tuple[FiniteFloat, ...] = ()
    held_losses: tuple[FiniteFloat, ...] = ()
    scores: StoredArrays = {}
