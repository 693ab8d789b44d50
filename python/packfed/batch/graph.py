"""Tracing: array expressions become a graph whose every node has a shape, a scale and a bound."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from packfed.batch import fixed
from packfed.errors import InputError

Shape = tuple[int, ...]
Operation = Literal[
    "input", "constant", "add", "negate", "multiply", "matmul", "take", "sum", "group_sum", "runs"
]
_MOST_FRACTION_BITS = 4096  # past any key's room


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Integers of magnitude at most `limit`, each standing for itself over 2^fraction_bits.

    A limit is at least 1, so it never falls from an operand to its result.
    """

    operation: Operation
    shape: Shape
    limit: int
    fraction_bits: int
    encrypted: bool
    operands: tuple[Node, ...] = ()
    # An input's name and bound, a constant's integers, the flat indices to take, the axes to sum,
    # or the number of groups or of runs.
    detail: Any = None

    @property
    def bits(self) -> int:
        """Of a signed slot that holds it."""
        return self.limit.bit_length() + 1

    def then(self, operation: Operation, shape: Shape, growth: int, detail: Any = None) -> Node:
        limit = self.limit * growth
        return Node(operation, shape, limit, self.fraction_bits, self.encrypted, (self,), detail)

    def take(self, view: Callable[[fixed.Indices], Any]) -> Node:
        """The elements that `view` picks from an array of this shape."""
        indices = np.asarray(view(np.arange(math.prod(self.shape)).reshape(self.shape)))
        if indices.size == 0:
            raise InputError(f"this selection from an array of shape {self.shape} is empty")
        return self.then("take", indices.shape, 1, indices)


def ordered(outputs: Iterable[Node]) -> list[Node]:
    """Every node once, after its operands. Not recursive: a chain may be thousands long."""
    order: dict[Node, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        waiting = [operand for operand in stack[-1].operands if operand not in order]
        if waiting:
            stack += waiting[::-1]
        else:
            order[stack.pop()] = None
    return list(order)


def _node(value: Array | ArrayLike) -> Node:
    if isinstance(value, Array):
        return value._node
    values = fixed.numbers("a constant", value)
    if values.size == 0:
        raise InputError("a constant is empty")
    bits, bound = fixed.exact_fraction_bits("a constant", values), fixed.largest(values)
    integers = fixed.quantise("a constant", values, bound, bits)
    limit = max(1, fixed.scaled(bound, bits))
    return Node("constant", values.shape, limit, bits, False, (), integers)


def _broadcast(a: Node, b: Node) -> tuple[Shape, tuple[Node, Node]]:
    """The common shape, and the operands with an encrypted one first and of that shape."""
    try:
        shape = np.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        raise InputError(f"shapes {a.shape} and {b.shape} do not broadcast") from None

    def spread(node: Node) -> Node:
        if node.encrypted and node.shape != shape:
            return node.take(lambda indices: np.broadcast_to(indices, shape))
        return node

    return shape, (spread(a), spread(b)) if a.encrypted else (spread(b), a)


def _add(a: Node, b: Node) -> Node:
    shape, operands = _broadcast(a, b)
    bits = max(a.fraction_bits, b.fraction_bits)
    limit = sum(node.limit << (bits - node.fraction_bits) for node in operands)
    return Node("add", shape, limit, bits, a.encrypted or b.encrypted, operands)


def _product(operation: Operation, shape: Shape, a: Node, factor: Node, growth: int) -> Node:
    if factor.encrypted:
        raise InputError(
            "Paillier cannot multiply two encrypted arrays", "declare one of them with clear()"
        )
    bits = a.fraction_bits + factor.fraction_bits
    return Node(operation, shape, a.limit * growth, bits, a.encrypted, (a, factor))


def _multiply(a: Node, b: Node) -> Node:
    shape, (a, factor) = _broadcast(a, b)
    return _product("multiply", shape, a, factor, factor.limit)


def _transposed(node: Node) -> Node:
    return node if len(node.shape) < 2 else node.take(np.transpose)


def _matmul(left: Node, right: Node) -> Node:
    if {len(left.shape), len(right.shape)} - {1, 2} or left.shape[-1] != right.shape[0]:
        raise InputError(
            f"shapes {left.shape} and {right.shape} do not go together in @",
            "it takes vectors and matrices, with equal inner lengths",
        )
    if left.encrypted and not right.encrypted:
        return _transposed(_matmul(_transposed(right), _transposed(left)))
    growth = left.limit * left.shape[-1]
    if left.operation == "constant":
        rows = np.abs(np.atleast_2d(left.detail).astype(fixed.dtype(growth))).sum(axis=1)
        growth = max(1, int(rows.max()))
    return _product("matmul", left.shape[:-1] + right.shape[1:], right, left, growth)


def _positive(what: str, count: object) -> int:
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"{what} must be a whole number of at least 1, not {count!r}")
    return int(count)


def check_name(whose: str, name: str) -> None:
    if not isinstance(name, str) or not name.isidentifier():
        found = repr(name) if isinstance(name, str) else type(name).__name__
        raise InputError(f"the name of {whose} must be an identifier, not {found}")


