"""The product that a third party decrypts, on every packing, against NumPy's."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import kstest

from packfed._core.engine import Modulus
from packfed.errors import InputError, MalformedError
from packfed.he import delegated

EXACT = ["auto", "safe", "cheetah", "genibatch", "paillier"]
PACKINGS = [*EXACT, "packvfl", "gala", "naive", "column"]


class Trio:
    def __init__(self, shape, packing):
        self.plan = plan = delegated.plan(shape, packing)
        self.sizes = delegated.Sizes(*plan.sizes)
        self.secret, public = plan.keygen()
        self.key = bytes(public)
        self.public = plan.load_public(self.key)
        self.sender = plan.load_encryption_key(self.key[: self.sizes.encryption_key])
        rng = np.random.default_rng(0)
        self.matrix = rng.integers(-plan.unit, plan.unit + 1, shape, np.int32)
        self.vector = rng.integers(-plan.unit, plan.unit + 1, (1, shape[1]), np.int32)
        self.prepared = plan.prepare(self.matrix, 1 << 30)
        self.request = plan.encrypt(self.sender, self.vector)

    def reply(self, prepared=None):
        prepared = self.prepared if prepared is None else prepared
        return self.plan.multiply(self.public, prepared, self.request)

    def product(self, prepared=None):
        reply, mask = self.reply(prepared)
        opened = self.plan.open(self.secret, reply)
        sent = self.key, self.key[: self.sizes.encryption_key], self.request, reply, opened
        assert tuple(map(len, sent)) == self.sizes
        return self.plan.unmask(opened, mask)

    def expected(self):
        exact = self.matrix.astype(object) @ self.vector[0].astype(object)
        return (exact / self.plan.unit**2).astype(float)


trio = cache(Trio)


def assert_right(run, found, packing):
    allowed = 0 if packing in EXACT else 10 * run.plan.error * run.vector.size**0.5
    assert abs(found - run.expected()).max() <= allowed


@pytest.mark.parametrize("packing", PACKINGS)
def test_the_product_is_right(packing):
    run = trio((5, 12), packing)
    assert_right(run, run.product(), packing)


@pytest.mark.parametrize(
    ("shape", "packing"),
    [
        ((1, 1), "auto"),
        ((3, 8193), "safe"),
        ((3, 4097), "packvfl"),
        ((4097, 1), "gala"),
        ((9000, 2), "auto"),
        ((1, 2049), "genibatch"),
    ],
)
def test_so_it_is_past_a_ciphertexts_end_and_with_nothing_prepared(shape, packing):
    run = Trio(shape, packing)
    assert_right(run, run.product(run.plan.prepare(run.matrix, 0)), packing)


@pytest.mark.parametrize("packing", ["auto", "packvfl", "genibatch"])
def test_operands_at_their_bounds_do_not_wrap(packing):
    run = Trio((2, 64), packing)
    run.matrix[0], run.matrix[1], run.vector[:] = run.plan.unit, -run.plan.unit, run.plan.unit
    run.request = run.plan.encrypt(run.sender, run.vector)
    assert_right(run, run.product(run.plan.prepare(run.matrix, 1 << 30)), packing)
    with pytest.raises(InputError, match="past"):
        run.plan.encrypt(run.sender, run.vector + 1)


def as_fractions(opened, count):
    for bits in range(24, 81):
        if (modulus := Modulus(bits)).size(count) == len(opened):
            return modulus.load(opened, count).centred() / modulus.value + 0.5
    raise AssertionError("no modulus has that size")


@pytest.mark.parametrize("packing", ["safe", "packvfl", "genibatch"])
def test_the_key_holder_sees_uniform_values_and_only_one_for_each_total(packing):
    """Erratum 1: as printed, whoever unmasks gets every slot, and so partial sums."""
    run = Trio((64, 8), packing)
    zeros = run.plan.prepare(np.zeros_like(run.matrix), 1 << 30)
    opened = [run.plan.open(run.secret, run.reply(zeros)[0]) for _ in range(2)]
    if packing == "genibatch":
        seen = np.frombuffer(b"".join(opened), "<u8") / 2.0**64
    else:
        seen = np.concatenate([as_fractions(each, 64) for each in opened])
    assert len(seen) == 128
    assert kstest(seen, "uniform").pvalue > 1e-12


@pytest.mark.parametrize("packing", ["safe", "packvfl", "genibatch"])
def test_each_request_is_a_fresh_encryption(packing):
    """Erratum 3: a vector that is only added to a known ciphertext can be read off again."""
    run = trio((5, 12), packing)
    again = run.plan.encrypt(run.sender, run.vector)
    last = [np.frombuffer(each[-256:], np.uint8) for each in (again, run.request)]
    assert np.mean(last[0] == last[1]) < 0.1


def test_the_key_holder_floods_what_it_cannot_round():
    """Erratum 4: a raw decryption would give the evaluator the noise, and so the key."""
    run = trio((64, 8), "packvfl")
    reply, mask = run.reply()
    first, second = (run.plan.unmask(run.plan.open(run.secret, reply), mask) for _ in range(2))
    assert np.std(first - second) > 0.2 * run.plan.error * 8**0.5
    exact = trio((5, 12), "safe")
    reply, _ = exact.reply()
    assert exact.plan.open(exact.secret, reply) == exact.plan.open(exact.secret, reply)


@pytest.mark.parametrize("packing", ["safe", "packvfl", "genibatch"])
def test_bytes_of_another_kind_length_or_key_are_refused(packing):
    run, other = trio((5, 12), packing), Trio((5, 12), packing)
    reply, mask = run.reply()
    for request in (b"", run.request[:-1], run.request + b"\0", reply, other.request):
        with pytest.raises(MalformedError):
            run.plan.multiply(run.public, run.prepared, request)
    for given in (b"", reply[:-1], run.request, other.reply()[0]):
        with pytest.raises(MalformedError):
            run.plan.open(run.secret, given)
    with pytest.raises(MalformedError):
        run.plan.unmask(run.plan.open(run.secret, reply)[:-1], mask)


def test_a_plan_whose_messages_would_not_fit_in_memory_is_refused():
    with pytest.raises(InputError, match=r"the request for shape .* the limit is 2 GB"):
        delegated.plan((10, 30_000), "column")
