"""Bit-reserving: the width of a slot, and the layout that sends the fewest ciphertexts.

Every slot of a node, by-products included, is the node's own formula applied to some values within
the inputs' bounds, or part of it. So the outputs' limits bound every slot along the way.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from packfed._core.paillier import MASK_MARGIN
from packfed.batch import analysis
from packfed.batch.graph import Node, Shape
from packfed.batch.layout import Layout
from packfed.batch.lowering import Lowered, lower

PACKINGS = ("densest", "rows", "none")
_MASK_ROOM = MASK_MARGIN + 1  # the mask's own bits, and the carry of adding it


@dataclass(frozen=True)
class Reply:
    """An output's wire form: `joined` of its ciphertexts are shifted into one."""

    joined: int
    count: int
    slots: int  # in each
    masked: bool


@dataclass(frozen=True)
class Plan:
    lowered: Lowered
    width: int
    replies: dict[str, Reply]
    traffic: int  # ciphertexts in and out
    packed: bool  # if not, a plaintext is one value at its declared scale, as in other libraries


def _masked(lowered: Lowered, name: str) -> bool:
    return lowered.layout.positions > 1 and lowered.placed[name].fragments is not None


def _width(lowered: Lowered, outputs: Mapping[Node, str]) -> int:
    return max(node.bits + _MASK_ROOM * _masked(lowered, name) for node, name in outputs.items())


def _fit(lowered: Lowered, outputs: Mapping[Node, str], room: int, join: bool) -> Plan | None:
    width, replies = _width(lowered, outputs), {}
    for name in outputs.values():
        placed = lowered.placed[name]
        slots = placed.span * lowered.layout.item_slots
        if slots * width > room:
            return None
        count = math.ceil(placed.count / (room // (slots * width))) if join else placed.count
        joined = math.ceil(placed.count / count)
        replies[name] = Reply(joined, count, joined * slots, _masked(lowered, name))
    runs = max(node.detail if node.operation == "runs" else 1 for node in outputs)
    inputs = sum(x.count for name, x in lowered.placed.items() if name not in replies)
    traffic = runs * inputs + sum(reply.count for reply in replies.values())
    return Plan(lowered, width, replies, traffic, join)


def _one_item(cell: Shape, slots: int) -> Layout:
    size = math.prod(cell)
    return Layout(cell, math.ceil(size / math.ceil(size / slots)), 1)


def choose(
    nodes: Sequence[Node],
    outputs: Mapping[Node, str],
    room: int,
    packing: str,
    rewrites: Collection[str],
) -> Plan:
    """`nodes` are the encrypted ones, and each output alone fits the `room` bits of a plaintext."""
    if packing == "none":  # another library would not know to encrypt at a finer scale
        rewrites = set(rewrites) - {"remove_rescalings"}
    cell = analysis.common_cell(nodes)
    size, slots = math.prod(cell), room // max(node.bits for node in outputs)
    layouts = [_one_item(cell, 1 if packing == "none" else slots)]
    cells = max(math.prod(node.shape) for node in nodes if node.operation == "input") // size
    if packing == "densest" and cells > 1 and 2 * size <= slots:
        # Two positions show whether there will be by-products to mask.
        probe = lower(nodes, outputs, Layout(cell, size, 2), rewrites)
        most = room // (_width(probe, outputs) * size)
        choices = {most}
        if any(_masked(probe, name) for name in outputs.values()):
            # The most positions that let `joined` results share a reply, with a ShiftAdd or none.
            spans = {most // joined for joined in range(1, most + 1)}
            choices = spans | {(span + 1) // 2 for span in spans}
        choices = {min(positions, cells) for positions in choices} - {0, 1}
        layouts += [Layout(cell, size, positions) for positions in sorted(choices)]
    lowered = (lower(nodes, outputs, layout, rewrites) for layout in layouts)
    plans = (_fit(each, outputs, room, join=packing != "none") for each in lowered)
    return min(filter(None, plans), key=lambda plan: plan.traffic)
