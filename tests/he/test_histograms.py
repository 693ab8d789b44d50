"""Encrypted histograms against a dense product in NumPy."""

import numpy as np
import pytest

from forests import left_sums
from packfed._core.trees import MISSING, SUM_BITS, Histogram
from packfed.errors import InputError, MalformedError
from packfed.he import histograms
from packfed.he.histograms import PaillierHistograms, Shape

LIMIT = 2**SUM_BITS - 1


def table(rows, columns, bins, seed=0):
    """Codes, every kind of candidate on them in a random order, and pairs near their bound."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(np.r_[:bins, MISSING], (columns, rows)).astype(np.uint8)
    ranges = [(first, last) for first in (0, MISSING) for last in range(bins - 1)]
    ranges += [(MISSING, MISSING), (1, 1)]
    candidates = np.array([(line, *each) for line in range(columns) for each in ranges])
    most = LIMIT // rows
    pairs = np.c_[rng.integers(-most, most, rows), rng.integers(0, most, rows)]
    return codes, rng.permutation(candidates), pairs


def check(plan, codes, candidates, pairs, sizes):
    secret, public = plan.keygen()
    assert len(bytes(public)) == plan.public_size
    public = plan.load_public(bytes(public))
    for size in sizes:
        rows = np.sort(np.random.default_rng(size).permutation(len(pairs))[:size]).astype(np.uint32)
        request = plan.encrypt(secret, pairs if plan.reuses_root else pairs[rows])
        reply = plan.apply(public, request, (codes, candidates, rows))
        assert (len(request), len(reply)) == (plan.request_size(size), plan.reply_size)
        expected = left_sums(codes, candidates, rows, pairs[rows])
        assert np.array_equal(plan.decrypt(secret, reply, size), expected)


@pytest.mark.parametrize(
    ("rows", "columns", "bins", "sizes"),
    [(20_000, 2, 8, [20_000, 8193, 1025, 33, 1]), (900, 11, 32, [900, 64]), (40, 17, 255, [40])],
    ids=["tall", "wide", "past one reply"],
)
def test_rlwe_sums_are_exact(rows, columns, bins, sizes):
    codes, candidates, pairs = table(rows, columns, bins)
    check(Histogram(rows, len(candidates)), codes, candidates, pairs, sizes)


@pytest.mark.parametrize("batched", [True, False])
def test_paillier_sums_are_exact_over_blocks_of_columns(batched, monkeypatch):
    monkeypatch.setattr(histograms, "_MOST_ADDITIONS", 200)
    codes, candidates, pairs = table(50, 3, 4)
    plan = PaillierHistograms(Shape(50, 3, 4, len(candidates)), batched=batched)
    check(plan, codes, candidates, pairs, [50, 7])
    assert plan.request_size(50) // 512 == (50 if batched else 100)


def test_sums_at_the_bound_are_right_and_past_it_refused():
    plan, codes, whole = Histogram(2, 1), np.zeros((1, 2), np.uint8), np.array([[0, 0, 0]])
    for sign in (1, -1):
        check(plan, codes, whole, np.array([[sign * (LIMIT - 1), 1], [sign, LIMIT - 1]]), [2])
    secret, _ = plan.keygen()
    for pairs in ([[LIMIT, 0], [-1, 0]], [[0, LIMIT], [0, 1]], [[0, -1]]):
        with pytest.raises(InputError, match=r"past its bound|negative"):
            plan.encrypt(secret, np.array(pairs))


def test_a_reply_is_randomised_and_bad_bytes_are_refused():
    codes, candidates, pairs = table(60, 1, 4)
    plan, node = Histogram(60, len(candidates)), (codes, candidates, np.arange(60, dtype=np.uint32))
    (secret, public), (other, _) = plan.keygen(), plan.keygen()
    request = plan.encrypt(secret, pairs)
    first, second = (np.frombuffer(plan.apply(public, request, node), np.uint8) for _ in range(2))
    assert np.mean(first == second) < 0.02
    for bad in (request[:-1], request + b"\0", plan.encrypt(other, pairs), first.tobytes()):
        with pytest.raises(MalformedError):
            plan.apply(public, bad, node)
    with pytest.raises(MalformedError, match="another key"):
        plan.decrypt(other, first.tobytes(), 60)
