"""The two operations that protocols use, against Python's integers."""

import os

import numpy as np
import pytest

from packfed._core.engine import Modulus, Product, Rowwise
from packfed.errors import InputError, MalformedError

N = 8192
T = Modulus(71)
SIZES = [1, N - 1, N, N + 1]


def seed():
    return os.urandom(32)


def assert_shares_of(expected, *shares):
    """Compares in the ring, since the values are wider than a double."""
    total = shares[0] + shares[1]
    negated = np.array([-int(x) % T.value for x in expected], object)
    low, high = (T.encode(part.astype(np.int64)) for part in (negated % 2**36, negated >> 36))
    for _ in range(36):
        high += high
    assert not (total + low + high).centred().any()


def fills(shape, bound):
    rng = np.random.default_rng(0)
    yield rng.integers(-bound, bound + 1, shape)
    yield from (np.full(shape, value) for value in (0, bound, -bound))


@pytest.mark.parametrize("rows", SIZES)
def test_row_wise_products_are_exact(rows):
    plan = Rowwise(T, 1024)
    secret, public = plan.keygen()
    for theirs, ours in zip(fills((3, rows), 2**62), fills((3, rows), 2**33), strict=True):
        request = plan.encrypt(secret, theirs, seed())
        sums = plan.multiply(request, np.asfortranarray(ours))
        reply, share = plan.share(plan.load_public(bytes(public)), sums, seed())
        assert (len(request), len(reply)) == (plan.request_size(3, rows), plan.reply_size(rows))
        expected = (theirs.astype(object) * ours).sum(axis=0)
        assert_shares_of(expected, share, plan.decrypt(secret, reply, rows))


@pytest.mark.parametrize("packing", ["auto", "safe", "cheetah"])
@pytest.mark.parametrize("inputs", [*SIZES, 3 * N + 5])
def test_block_products_are_exact(packing, inputs):
    plan = Product(T, 5, inputs, (2**31 - 1) * inputs**0.5 * 1.0001, packing)
    secret, public = plan.keygen()
    for matrix, vector in zip(fills((5, inputs), 2**31 - 1), fills(inputs, 2**62), strict=True):
        total = None
        for index, start in enumerate(range(0, inputs, 2 * plan.block)):
            block, values = (x[..., start : start + 2 * plan.block] for x in (matrix, vector))
            request = plan.encrypt(secret, T.encode(values), seed())
            assert len(request) == plan.request_size(len(values))
            part = plan.multiply(block if index else plan.prepare(block), request)
            total = part if total is None else total.__iadd__(part)
        reply, share = plan.share(public, total, seed())
        assert (len(reply), len(bytes(public))) == (plan.reply_size, plan.public_size)
        assert_shares_of(matrix.astype(object) @ vector, share, plan.decrypt(secret, reply))


def test_ten_million_rows_and_the_widest_link_fit_the_usual_ring():
    assert Product(T, 100, 10**7, 2**16 * 10**3.5, "auto").block == N
    assert Rowwise(T, 1024).block == N


def test_a_share_is_uniform_and_a_step_is_a_function_of_its_seed():
    plan, zeros = Rowwise(T, 1), np.zeros((1, N), np.int64)
    secret, public = plan.keygen()
    fixed = seed()
    assert plan.encrypt(secret, zeros, fixed) == plan.encrypt(secret, zeros, fixed)
    sums = plan.multiply(plan.encrypt(secret, zeros, seed()), zeros)
    replies = [plan.share(public, sums, x)[0] for x in (fixed, fixed, seed())]
    assert replies[0] == replies[1] != replies[2]
    counts, _ = np.histogram(
        plan.decrypt(secret, replies[0], N).centred(), 8, (-(2.0**70), 2.0**70)
    )
    assert abs(counts / (N / 8) - 1).max() < 0.25


def test_values_past_their_bounds_are_refused():
    plan, ones = Product(T, 1, 4, 100, "auto"), T.encode(np.ones(4, np.int64))
    secret, public = plan.keygen()
    request = plan.encrypt(secret, ones, seed())
    product = plan.multiply(np.full((1, 4), 50), request)
    plan.share(public, product, seed())
    product += plan.multiply(np.eye(1, 4, dtype=np.int32), request)
    with pytest.raises(InputError, match="past its bound of 100"):
        plan.share(public, product, seed())
    with pytest.raises(InputError, match="32 bits"):
        plan.multiply(np.full((1, 4), 2**31), request)
    with pytest.raises(InputError, match="1 to 2 terms"):
        Rowwise(T, 2).multiply(b"", np.zeros((3, 1), np.int64))


def test_a_peers_bad_bytes_are_blamed_on_them():
    plan, ones = Rowwise(T, 2), np.ones((2, 5), np.int64)
    (secret, public), (other_secret, other_public) = plan.keygen(), plan.keygen()
    request = plan.encrypt(secret, ones, seed())
    reply, _ = plan.share(public, plan.multiply(request, ones), seed())
    for call in [
        lambda: plan.multiply(request[:-1], ones),
        lambda: plan.multiply(request, ones[:1]),
        lambda: plan.multiply(reply, ones),
        lambda: plan.share(other_public, plan.multiply(request, ones), seed()),
        lambda: plan.decrypt(other_secret, reply, 5),
        lambda: plan.decrypt(secret, reply, N + 1),
        lambda: plan.load_public(request),
        lambda: T.load(b"\xff" * T.size(3), 3),
        lambda: T.load(b"", 2**60),
    ]:
        with pytest.raises(MalformedError):
            call()
