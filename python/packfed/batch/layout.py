"""Where an array's values sit in its ciphertexts.

A *cell* is a block of trailing axes that the program never separates; often it is one value. An
*item* is a cell, or a piece of one too long for a ciphertext. A ciphertext holds a few items side
by side, each at a *position*.
"""

import math
from dataclasses import dataclass

import numpy as np

from packfed.batch.fixed import Fixed, Indices
from packfed.batch.graph import Shape

NONE = -1  # in place of a ciphertext's index


@dataclass(frozen=True)
class Layout:
    cell: Shape
    item_slots: int
    positions: int  # that inputs fill

    @property
    def pieces(self) -> int:
        return math.ceil(math.prod(self.cell) / self.item_slots)

    def item_shape(self, shape: Shape) -> Shape:
        return (*shape[: max(0, len(shape) - len(self.cell))], self.pieces)

    def to_items(self, values: Fixed) -> Fixed:
        """One row of slots for each item, with zeros after a cell's end."""
        cells = values.reshape(-1, math.prod(self.cell))
        items = np.zeros((len(cells), self.pieces * self.item_slots), values.dtype)
        items[:, : cells.shape[1]] = cells
        return items.reshape(-1, self.item_slots)

    def from_items(self, items: Fixed, shape: Shape) -> Fixed:
        cells = items.reshape(-1, self.pieces * self.item_slots)
        return cells[:, : math.prod(self.cell)].reshape(shape)


@dataclass(frozen=True, eq=False)
class Placed:
    """An array of items, held in the `count` ciphertexts that step `step` makes.

    With no `fragments` it is in the paper's batch mode: items fill the positions in order, and
    the rest is zero. Otherwise it is in replica mode: item i is the sum, over each position p,
    of what ciphertext `fragments[i, p]` holds at p. The other positions, of which there are up
    to `span`, hold by-products. More than one fragment is a ShiftAdd still to come.
    """

    step: int
    count: int
    items: int
    span: int
    fragments: Indices | None = None

    def places(self, span: int) -> Indices:
        """Each item's place among all positions, given `span` a ciphertext. One fragment each."""
        if self.fragments is None:
            return np.arange(self.items)
        places: Indices = self.fragments.max(axis=1) * span + self.fragments.argmax(axis=1)
        return places

    def spread(self, items: Fixed, positions: int) -> Fixed:
        """Slots for every ciphertext, with these items in their places and zeros elsewhere."""
        slots = np.zeros((self.count * positions, items.shape[1]), items.dtype)
        slots[self.places(positions)] = items
        return slots
