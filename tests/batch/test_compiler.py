"""Layouts, refusals and rewrites."""

import re
from fractions import Fraction

import numpy as np
import pytest

from packfed import InputError, batch

REWRITES = {"reorder_additions", "pass_multiplications", "remove_rescalings"}


def secret_array(name, shape, bound=1, bits=16):
    return batch.encrypted(name, shape, bound=bound, fraction_bits=bits)


def clear_array(name, shape, bound=1, bits=16):
    return batch.clear(name, shape, bound=bound, fraction_bits=bits)


def traffic(expression, **options):
    return sum(batch.compile(expression, **options).sizes.values())


def operators(expression, without=None):
    text = str(batch.compile(expression, rewrites=REWRITES - {without}))
    return re.findall(r"\$\d+ = (\w+)", text), int(
        re.search(r"about ([\d,]+)", text)[1].replace(",", "")
    )


def test_a_sum_of_ten_32_bit_vectors_sends_55_times_less():
    total = sum(secret_array(f"x{i}", 100_000, 2**31, 0) for i in range(10))
    assert "36-bit slots, 56 values" in str(batch.compile(total))
    assert traffic(total, packing="none") / traffic(total) > 55


def test_the_papers_example_takes_a_narrower_slot_even_with_its_mask():
    # 32-bit data, an addition, a product and an addition: 32 + 34 + 68 = 134 bits there.
    a, b = (secret_array(name, 2000, 2**31 - 1, 0) for name in "ab")
    products = (a + b) * clear_array("y", 2000, 2**31 - 1, 0)
    result = products[:1000] + products[1000:]
    assert int(result.bound).bit_length() + 1 == 65
    assert "106-bit slots" in str(batch.compile(result))


@pytest.mark.parametrize("key_bits", [2048, 3072])
def test_the_widest_program_runs_and_one_bit_more_is_refused(key_bits):
    secret, public = batch.keygen(key_bits)
    limit = 2 ** (key_bits - 2) - 1
    x = secret_array("x", 2, limit, 0)
    program = batch.compile(-x, key_bits=key_bits)
    result = program.run(public, x=program.encrypt(public, "x", [limit, -limit]))
    assert program.decrypt(secret, result.for_key_holder(), exact=True).tolist() == [-limit, limit]
    with pytest.raises(InputError, match="too large for a float"):
        program.decrypt(secret, result.for_key_holder())
    with pytest.raises(InputError, match=rf"%2 = add %0 %1 needs {key_bits} bits"):
        batch.compile(x + 1, key_bits=key_bits)


def test_repeated_small_factors_stay_exact_until_they_are_refused(evaluate):
    array, expected = secret_array("x", 3), np.array([Fraction(-1), Fraction(1, 4), Fraction(1)])
    for step in range(1, 41):
        array, expected = array * 0.001, expected * Fraction(0.001)
        if step in (1, 2, 20, 40):
            assert evaluate(array, x=[-1, 0.25, 1]).tolist() == [float(x) for x in expected]
    with pytest.raises(InputError, match=r"= multiply .* needs 2\d{3} bits.* constant 0.001"):
        batch.compile(array * 0.001 * 0.001)


def test_a_long_chain_compiles_and_runs(evaluate):
    x = total = secret_array("x", 3)
    for _ in range(1500):
        total = total + x
    assert evaluate(total, x=[1, 0, -1]).tolist() == [1501, 0, -1501]


def test_reordering_leaves_one_shift_for_a_chain_of_additions():
    x, y = secret_array("x", 600), secret_array("y", 600)
    chain = clear_array("A", (4, 600)) @ x + clear_array("B", (4, 600)) @ y
    (steps, cost), (plain_steps, plain_cost) = (
        operators(chain),
        operators(chain, "reorder_additions"),
    )
    assert (steps.count("ShiftAdd"), plain_steps.count("ShiftAdd")) == (1, 2)
    assert cost < plain_cost / 5


