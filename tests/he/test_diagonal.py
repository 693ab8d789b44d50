"""The products of an encrypted matrix and of its transpose, against Python's integers."""

import os
import random

import numpy as np
import pytest

from packfed._core.diagonal import Plan
from packfed._core.engine import Modulus
from packfed.errors import InputError, MalformedError


def integers(residues, rows):
    low, high = residues.words().astype(object).T
    return (low + (high << 64)).reshape(rows, -1)


def uniform(modulus, rows, columns):
    draw, half = random.Random(rows + columns).randint, modulus.value // 2
    values = [draw(-half, half) % 2**128 for _ in range(rows * columns)]
    return modulus.encode_wide(np.array([divmod(x, 2**64)[::-1] for x in values], np.uint64))


@pytest.mark.parametrize(
    ("bits", "rows", "columns", "outputs"),
    [
        (78, 1, 1, 1),
        (78, 32, 32, 32),
        (78, 130, 20, 33),
        (78, 12, 100, 70),  # wide
        (78, 2048, 3, 9),
        (40, 70, 30, 20),  # one prime, and a smaller ring
    ],
)
def test_the_shares_add_up_to_either_product(bits, rows, columns, outputs):
    modulus = Modulus(bits)
    plan = Plan(modulus, (rows, columns, outputs), True)
    secret, public = plan.keygen()
    assert len(bytes(public)) == plan.public_size
    public, matrix = plan.load_public(bytes(public)), uniform(modulus, rows, columns)
    request = plan.encrypt(secret, matrix, os.urandom(32))
    encrypted, clear = plan.load(public, request), integers(matrix, rows)
    for transposed in True, False:
        own = plan.transpose(public, encrypted) if transposed else encrypted
        left = clear.T if transposed else clear
        factor = uniform(modulus, left.shape[1], outputs)
        reply, share = plan.multiply(public, own, factor, os.urandom(32))
        expected = left @ integers(factor, left.shape[1]) % modulus.value
        found = share + plan.decrypt(secret, reply, transposed)
        assert np.array_equal(integers(found, len(left)), expected)
        assert (len(request), len(reply)) == (plan.request_size, plan.reply_size)
    assert np.array_equal(integers(plan.multiply_in_clear(matrix, factor), rows), expected)


def test_misuse_and_strange_bytes_are_refused():
    modulus = Modulus(78)
    plan, matrix = Plan(modulus, (4, 4, 4), False), uniform(modulus, 4, 4)
    (secret, public), (other_secret, other) = plan.keygen(), plan.keygen()
    request = plan.encrypt(secret, matrix, os.urandom(32))
    encrypted = plan.load(public, request)
    reply, _ = plan.multiply(public, encrypted, matrix, os.urandom(32))
    for call in [
        lambda: plan.load(other, request),
        lambda: plan.load(public, request[:-1]),
        lambda: plan.load(public, reply),
        lambda: plan.decrypt(other_secret, reply, False),
        lambda: plan.decrypt(secret, reply + b"\0", False),
    ]:
        with pytest.raises(MalformedError):
            call()
    with pytest.raises(InputError, match="by a plan that was made to"):
        plan.transpose(public, encrypted)
    with pytest.raises(InputError, match="expected 16 entries, found 12"):
        plan.multiply(public, encrypted, uniform(modulus, 3, 4), os.urandom(32))
    for shape in (0, 1, 1), (1, 257, 1), (2049, 1, 1):
        with pytest.raises(InputError, match="no diagonal layout holds"):
            Plan(modulus, shape, True)