def _unsupported(what: str, hint: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise InputError(f"an array of packfed.batch holds no data, and {what}", hint)

    return refuse


class Array:
    """A placeholder for a fixed-point array, or an expression of them. It holds no data.

    Numbers and NumPy arrays in an expression are public constants, and are taken exactly.
    """

    __array_ufunc__ = None  # so that `ndarray @ array` comes here

    # Left to the defaults, `x * (w == 1)` would be `x * False`, and `np.dot` an array of objects.
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = _unsupported(
        "cannot be compared", "compare the values themselves, and declare the outcome with clear()"
    )
    __array__ = __array_function__ = _unsupported(
        "NumPy cannot read it", "use +, -, *, @, and its own methods, such as sum()"
    )
    __truediv__ = __rtruediv__ = _unsupported(
        "has no division", "multiply by the reciprocal, as in x * (1 / 3)"
    )

    def __init__(self, node: Node) -> None:
        self._node = node

    @property
    def shape(self) -> Shape:
        return self._node.shape

    @property
    def fraction_bits(self) -> int:
        """Its values are multiples of 2^-fraction_bits."""
        return self._node.fraction_bits

    @property
    def bound(self) -> Fraction:
        """No value can be larger in magnitude."""
        return self._node.limit / Fraction(2) ** self.fraction_bits

    def __repr__(self) -> str:
        kind = "encrypted" if self._node.encrypted else "clear"
        bound = fixed.show(self.bound)
        return f"<{kind} array {self.shape}, bound {bound}, {self.fraction_bits} fraction bits>"

    def __neg__(self) -> Array:
        return Array(self._node.then("negate", self.shape, 1))

    def __add__(self, other: Array | ArrayLike) -> Array:
        return Array(_add(self._node, _node(other)))

    def __sub__(self, other: Array | ArrayLike) -> Array:
        return self + -Array(_node(other))

    def __rsub__(self, other: ArrayLike) -> Array:
        return -self + other

    def __mul__(self, other: Array | ArrayLike) -> Array:
        return Array(_multiply(self._node, _node(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __matmul__(self, other: Array | ArrayLike) -> Array:
        return Array(_matmul(self._node, _node(other)))

    def __rmatmul__(self, other: ArrayLike) -> Array:
        return Array(_matmul(_node(other), self._node))

    def __getitem__(self, key: Any) -> Array:
        return Array(self._node.take(lambda indices: indices[key]))

    def __iter__(self) -> Iterator[Array]:
        if not self.shape:
            raise InputError("an array of shape () has no rows")
        return (self[row] for row in range(self.shape[0]))

    @property
    def T(self) -> Array:
        return Array(_transposed(self._node))

    def reshape(self, *shape: Any) -> Array:
        return Array(self._node.take(lambda indices: indices.reshape(*shape)))

    def sum(self, axis: int | Sequence[int] | None = None) -> Array:
        every = range(len(self.shape))
        try:
            axes = normalize_axis_tuple(tuple(every) if axis is None else axis, len(every))
        except (TypeError, ValueError):
            raise InputError(f"an array of shape {self.shape} has no axis {axis!r}") from None
        shape = tuple(self.shape[i] for i in every if i not in axes)
        return Array(self._node.then("sum", shape, math.prod(self.shape[i] for i in axes), axes))

    def group_sum(self, groups: Array | ArrayLike, count: int) -> Array:
        """The sum of the rows in each of `count` groups. A row of group -1 is left out.

        `groups` has a whole number for each row. If it has columns, each is a grouping of its own,
        and they make the result's first axis.
        """
        labels, count = _node(groups), _positive("the number of groups", count)
        if labels.encrypted or labels.fraction_bits != 0:
            raise InputError("groups must be clear whole numbers", "declare fraction_bits=0")
        if len(labels.shape) not in (1, 2) or labels.shape[:1] != self.shape[:1]:
            raise InputError(f"groups of shape {labels.shape} do not label rows of {self.shape}")
        node, shape = self._node, (*labels.shape[1:], count, *self.shape[1:])
        limit, operands = node.limit * self.shape[0], (node, labels)
        return Array(
            Node("group_sum", shape, limit, node.fraction_bits, node.encrypted, operands, count)
        )

    def over_runs(self, count: int) -> Array:
        """As an output, this has room for the results of `count` runs to be added up with `+`."""
        count = _positive("the number of runs", count)
        return Array(self._node.then("runs", self.shape, count, count))


def _input(name: str, shape: int | Sequence[int], bound: float, bits: int, secret: bool) -> Array:
    check_name("an input", name)
    lengths = np.atleast_1d(np.asarray(shape, object))
    shape = tuple(_positive(f"each length of {name}", length) for length in lengths)
    if not isinstance(bits, int | np.integer) or abs(bits) > _MOST_FRACTION_BITS:
        raise InputError(
            f"the fraction_bits of {name} must be a whole number within"
            f" ±{_MOST_FRACTION_BITS}, not {bits!r}"
        )
    bits, given = int(bits), fixed.numbers(f"the bound of {name}", bound)
    if given.ndim or (limit := fixed.scaled(given.item(), bits)) < 1:
        raise InputError(
            f"the bound of {name} must be one positive number, of at least 2^-fraction_bits"
        )
    return Array(Node("input", shape, limit, bits, secret, (), (name, fixed.largest(given))))


def encrypted(name: str, shape: int | Sequence[int], *, bound: float, fraction_bits: int) -> Array:
    """An input that arrives encrypted, within ±`bound`, rounded to 2^-fraction_bits."""
    return _input(name, shape, bound, fraction_bits, True)


def clear(name: str, shape: int | Sequence[int], *, bound: float, fraction_bits: int) -> Array:
    """An input that the evaluator holds, and keeps private."""
    return _input(name, shape, bound, fraction_bits, False)