def test_passing_takes_the_shift_past_a_product_only_when_an_addition_follows():
    x, y = secret_array("x", 600), secret_array("y", 600)
    chain = 3 * x.sum() + 5 * y.sum()
    (steps, cost), (plain_steps, plain_cost) = (
        operators(chain),
        operators(chain, "pass_multiplications"),
    )
    assert (steps.count("ShiftAdd"), plain_steps.count("ShiftAdd")) == (1, 2)
    assert cost < plain_cost
    assert operators(3 * x.sum())[0][-3:] == ["ShiftAdd", "ScalarMul", "Output"]


def test_rescalings_move_into_the_encoding_unless_the_input_is_needed_as_it_is():
    coarse, fine = secret_array("x", 100, bits=4), secret_array("y", 100, bits=20)
    assert "Rescale" in operators(3 * coarse + fine, "remove_rescalings")[0]
    assert "Rescale" not in operators(3 * coarse + fine)[0]
    assert "Rescale" in operators(coarse + coarse * 0.5)[0]


def test_a_histogram_keeps_gradient_and_hessian_together(secret, public, reply):
    rng = np.random.default_rng(0)
    pairs, bins = rng.integers(-(2**16), 2**16, (200, 2)) / 2**16, rng.integers(-1, 8, (200, 3))
    histograms = secret_array("pairs", (200, 2)).group_sum(clear_array("bins", (200, 3), 7, 0), 8)
    program = batch.compile(histograms, packing="rows")
    assert "pairs: 200 ciphertexts" in str(program)
    assert "result: 1 ciphertexts" in str(program)
    expected = [[pairs[column == group].sum(axis=0) for group in range(8)] for column in bins.T]
    assert np.array_equal(program.decrypt(secret, reply(program, pairs=pairs, bins=bins)), expected)
    with pytest.raises(InputError, match="group is not between 0 and 7"):
        reply(program, pairs=pairs, bins=bins - 1)


def test_results_of_runs_add_up_as_far_as_declared(secret, public):
    total = (clear_array("A", (2, 40)) @ secret_array("x", 40)).over_runs(3)
    program = batch.compile({"total": total, "shifted": total + 1})
    part = program.run(
        public, "total", A=np.ones((2, 40)), x=program.encrypt(public, "x", np.ones(40))
    )
    shifted = program.run(public, "shifted", total=sum([part] * 3))
    assert program.decrypt(secret, shifted.for_key_holder()).tolist() == [121, 121]
    for spent in (part + part + part, program.run(public, "total", total=part + part + part)):
        with pytest.raises(InputError, match="room for 3"):
            spent + part
    with pytest.raises(InputError, match="room for 1"):
        shifted + shifted
    with pytest.raises(InputError, match="same program and output"):
        part + shifted


@pytest.mark.parametrize("kind", [np.float32, np.float16, np.int8, np.uint64, bool, object])
def test_any_real_dtype_and_stride_gives_the_same(kind, evaluate):
    values = np.array([[1, 0, 0, 1], [1, 1, 0, 0]], kind)
    product = clear_array("A", (4, 2), 1.5) @ secret_array("x", 2, 1.5)
    assert evaluate(product, A=values.T, x=values[::-1, 0]).tolist() == [2, 1, 0, 1]


@pytest.mark.parametrize(
    "values", [[2**63 + 1, -1], [2**53 + 1, 0.5], np.array([2**63, 0], np.longdouble) + 1]
)
def test_wide_numbers_are_not_rounded_to_doubles(values, evaluate):
    expected = [2 * Fraction(*value.as_integer_ratio()) for value in values]
    x, zero = secret_array("x", 2, 2**64, 1), [0, 0]
    assert evaluate(x, exact=True, x=values).tolist() == expected
    assert evaluate(x + values, exact=True, x=zero).tolist() == expected


def test_shapes_and_rows_are_as_in_numpy(evaluate):
    x = secret_array("x", np.array([2, 3]), 9)
    assert evaluate(sum(x), x=[[1, 2, 3], [4, 5, -6]]).tolist() == [5, 7, -3]


