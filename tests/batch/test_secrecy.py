"""What a key holder can dig out of a reply with its primes and plain big integers."""

import pickle

import numpy as np
import pytest
from scipy import stats

from packfed import batch

LENGTH = 48


def ciphertexts(message):
    payload = message._payload
    return [int.from_bytes(payload[i : i + 512], "little") for i in range(0, len(payload), 512)]


def plaintext(secret, ciphertext):
    """Centred, and found by Paillier's own formula modulo each prime."""
    p, q = secret.primes()
    at_p, at_q = (
        (pow(ciphertext, a - 1, a * a) - 1) // a * pow(-b, -1, a) % a for a, b in [(p, q), (q, p)]
    )
    value = at_p + p * ((at_q - at_p) * pow(p, -1, q) % q)
    return value - p * q * (value > p * q // 2)


def slots(secret, ciphertext, width):
    value, found = plaintext(secret, ciphertext), []
    while value:
        found.append((value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1))
        value = (value - found[-1]) >> width
    return found


def jacobi(secret, ciphertext):
    """The Jacobi symbol of the randomness r, since c = r^n modulo n and n is odd."""
    p, q = secret.primes()
    return 1 if (pow(ciphertext, p // 2, p) == 1) == (pow(ciphertext, q // 2, q) == 1) else -1


X = batch.encrypted("x", LENGTH, bound=1, fraction_bits=0)
W = batch.clear("w", LENGTH, bound=2**20, fraction_bits=0)
PROBE = np.eye(LENGTH, dtype=int)[0]


def test_unmasked_by_products_would_give_away_the_evaluators_data(secret, public):
    program, weights = batch.compile(W @ X), np.arange(1001, 1001 + LENGTH)
    result = program.run(public, x=program.encrypt(secret, "x", PROBE), w=weights)
    width = program._plan.width
    [unmasked], [masked] = map(ciphertexts, [result.for_evaluator(), result.for_key_holder()])
    assert len(set(slots(secret, unmasked, width)) & set(weights)) > 10
    assert set(slots(secret, masked, width)) & set(weights) == {1001}


@pytest.mark.parametrize(
    "expression",
    [W @ X, (W * X)[:2], (X + W)[0], X.group_sum(W * 0, 1) + (X * W).sum()],
    ids=["product", "hadamard", "one element", "groups"],
)
def test_every_slot_is_a_result_or_uniform_and_40_bits_wider(expression, secret, public):
    program = batch.compile(expression)
    width, limit = program._plan.width, int(expression.bound)
    assert width - 1 >= (2 * limit).bit_length() + 40
    request, others = program.encrypt(secret, "x", PROBE), []
    for rest in [0, 2**20, -(2**20)] * 3:  # the evaluator's data that the result does not depend on
        reply = program.run(public, x=request, w=np.where(PROBE, 77, rest)).for_key_holder()
        seen = [slot for each in ciphertexts(reply) for slot in slots(secret, each, width)]
        results = [value for value in program.decrypt(secret, reply, exact=True).flat if value]
        assert [slot for slot in seen if 0 < abs(slot) <= limit] == results
        assert len(seen) - len(results) >= 10
        others += [slot / 2 ** (width - 1) for slot in seen if abs(slot) > limit]
    assert len(set(others)) == len(others)
    assert stats.kstest(others, stats.uniform(-0.5, 1).cdf).pvalue > 1e-9


@pytest.mark.parametrize("leave", [batch.Result.for_key_holder, batch.Result.for_evaluator])
def test_the_randomness_that_leaves_is_independent_of_the_evaluators_data(leave, secret, public):
    # The request's randomness has symbol -1, so its power has the symbol of each weight's parity.
    # A short randomiser, as in a fresh encryption, has symbol 1 and would leave that as it is.
    program, weights = batch.compile(W * X, packing="none"), np.arange(LENGTH)
    assert {jacobi(secret, each) for each in program.encrypt(public, "x", PROBE).raw()[:8]} == {1}
    marked = next(r for r in range(2, 1000) if jacobi(secret, r) == -1)
    request = program.load_raw(public, "x", [pow(marked, public.n, public.n**2)] * LENGTH)
    seen = [jacobi(secret, each) for each in leave(program.run(public, x=request, w=weights)).raw()]
    assert 3 < np.count_nonzero(seen == (-1) ** weights) < LENGTH - 3


@pytest.mark.parametrize("matrix", [np.zeros((LENGTH, LENGTH)), np.eye(LENGTH)])
def test_no_ciphertext_is_ever_sent_twice(matrix, secret, public):
    product = batch.clear("A", matrix.shape, bound=1, fraction_bits=0) @ X
    program = batch.compile(product, packing="none")
    requests = [program.encrypt(key, "x", PROBE) for key in (secret, secret, public, public)]
    result = program.run(public, x=requests[0], A=matrix)
    exits = [result.for_evaluator, result.for_key_holder] * 2
    sent = [
        1,
        *(each for message in requests + [leave() for leave in exits] for each in message.raw()),
    ]
    assert len(set(sent)) == len(sent) == 8 * LENGTH + 1


@pytest.mark.parametrize("serialise", [bytes, pickle.dumps])
def test_a_result_has_no_wire_form(serialise, public):
    program = batch.compile(-X)
    with pytest.raises(TypeError):
        serialise(program.run(public, x=program.encrypt(public, "x", PROBE)))
