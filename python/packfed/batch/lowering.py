"""From a graph to operators under one layout, with the paper's rewrites applied on the way."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from packfed.batch import analysis
from packfed.batch.graph import Node
from packfed.batch.layout import Layout, Placed
from packfed.batch.operators import Operators, Step

REWRITES = ("reorder_additions", "pass_multiplications", "remove_rescalings")
# Passing repeats a product on each fragment of two terms, about three squarings for each bit of
# the factor, to save one shift by a slot, which is wider than the factor by 41 bits and the data.
_LONGEST_PASSED_FACTOR = 32


@dataclass(frozen=True)
class Lowered:
    layout: Layout
    steps: list[Step]
    placed: dict[str, Placed]  # the encrypted inputs, and the outputs
    lifts: Mapping[Node, int]


def lower(
    nodes: Sequence[Node], outputs: Mapping[Node, str], layout: Layout, rewrites: Collection[str]
) -> Lowered:
    """`nodes` are the encrypted ones, in order."""
    operators = Operators(layout)
    lifts = analysis.lifts(nodes, outputs) if "remove_rescalings" in rewrites else {}
    passed = analysis.summed_later(nodes, outputs) if "pass_multiplications" in rewrites else set()
    values: dict[Node, Placed] = {}
    named: dict[str, Placed] = {}
    for node in nodes:
        rises = [lifts.get(node, 0) + analysis.rescaling(node, each) for each in node.operands]
        operands = [
            operators.rescale(values[operand], rise - lifts.get(operand, 0))
            for operand, rise in zip(node.operands, rises, strict=True)
            if operand.encrypted
        ]
        if node.operation == "input":
            value = named[node.detail[0]] = operators.input(node.detail[0], node.shape)
        elif node.operation == "add" and len(operands) == 1:
            value = operators.add_clear(operands[0], node.operands[1], node.shape, rises[1])
        else:
            if "reorder_additions" not in rewrites:
                operands = _aligned(operators, node, operands)
            value = _apply(operators, node, operands, node in passed)
        if node in outputs:
            value = named[outputs[node]] = operators.output(outputs[node], value)
        values[node] = value
    return Lowered(layout, operators.steps, named, lifts)


def _aligned(operators: Operators, node: Node, operands: list[Placed]) -> list[Placed]:
    """Without addition chain reordering, every addition first brings its terms to one position.

    With it, terms at the same position are added as they are, and one ShiftAdd ends the chain.
    """
    in_batch_mode = node.operation == "add" and all(x.fragments is None for x in operands)
    if in_batch_mode or node.operation not in ("add", "sum", "group_sum", "matmul"):
        return operands
    top = max(int(operators.used(x)[-1]) for x in operands)
    return [operators.align(x, top) for x in operands]


def _apply(operators: Operators, node: Node, operands: Sequence[Placed], passed: bool) -> Placed:
    layout, x, other = operators.layout, operands[0], node.operands[-1]
    match node.operation:
        case "add":
            return operators.vec_add(*operands)
        case "negate":
            return operators.negate(x)
        case "multiply":
            passed = passed and other.bits <= _LONGEST_PASSED_FACTOR
            return operators.multiply(x if passed else operators.shift_add(x), other, node.shape)
        case "matmul":
            return operators.matmul(operators.shift_add(x), other)
        case "group_sum":
            return operators.group_sum(x, other, node.detail)
        case "sum":
            shape = layout.item_shape(other.shape)
            kept = [1 if axis in node.detail else length for axis, length in enumerate(shape)]
            totals = np.arange(math.prod(kept)).reshape(kept)
            return operators.inner_sum(x, np.broadcast_to(totals, shape).ravel())
        case "take":
            size = math.prod(layout.cell)
            cells = node.detail.reshape(-1, size)[:, :1] // size
            return operators.take(x, (cells * layout.pieces + np.arange(layout.pieces)).ravel())
        case _:
            assert node.operation == "runs"
            return x