def test_clear_arrays_have_every_operation_too(evaluate):
    a = clear_array("a", (3, 2), 2**62, 0)
    offset = (np.array([[1, 1], [0, -1]]) @ a.group_sum([1, 1, 0], 2)).sum(axis=0) * 0.5 - a[0]
    found = evaluate(secret_array("x", 2) + offset, a=[[2**62, 4], [2**62, 2], [6, 8]], x=[0, 1])
    assert found.tolist() == [float(3 - 2**62), 1.0]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([0, 1.0000001, 0], r"x\[1\] is past its bound of 1"),
        (np.array([0, 0, -(2**63)]), r"x\[2\] is past"),
        ([10**400, 0, 0], r"x\[0\] is past"),
        ([0, np.nan, 0], r"x\[1\] is NaN"),
        ([0, None, 0], "finite real"),
        ([0, [0], 0], "finite real"),
        (["0", "0", "0"], "not real numbers"),
        (np.array(["0", "0", "0"], object), "finite real"),
        ([1j, 0, 0], "not real numbers"),
        (np.ma.masked_equal([0, 1, 0], 1), "masked"),
        ([0, 0], r"shape \(2,\)"),
    ],
)
def test_bad_values_are_refused_by_place(values, message, public):
    with pytest.raises(InputError, match=message):
        batch.compile(secret_array("x", 3)).encrypt(public, "x", values)
    program = batch.compile(secret_array("y", 3) * clear_array("x", 3))
    with pytest.raises(InputError, match=message):
        program.run(public, y=program.encrypt(public, "y", [0, 0, 0]), x=values)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x * x, "two encrypted"),
        (lambda x: x @ x, "two encrypted"),
        (lambda x: x + np.ones(4), "do not broadcast"),
        (lambda x: np.ones((3, 4)) @ x, "do not go together"),
        (lambda x: x * np.inf, "NaN or infinite"),
        (lambda x: x * Fraction(1, 3), "no exact binary form"),
        (lambda x: x[3:], "empty"),
        (lambda x: x.sum(1), "no axis"),
        (lambda x: x.sum(0.5), "no axis"),
        (lambda x: sum(x.sum()), "no rows"),
        (lambda x: x * (clear_array("w", 3) == 1), "cannot be compared"),
        (lambda x: np.ones(3) != x, "cannot be compared"),
        (lambda x: x > 0, "cannot be compared"),
        (lambda x: x or 0, "cannot be compared"),
        (lambda x: x / 2, "reciprocal"),
        (lambda x: np.dot(np.ones((2, 3)), x), "NumPy cannot read"),
        (np.sum, "NumPy cannot read"),
        (np.array, "NumPy cannot read"),
        (lambda x: batch.compile({1: x, "y": -x}), "identifier, not int"),
        (lambda x: batch.compile([x, -x]), "a dict of them"),
        (lambda x: secret_array("y", 1, bits=5000), "within ±4096"),
        (lambda x: x.group_sum([0.5, 0, 0], 2), "whole numbers"),
        (lambda x: x.group_sum([0, 0], 2), "do not label"),
        (lambda x: secret_array("y", 0), "at least 1"),
        (lambda x: secret_array("y", 1, bound=-1), "positive"),
        (lambda x: secret_array("y", 1, bits=0.5), "whole number"),
        (lambda x: batch.compile(x + secret_array("x", 3)), "two arrays are named x"),
        (lambda x: batch.compile(clear_array("y", 3)), "not an expression of an encrypted"),
        (lambda x: batch.compile(x, key_bits=1024), "2048 or 3072"),
        (lambda x: batch.compile(x, packing="dense"), "densest"),
        (lambda x: batch.compile(x, rewrites=["reorder"]), "reorder_additions"),
        (lambda x: batch.keygen(1024), "not safe"),
    ],
)
def test_bad_programs_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make(secret_array("x", 3))
