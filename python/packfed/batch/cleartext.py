"""The evaluator's own side of a graph: inputs checked and rounded, and expressions of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from packfed.batch import fixed
from packfed.batch.fixed import Fixed
from packfed.batch.graph import Node, ordered
from packfed.errors import InputError


def encode(node: Node, values: ArrayLike) -> Fixed:
    """An input's values as its integers."""
    name, bound = node.detail
    array = fixed.numbers(name, values)
    if array.shape != node.shape:
        raise InputError(f"{name} has shape {array.shape}, but was declared with {node.shape}")
    return fixed.quantise(name, array, bound, node.fraction_bits)


def members(labels: Fixed, count: int) -> tuple[fixed.Indices, fixed.Indices]:
    """Rows, and the group that each joins, with the groupings' groups numbered end to end."""
    if labels.min() < -1 or labels.max() >= count:
        raise InputError(f"a group is not between 0 and {count - 1}", "-1 leaves a row out")
    labels = labels.reshape(len(labels), -1).astype(np.int64)
    rows, groupings = np.nonzero(labels >= 0)
    return rows, groupings * count + labels[rows, groupings]


class Cleartexts:
    """The integers of one run's clear nodes, each computed when first needed."""

    def __init__(self, inputs: Mapping[str, Any]) -> None:
        self._inputs = inputs
        self._known: dict[Node, Fixed] = {}

    def __getitem__(self, wanted: Node) -> Fixed:
        for node in ordered([wanted]):
            if node not in self._known:
                self._known[node] = np.asarray(self._compute(node), fixed.dtype(node.limit))
        return self._known[wanted]

    def _compute(self, node: Node) -> Any:
        if node.operation == "constant":
            return node.detail
        if node.operation == "input":
            return encode(node, self._inputs[node.detail[0]])
        known = [self._known[operand] for operand in node.operands]
        a, b = (
            values.astype(fixed.dtype(node.limit), copy=False) for values in (known[0], known[-1])
        )
        match node.operation:
            case "add":
                up_a, up_b = (node.fraction_bits - each.fraction_bits for each in node.operands)
                return (a << up_a) + (b << up_b)
            case "negate":
                return -a
            case "multiply":
                return a * b
            case "matmul":
                return b @ a
            case "take":
                return a.ravel()[node.detail]
            case "sum":
                return a.sum(axis=node.detail)
            case "group_sum":
                rows, groups = members(known[1], node.detail)
                sums = np.zeros(node.shape, a.dtype)
                np.add.at(sums.reshape(-1, *a.shape[1:]), groups, a[rows])
                return sums
            case "runs":
                return a
