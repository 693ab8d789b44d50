"""GeniBatch's operators. Each method appends one step, and says where its result sits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from packfed._core.paillier import Ciphertexts
from packfed.batch import fixed
from packfed.batch.cleartext import Cleartexts, members
from packfed.batch.fixed import Indices
from packfed.batch.graph import Node, Shape
from packfed.batch.layout import NONE, Layout, Placed


@dataclass(frozen=True)
class Run:
    """What a step knows when it runs."""

    clear: Cleartexts
    width: int  # of a slot


@dataclass(frozen=True)
class Step:
    operator: str
    operands: tuple[int, ...]
    count: int  # of the ciphertexts that it makes
    compute: Callable[[Run, Ciphertexts], Ciphertexts]  # given its operands end to end
    products: int = 0  # about how many modular products it takes
    shifts: int = 0  # and how many more for each bit of a slot's width
    reads: Node | None = None  # a clear operand


def _number(present: np.typing.NDArray[np.bool_]) -> Indices:
    """Fragments with a ciphertext each, in order."""
    return np.where(present, present.cumsum().reshape(present.shape) - 1, NONE)


def _gather(ciphertexts: Ciphertexts, indices: Indices) -> Ciphertexts:
    return ciphertexts.sums(indices, np.arange(len(indices)), len(indices))


class Operators:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.steps: list[Step] = []

    def _emit(self, step: Step, items: int, span: int, fragments: Indices | None) -> Placed:
        self.steps.append(step)
        return Placed(len(self.steps) - 1, step.count, items, span, fragments)

    def _in_place(self, step: Step, x: Placed) -> Placed:
        return self._emit(step, x.items, x.span, x.fragments)

    def input(self, name: str, shape: Shape) -> Placed:
        items, positions = math.prod(self.layout.item_shape(shape)), self.layout.positions
        step = Step(f"Input {name}", (), math.ceil(items / positions), lambda _, given: given)
        return self._emit(step, items, positions, None)

    def output(self, name: str, x: Placed) -> Placed:
        """A step of its own, so that another party's message can stand in for it."""
        x = self.separate(self.shift_add(x))
        return self._in_place(Step(f"Output {name}", (x.step,), x.count, lambda _, c: c), x)

    def replica(self, x: Placed) -> Indices:
        """The fragments of x. Replicas share their ciphertext until an operator changes them."""
        if x.fragments is not None:
            return x.fragments
        items, positions = np.arange(x.items), self.layout.positions
        fragments = np.full((x.items, positions), NONE)
        fragments[items, items % positions] = items // positions
        return fragments

    def separate(self, x: Placed) -> Placed:
        """Give each fragment a ciphertext to itself, in order."""
        if x.fragments is None:
            return x
        sources = x.fragments[x.fragments != NONE]
        if np.array_equal(sources, np.arange(x.count)):
            return x
        step = Step("Replica", (x.step,), len(sources), lambda _, c: _gather(c, sources))
        return self._emit(step, x.items, x.span, _number(x.fragments != NONE))

    def take(self, x: Placed, items: Indices) -> Placed:
        if np.array_equal(items, np.arange(x.items)):
            return x
        return replace(x, items=len(items), fragments=self.replica(x)[items])

    def used(self, x: Placed) -> Indices:
        """The positions at which x has fragments."""
        return np.flatnonzero((self.replica(x) != NONE).any(axis=0))

    def shift_add(self, x: Placed) -> Placed:
        """Leave each item with one fragment."""
        if x.fragments is None or np.count_nonzero(x.fragments != NONE) == x.items:
            return x
        return self.align(x, int(self.used(x)[-1]))

    def align(self, x: Placed, top: int) -> Placed:
        """ShiftAdd every fragment up to position `top`.

        A by-product is never more than positions - 1 away from its fragment, and shifts keep that
        distance, so 2 * positions - 1 always hold a ciphertext's contents.
        """
        lowest, slots = int(self.used(x)[0]), self.layout.item_slots
        if lowest == top:
            return x
        indices = self.replica(x)[:, lowest : top + 1]
        step = Step(
            "ShiftAdd",
            (x.step,),
            x.items,
            lambda run, c: c.shift_add(indices, slots * run.width),
            products=indices.size,
            shifts=x.items * (top - lowest) * slots,
        )
        fragments = np.full((x.items, self.layout.positions), NONE)
        fragments[:, top] = np.arange(x.items)
        span = min(x.span + top - lowest, 2 * self.layout.positions - 1)
        return self._emit(step, x.items, span, fragments)

    def rescale(self, x: Placed, bits: int) -> Placed:
        if bits == 0:
            return x
        step = Step("Rescale", (x.step,), x.count, lambda _, c: c.shift(bits), x.count * bits)
        return self._in_place(step, x)

    def negate(self, x: Placed) -> Placed:
        step = Step("Negate", (x.step,), x.count, lambda _, c: c.negate(), 3 * x.count)
        return self._in_place(step, x)

    def vec_add(self, a: Placed, b: Placed) -> Placed:
        if a.fragments is None and b.fragments is None:
            both = np.arange(2 * a.count)
            return self._in_place(_sums("VecAdd", (a, b), both, both % a.count, a.count), a)
        second = self.replica(b)
        fragments = np.vstack([self.replica(a), np.where(second == NONE, NONE, second + a.count)])
        return self._merge("VecAdd", (a, b), fragments, np.tile(np.arange(a.items), 2))

    def inner_sum(self, x: Placed, totals: Indices) -> Placed:
        """Add each item to the total that `totals` names, position by position."""
        return self._merge("InnerSum", (x,), self.replica(x), totals)

    def _merge(
        self, operator: str, operands: Sequence[Placed], fragments: Indices, totals: Indices
    ) -> Placed:
        items, positions = np.nonzero(fragments != NONE)
        present = np.zeros((totals.max() + 1, self.layout.positions), bool)
        present[totals[items], positions] = True
        merged, count = _number(present), int(present.sum())
        targets = merged[totals[items], positions]
        step = _sums(operator, operands, fragments[items, positions], targets, count)
        return self._emit(step, len(merged), max(x.span for x in operands), merged)

    def _by_column(self, x: Placed, rows: int, totals: int) -> tuple[Indices, Indices]:
        """For sums down the rows of x: its fragments with a column for each column of items and
        position in use, and the fragments of `totals` rows of such sums."""
        fragments = self.replica(x).reshape(rows, -1)
        present = (fragments != NONE).any(axis=0)
        sums = _number(np.tile(present, totals)).reshape(-1, self.layout.positions)
        return fragments[:, present], sums

    def group_sum(self, x: Placed, labels: Node, groups: int) -> Placed:
        """Every group gets every position, so that sizes do not depend on the labels."""
        groupings = math.prod(labels.shape[1:])
        columns, sums = self._by_column(x, labels.shape[0], groupings * groups)
        count = groupings * groups * columns.shape[1]

        def compute(run: Run, c: Ciphertexts) -> Ciphertexts:
            rows, joined = members(run.clear[labels], groups)
            member, column = np.nonzero((columns != NONE)[rows])
            targets = joined[member] * columns.shape[1] + column
            return c.sums(columns[rows[member], column], targets, count)

        products = groupings * int(np.count_nonzero(columns != NONE))
        step = Step("InnerSum by group", (x.step,), count, compute, products, reads=labels)
        return self._emit(step, len(sums), x.span, sums)

    def matmul(self, x: Placed, matrix: Node) -> Placed:
        """Hadamard and InnerSum in one multi-exponentiation for each list of ciphertexts."""
        outputs, inputs = math.prod(matrix.shape[:-1]), matrix.shape[-1]
        columns, sums = self._by_column(x, inputs, outputs)

        def compute(run: Run, c: Ciphertexts) -> Ciphertexts:
            values = run.clear[matrix].reshape(outputs, inputs)
            sharing: dict[bytes, list[int]] = {}
            for index, column in enumerate(columns.T):
                sharing.setdefault(column[column != NONE].tobytes(), []).append(index)
            parts = []
            for bases, indices in sharing.items():
                rows = np.nonzero(columns.T[indices] != NONE)[1].reshape(len(indices), -1)
                factors = fixed.to_core(values[:, rows].swapaxes(0, 1), matrix.limit)
                used = _gather(c, np.frombuffer(bases, np.int64))
                parts.append(used.apply(factors, len(indices) * outputs))
            made = np.argsort(np.concatenate(list(sharing.values())))
            order = made * outputs + np.arange(outputs)[:, None]
            return _gather(parts[0].concatenate(parts[1:]), order.ravel())

        count, terms = outputs * columns.shape[1], int(np.count_nonzero(columns != NONE))
        products = outputs * terms * math.ceil(matrix.bits / 6) + count * matrix.bits
        step = Step("Hadamard + InnerSum", (x.step,), count, compute, products, reads=matrix)
        return self._emit(step, len(sums), x.span, sums)

    def multiply(self, x: Placed, factor: Node, shape: Shape) -> Placed:
        scalar = math.prod(factor.shape) == 1
        x = self.separate(x if scalar else replace(x, fragments=self.replica(x)))
        owners = (
            np.zeros(x.count, int) if x.fragments is None else np.nonzero(x.fragments != NONE)[0]
        )
        layout = self.layout

        def compute(run: Run, c: Ciphertexts) -> Ciphertexts:
            values = run.clear[factor].reshape(*layout.item_shape(factor.shape)[:-1], 1)
            factors = np.broadcast_to(values, layout.item_shape(shape)).flat[owners]
            return c.multiply(fixed.to_core(factors, factor.limit))

        operator, products = "ScalarMul" if scalar else "Hadamard", x.count * factor.bits * 3 // 2
        return self._in_place(Step(operator, (x.step,), x.count, compute, products, 0, factor), x)

    def add_clear(self, x: Placed, term: Node, shape: Shape, bits: int) -> Placed:
        """Add `term` times 2^bits."""
        x, limit, layout = self.separate(self.shift_add(x)), term.limit << bits, self.layout

        def compute(run: Run, c: Ciphertexts) -> Ciphertexts:
            values = np.broadcast_to(run.clear[term], shape).astype(fixed.dtype(limit))
            slots = x.spread(layout.to_items(values) << bits, layout.positions)
            count = layout.positions * layout.item_slots
            return c.add_clear((count, run.width), fixed.to_core(slots, limit))

        step = Step("VecAdd clear", (x.step,), x.count, compute, 2 * x.count, reads=term)
        return self._in_place(step, x)


def _sums(
    operator: str, operands: Sequence[Placed], sources: Indices, targets: Indices, count: int
) -> Step:
    steps, products = tuple(x.step for x in operands), len(sources) - count
    return Step(operator, steps, count, lambda _, c: c.sums(sources, targets, count), products)
