"""Paillier behind `MatVec`, behind the seam, and under `direct`."""

import os
import pickle

import numpy as np
import pytest

from packfed import InputError
from packfed.errors import MalformedError
from packfed.he import MatVec, paillier
from packfed.he.blocks import cut
from regressions import error, fit_jointly, run_in_group, synthetic
from twin import Twin

both_packings = pytest.mark.parametrize("packing", ["paillier", "genibatch"])


def exchange(plan, matrix, vector):
    """The product, and the key, the request and the reply as they crossed the wire."""
    secret, public = plan.keygen()
    key, request = bytes(public), bytes(plan.encrypt(secret, vector))
    reply = bytes(plan.apply(plan.load(key), plan.prepare(matrix), plan.load(request)))
    return plan.decrypt(secret, plan.load(reply)), [key, request, reply]


@both_packings
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 13), (2, 155), (3, 156), (3, 157), (70, 2), (30, 30)], ids=str
)
def test_matvec_is_the_exact_product_of_the_rounded_operands(packing, shape):
    rng, plan = np.random.default_rng(0), MatVec(shape, packing, matrix_bound=4, vector_bound=0.5)
    matrix, vectors = rng.uniform(-1, 1, shape), rng.uniform(-1, 1, (shape[1], 2))
    matrix[0], vectors[:, 0] = 1, -1
    found, _ = exchange(plan, 4 * matrix, vectors / 2)
    assert np.array_equal(found, 2 * np.rint(matrix * 2**15) @ np.rint(vectors * 2**15) / 2**30)
    assert abs(found - 2 * matrix @ vectors).max() <= plan.error_bound


def test_genibatch_sends_ten_times_less_at_9_by_700():
    traffic = {}
    for packing in ("paillier", "genibatch"):
        plan = MatVec((9, 700), packing)
        found, sent = exchange(plan, np.zeros((9, 700)), np.ones(700))
        facts = plan.explain()
        assert found.tolist() == [0] * 9
        assert [*map(len, sent)] == [
            facts[f"{x}_bytes"] for x in ("public_key", "request", "reply")
        ]
        traffic[packing] = len(sent[1]) + len(sent[2])
    assert (facts["request_ciphertexts"], facts["reply_ciphertexts"]) == (59, 9)
    assert facts["security_bits"] == 112
    assert traffic["paillier"] >= 10 * traffic["genibatch"]


@both_packings
def test_matvec_refuses_bytes_of_another_plan_or_length(packing):
    plan = MatVec((3, 5), packing)
    for data in exchange(plan, np.eye(3, 5), np.ones(5))[1]:
        assert bytes(plan.load(bytearray(data))) == data
        for other in MatVec((3, 6), packing), MatVec((3, 5), packing, vector_bound=2):
            with pytest.raises(MalformedError, match="another plan"):
                other.load(data)
        for length in 0, 3, 19, len(data) - 1:
            with pytest.raises(MalformedError, match="cut short"):
                plan.load(data[:length])
        for bad in data + b"\0", data[:8] + b"\3" + data[9:], data[:10] + b"\xff" * 4 + data[14:]:
            with pytest.raises(MalformedError):
                plan.load(bad)


