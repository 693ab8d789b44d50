"""A tree as one party keeps it in model.json, and the way of rows through it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from packfed._core import trees
from packfed.models.arrays import Vector

Bits = NDArray[np.uint8]  # for each of some nodes, a bit for each row: set if it goes left
SCORE_BOUND = 1e150  # so that a sum's square is finite
Score = Annotated[float, Field(gt=-SCORE_BOUND, lt=SCORE_BOUND)]


@dataclass(frozen=True)
class Column:
    """Numbers, with NaN where one is missing; or if it has `levels`, each row's place in them."""

    name: str
    values: Vector
    levels: tuple[str, ...] | None = None
    by_value: bool = True  # whether a split may have a threshold
    by_absence: bool = True  # whether one may send missing values left


Columns = Mapping[str, Column]


class _Saved(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Split(_Saved):
    """The rows that go left: those of `level`, or those `below` a threshold, or missing."""

    column: str
    below: float | None = None
    missing: bool | None = None
    level: str | None = None

    def sends_left(self, columns: Columns) -> NDArray[np.bool_]:
        column = columns[self.column]
        if self.level is not None:
            assert column.levels is not None
            return np.equal(column.values, column.levels.index(self.level))
        left = column.values < (-np.inf if self.below is None else self.below)
        return left | np.isnan(column.values) if self.missing else left


class Node(_Saved):
    rows: int | None = Field(default=None, ge=0)  # in training, if this party knows
    left: int | None = None  # the left child's number, unless this is a leaf; the right is next
    party: str | None = None  # whose split it is, if this party knows
    split: Split | None = None  # if it is this party's

    # The label holder's only.
    gain: float | None = None  # the fall in the mean loss that the split promised
    value: Score | None = None  # what a leaf adds to the score

    @model_validator(mode="after")
    def _leaf_or_branch(self) -> Self:
        if self.left is None and (self.party is not None or self.split is not None):
            raise ValueError("a leaf has a split")
        return self


def _in_level_order(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
    lefts = {number: node.left for number, node in enumerate(nodes) if node.left is not None}
    in_turn = len(nodes) % 2 == 1 and list(lefts.values()) == list(range(1, len(nodes), 2))
    if not in_turn or any(left <= number for number, left in lefts.items()):
        raise ValueError("the nodes are not a tree in level order")
    return nodes


Tree = Annotated[tuple[Node, ...], AfterValidator(_in_level_order)]


def nodes_of(tree: Tree, party: str) -> list[int]:
    return [number for number, node in enumerate(tree) if node.party == party]


def turns(tree: Tree, columns: Columns, rows: int) -> Bits:
    """At this party's own splits, in order. A row that it has already turned away has bit 0."""
    reaching, found = {0: np.packbits(np.ones(rows, np.bool_))}, []
    for number, node in enumerate(tree):
        left = right = reaching.pop(number)
        if node.split is not None:
            left = left & np.packbits(node.split.sends_left(columns))
            right = right ^ left
            found.append(left)
        if node.left is not None:
            reaching[node.left], reaching[node.left + 1] = left, right
    return np.array(found, np.uint8).reshape(len(found), -(-rows // 8))


def leaf_values(tree: Tree, by_party: Mapping[str, Bits], rows: int) -> Vector:
    """From the `turns` of every party that has a split in the tree."""
    bits = np.zeros((len(tree), -(-rows // 8)), np.uint8)
    for party, own in by_party.items():
        bits[nodes_of(tree, party)] = own
    leaves = trees.leaves([node.left or 0 for node in tree], bits, rows)
    values: Vector = np.array([node.value or 0.0 for node in tree])[leaves]
    return values
