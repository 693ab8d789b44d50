"""What is learnt from the graph before any layout: what stays together, and where to rescale."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from packfed.batch.graph import Node, Shape


def _trailing(shape: Shape, axes: int) -> Shape:
    return shape[max(0, len(shape) - axes) :] if axes else ()


def _keeps_cells(node: Node, cell: Shape) -> bool:
    """Whether the operation treats each block of these trailing axes as one value."""
    axes, size = len(cell), math.prod(cell)
    if _trailing(node.shape, axes) != cell:
        return False
    match node.operation:
        case "multiply":
            return math.prod(_trailing(node.operands[1].shape, axes)) == 1
        case "matmul" | "group_sum":
            return len(node.operands[0].shape) > axes
        case "sum":
            return all(axis < len(node.operands[0].shape) - axes for axis in node.detail)
        case "take":
            blocks = node.detail.reshape(-1, size)
            return np.array_equal(blocks, blocks[:, :1] // size * size + np.arange(size))
        case _:
            return True


def common_cell(nodes: Sequence[Node]) -> Shape:
    """The most trailing axes that every encrypted node has and no operation separates.

    Their slots move together, so they need no Replica and leave no by-products: a whole array in
    a plain sum, or a row's gradient and Hessian in a histogram.
    """
    shape = nodes[0].shape
    cells = (_trailing(shape, axes) for axes in range(len(shape), 0, -1))
    return next((cell for cell in cells if all(_keeps_cells(node, cell) for node in nodes)), ())


def rescaling(node: Node, operand: Node) -> int:
    """The bits by which `operand` must rise to take part in `node`."""
    return node.fraction_bits - operand.fraction_bits if node.operation == "add" else 0


def lifts(nodes: Sequence[Node], outputs: Collection[Node]) -> dict[Node, int]:
    """The removal of rescalings: extra fraction bits that each node should be made with.

    A rise that all of a node's users need is passed on to its operands. It ends at an input,
    where it is a shift of the plaintext before encryption, and free.
    """
    lift = dict.fromkeys(outputs, 0)
    for node in reversed(nodes):
        for operand in node.operands:
            wanted = lift[node] + rescaling(node, operand)
            lift[operand] = min(wanted, lift.get(operand, wanted))
    return lift


def summed_later(nodes: Sequence[Node], outputs: Collection[Node]) -> set[Node]:
    """The nodes whose every use leads to an addition of ciphertexts, which a ShiftAdd can join."""
    stranded = set(outputs)
    for node in reversed(nodes):
        match node.operation:
            case "add":
                passes_on = node.operands[1].encrypted
            case "sum" | "group_sum":
                passes_on = True
            case "matmul":
                passes_on = False
            case _:
                passes_on = node not in stranded
        if not passes_on:
            stranded.update(node.operands)
    return set(nodes) - stranded
