"""Joint scoring. Each partner says which way rows go at its splits, and waits for nothing.

So it takes one round, whatever the depth and the number of trees.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from packfed.models.arrays import Vector
from packfed.models.trees import Bits, Columns, Tree, leaf_values, nodes_of, turns
from packfed.net import Peer
from packfed.protocols.declarations.secureboost import TURNS
from packfed.protocols.disclosure import Audit


@dataclass(frozen=True)
class Batch:
    """Rows to score, in the agreed order."""

    columns: Columns
    rows: int


def score_as_partner(peer: Peer, trees: Sequence[Tree], batch: Batch, audit: Audit) -> None:
    splits = [sum(node.split is not None for node in tree) for tree in trees]
    if count := sum(splits) * batch.rows:
        TURNS.report(audit, count)
    for tree, own in zip(trees, splits, strict=True):
        if own and batch.rows:
            peer.send_array(TURNS.name, turns(tree, batch.columns, batch.rows))


def score_as_label_holder(
    me: str,
    peers: Sequence[Peer],
    trees: Sequence[Tree],
    batch: Batch,
    audit: Audit,
    repeats: NDArray[np.int64] | None = None,
) -> Vector:
    """The sum of the trees' leaves for each row.

    The batch may end in rows whose id came before: `repeats` has the place of that first row.
    """
    repeats = np.empty(0, np.int64) if repeats is None else repeats
    shared, total = batch.rows - len(repeats), np.zeros(batch.rows)
    if count := sum(len(nodes_of(tree, peer.name)) for tree in trees for peer in peers) * shared:
        TURNS.report(audit, count)
    for tree in trees:
        found = {me: turns(tree, batch.columns, batch.rows)}
        for peer in peers:
            if (splits := len(nodes_of(tree, peer.name))) and shared:
                bits = peer.receive_array(TURNS.name, np.uint8, (splits, -(-shared // 8)))
                found[peer.name] = _repeated(bits, shared, repeats) if len(repeats) else bits
        total += leaf_values(tree, found, batch.rows)
    return total


def _repeated(bits: Bits, rows: int, repeats: NDArray[np.int64]) -> Bits:
    flags = np.unpackbits(bits, axis=1, count=rows)
    return np.packbits(np.hstack([flags, flags[:, repeats]]), axis=1)
