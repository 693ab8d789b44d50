"""Random expressions against NumPy on exact fractions, which knows nothing of scales or slots."""

from fractions import Fraction

import numpy as np
import pytest

from packfed import batch
from packfed.batch import fixed

SHAPES = [(), (1,), (7,), (29,), (61,), (5, 2), (9, 3), (2, 13), (2, 70), (3, 4, 2)]
fractions = np.frompyfunc(Fraction, 1, 1)


class Builder:
    """Builds each expression twice: as an `Array`, and as its exact value.

    With `aligned`, every input is at its upper bound and nothing is subtracted, so that results
    and by-products reach the very edge of their slots.
    """

    def __init__(self, seed, *, aligned):
        self.rng, self.aligned, self.inputs = np.random.default_rng(seed), aligned, {}
        self.made = []

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def leaf(self, declare, shape):
        limit = self.pick([1, 2**7 - 1, 2**7, 1000, 2**31, 2**70 - 1][: self.pick([4, 4, 6])])
        bits, name = self.pick([0, 0, 3, 8, -2]), f"a{len(self.inputs)}"
        choices = np.array(
            [limit] if self.aligned else [limit, -limit, -limit, limit // 3, 0], object
        )
        unit = Fraction(2) ** -bits
        values = np.asarray(choices[self.rng.integers(len(choices), size=shape)] * unit, object)
        self.inputs[name] = values.astype(float) if limit < 2**53 else values
        return declare(name, shape, bound=limit * unit, fraction_bits=bits), values

    def clear(self, shape):
        match self.pick(["input", "input", "constant", "expression"]):
            case "input":
                return self.leaf(batch.clear, shape)
            case "constant":
                values = np.array([0.75] if self.aligned else [-3, 0.75, 0, 0.1])
                values = values[self.rng.integers(len(values), size=shape)]
                return values, np.asarray(fractions(values), object)
            case _:
                (a, x), (b, y) = self.leaf(batch.clear, shape[::-1]), self.leaf(batch.clear, ())
                return a.T * b + b, np.asarray(x.T * y + y, object)

    def broadcasting_to(self, shape):
        ones = tuple(self.pick([1, length]) for length in shape)
        return self.pick([shape, (), ones, ones[1:]])

    def step(self, array, value):
        shape = array.shape
        options = ["add", "add_clear", "multiply", "add_earlier"]
        options += [] if self.aligned else ["negate", "subtract"]
        options += ["sum", "group_sum", "index", "transpose", "widen"] if shape else ["widen"]
        options += ["left", "left", "right"] if len(shape) in (1, 2) else []
        match self.pick(options):
            case "add":
                other, y = self.term(self.broadcasting_to(shape))
                return array + other, value + y
            case "add_earlier":
                other, y = self.pick([pair for pair in self.made if pair[0].shape in (shape, ())])
                return other + array, y + value
            case "add_clear":
                other, y = self.clear(self.broadcasting_to(shape))
                return other + array, y + value
            case "subtract":
                other, y = self.pick([self.clear, lambda s: self.leaf(batch.encrypted, s)])(shape)
                return other - array, y - value
            case "negate":
                return -array, -value
            case "multiply":
                other, y = self.clear(self.broadcasting_to(shape))
                return array * other, value * y
            case "widen":
                other, y = self.clear((2, *[1] * len(shape)))
                return other * array, y * value
            case "sum":
                axis = self.pick([None, 0, 0, -1])
                return array.sum(axis), value.sum(axis)
            case "group_sum":
                return self.group_sum(array, value)
            case "index":
                key = self.pick([-1, slice(None, None, -2), [0, -1, 0], (..., slice(0, 1))])
                return array[key], value[key]
            case "transpose":
                return self.pick([(array.T, value.T), (array.reshape(-1), value.reshape(-1))])
            case "left":
                other, y = self.clear((*self.pick([(), (1,), (3,)]), shape[0]))
                return other @ array, y @ value
            case "right":
                other, y = self.clear((shape[-1], *self.pick([(), (2,)])))
                return array @ other, value @ y

    def group_sum(self, array, value):
        shape, name = (len(value), *self.pick([(), (2,)])), f"a{len(self.inputs)}"
        count = 1 if self.aligned else 3
        groups = self.rng.integers(0 if self.aligned else -1, count, shape)
        self.inputs[name] = groups
        members = groups.T[..., None, :] == np.arange(count)[:, None]
        labels = batch.clear(name, shape, bound=2, fraction_bits=0)
        return array.group_sum(labels, count), np.tensordot(members.astype(object), value, 1)

    def term(self, shape):
        array, value = self.leaf(batch.encrypted, shape)
        if self.pick([True, False]):
            return array, value
        other, y = self.clear(self.broadcasting_to(shape))
        return array * other, value * y

    def build(self):
        self.made.append(self.leaf(batch.encrypted, self.pick(SHAPES)))
        for _ in range(self.rng.integers(1, 7)):
            array, value = self.step(*self.made[-1])
            self.made.append((array, np.asarray(value, object)))
        return self.made[-1]


SETTINGS = [
    {"rewrites": ["reorder_additions"], "packing": "rows"},
    {"rewrites": ["reorder_additions"]},
    {"rewrites": ["pass_multiplications", "remove_rescalings"]},
    {"packing": "none"},
]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_graph_is_exact_with_and_without_the_rewrites(seed, evaluate):
    builder = Builder(seed, aligned=seed % 3 == 0)
    array, value = builder.build()
    expected = np.asarray(value * Fraction(2) ** array.fraction_bits, object)
    if builder.aligned:
        assert value.max() == array.bound
    for options in [{}, {"rewrites": []}, SETTINGS[seed % len(SETTINGS)]]:
        found = evaluate(array, exact=True, options=options, **builder.inputs)
        assert found.shape == expected.shape
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(100, 130))
def test_a_random_graphs_other_slots_are_zero_or_under_a_wide_mask(seed, secret, public):
    builder = Builder(seed, aligned=seed % 2 == 0)
    array, _ = builder.build()
    program, inputs = batch.compile(array), dict(builder.inputs)
    for name in inputs.keys() & program.sizes.keys():
        inputs[name] = program.encrypt(secret, name, inputs[name])
    result, plan, limit = program.run(public, **inputs), program._plan, array._node.limit

    def slots(count, ciphertexts):
        words = secret._core.decrypt((count, plan.width), ciphertexts).words()
        return abs(fixed.from_words(words).astype(object))

    # Decryption refuses anything above the slots that it is told of.
    span = plan.lowered.placed["result"].span * plan.lowered.layout.item_slots
    assert slots(span, result._ciphertexts).max() <= limit
    reply = result.for_key_holder()
    seen = slots(plan.replies["result"].slots, reply._ciphertexts)
    others = np.delete(seen, reply._port.result_slots().ravel())
    if others.any():
        assert others.min() > 2 * limit
        assert 2 ** (plan.width - 1) > 2 * limit << 40


@pytest.mark.parametrize("seed", range(200, 220))
def test_a_random_graph_is_exact_when_it_changes_hands_half_way(seed, secret, public):
    builder = Builder(seed, aligned=seed % 3 == 0)
    builder.build()
    stages = {"half": builder.made[(len(builder.made) - 1) // 2], "whole": builder.made[-1]}
    if stages["half"][0]._node is stages["whole"][0]._node:  # a vector's transpose is itself
        del stages["half"]
    program = batch.compile({name: array for name, (array, _) in stages.items()})
    inputs = dict(builder.inputs)
    for name in inputs.keys() & program.sizes.keys():
        inputs[name] = program.encrypt(secret, name, inputs[name])
    for name, (array, value) in stages.items():
        result = program.run(public, name, **inputs)
        expected = np.asarray(value * Fraction(2) ** array.fraction_bits, object)
        found = program.decrypt(secret, result.for_key_holder(), exact=True)
        assert found.tolist() == expected.tolist()
        inputs[name] = program.load(bytes(result.for_evaluator()))