def test_matvec_refuses_objects_of_another_plan_key_or_kind():
    plan, other = MatVec((3, 5), "genibatch"), MatVec((3, 5), "genibatch", matrix_bound=2)
    (secret, public), (second_secret, second_public) = plan.keygen(), plan.keygen()
    prepared, request = plan.prepare(np.eye(3, 5)), plan.encrypt(secret, np.ones(5))
    for call, message in [
        (lambda: plan.apply(second_public, prepared, request), "another key"),
        (lambda: plan.decrypt(second_secret, plan.apply(public, prepared, request)), "another key"),
        (lambda: plan.apply(public, other.prepare(np.eye(3, 5)), request), "another plan"),
        (lambda: other.encrypt(secret, np.ones(5)), "another plan"),
        (lambda: plan.decrypt(secret, request), "Reply of this plan"),
        (lambda: plan.encrypt(public, np.ones(5)), "SecretKey of this plan"),
        (lambda: MatVec((1, 2**40), "paillier"), "at most"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    for serialise in bytes, pickle.dumps:
        with pytest.raises(TypeError):
            serialise(secret)


def integers(residues):
    low, high = residues.words().astype(object).T
    return low + (high << 64)


@both_packings
def test_row_wise_shares_are_exact_and_each_alone_is_uniform(packing):
    scheme, rng = paillier.Paillier(packing), np.random.default_rng(0)
    plan, t = scheme.rowwise(1024), scheme.modulus.value
    secret, public = plan.keygen()
    theirs, ours = rng.integers(-(2**63), 2**63, (2, 3, 100))
    theirs[:, 0] = ours[:, 0] = -(2**63)
    theirs[:, 1:80] = 0
    request = plan.encrypt(secret, theirs, os.urandom(32))
    product, seed = plan.multiply(request, ours), os.urandom(32)
    reply, share = plan.share(plan.load_public(bytes(public)), product, seed)
    assert (len(request), len(reply)) == (plan.request_size(3, 100), plan.reply_size(100))
    opened = plan.decrypt(secret, reply, 100)
    assert integers(share + opened).tolist() == ((theirs.astype(object) * ours).sum(0) % t).tolist()
    assert set(integers(opened)[1:80] * 3 // t) == {0, 1, 2}
    assert bytes(plan.share(public, product, seed)[1]) == bytes(share)
    with pytest.raises(MalformedError):
        plan.multiply(request[:-1], ours)


def test_the_integer_behind_a_share_hides_its_quotient_by_t():
    scheme, worst = paillier.Paillier("genibatch"), np.full((2, 64), -(2**63))
    plan = scheme.rowwise(2)
    secret, public = plan.keygen()
    product = plan.multiply(plan.encrypt(secret, worst, os.urandom(32)), worst)
    program = product[0].program
    reply = program.load(plan.share(public, product, os.urandom(32))[0])
    opened = program.decrypt(secret, reply, exact=True)
    # The sum is within ±2^127, so a mask's range is 2^168 or more, and 64 of them span half of it.
    assert opened.max() - opened.min() > 2**167


@both_packings
def test_block_products_are_exact(packing, monkeypatch):
    monkeypatch.setattr(paillier, "_BLOCK", 16)
    scheme, rng = paillier.Paillier(packing), np.random.default_rng(0)
    plan, t = scheme.product(3, 37, 2**20), scheme.modulus.value
    secret, public = plan.keygen()
    matrix, vector = rng.integers(-(2**20), 2**20, (3, 37), np.int32), rng.integers(-9, 9, 37)
    matrix[0], parts = 2**20, []
    for block in cut(37, plan.block):
        request = plan.encrypt(secret, scheme.modulus.encode(vector[block]), os.urandom(32))
        assert len(request) == plan.request_size(len(vector[block]))
        parts.append(plan.multiply(plan.prepare(matrix[:, block]), request))
    reply, share = plan.share(public, sum(parts[1:], parts[0]), os.urandom(32))
    assert (len(reply), len(bytes(public))) == (plan.reply_size, plan.public_size)
    expected = matrix.astype(object) @ vector % t
    assert integers(share + plan.decrypt(secret, reply)).tolist() == expected.tolist()
    with pytest.raises(InputError, match="past its bound"):
        plan.multiply(matrix[:, block] + 1, request)


@pytest.mark.parametrize(
    ("model", "packing"), [("logistic", "genibatch"), ("linear", "paillier"), ("poisson", "auto")]
)
def test_direct_equals_its_twin_and_the_pooled_fit(model, packing):
    table = synthetic(model, rows=200, columns=2)
    fits = fit_jointly(table, scheme=None, packing=packing)
    twins = fit_jointly(table, scheme=lambda: Twin(paillier.Paillier(packing).modulus.value))
    for fit, twin in zip(fits, twins, strict=True):
        assert np.array_equal(fit.coefficients, twin.coefficients)
        assert (fit.intercept, fit.loss) == (twin.intercept, twin.loss)
    assert error(table, *fits) < 1e-3


def test_three_parties_reach_the_pooled_fit():
    table = synthetic("linear", rows=250, columns=4)
    run = run_in_group(table, 3, scheme=lambda: paillier.Paillier("auto"))
    assert error(table, *run.fits) < 2e-3
