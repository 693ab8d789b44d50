"""`packfed.he.Sum`, against NumPy and Python's integers."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from packfed.errors import InputError, MalformedError
from packfed.he import Sum
from packfed.he.sums.keys import Key
from packfed.he.sums.parts import Run, cut, empty_totals

SCHEMES = [{}, {"scheme": "paillier"}, {"scheme": "paillier", "packing": "paillier"}]


@pytest.fixture(scope="module")
def keys():
    return {scheme: Key.generate(scheme) for scheme in ("rlwe", "paillier")}


def update(seed, size=7):
    rng = np.random.default_rng(seed)
    return [
        rng.uniform(-2, 2, (size, 3)).astype(np.float32),
        np.int64(10**15 + 1000 * seed),  # a batch norm's counter
        rng.uniform(-2, 2, (4, 2)).T[:, ::2],
        np.zeros((0, 5), np.float32),
        rng.uniform(-2, 2, 3).astype(np.float16),
        np.array([True, seed == 0, False]),
        np.array([2**64 - 1, seed], np.uint64),
    ]


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_mixed_types_are_summed_and_averaged(scheme, keys):
    updates, weights = [update(seed) for seed in range(3)], [700, 20, 1]
    plan = Sum(updates[0], 5, bound=2, max_weight=700, **scheme)
    key = plan.load_key(bytes(keys[scheme.get("scheme", "rlwe")]))
    total = plan.add(map(plan.encrypt, [key] * 3, updates, weights))
    sums, means = plan.decrypt(key, total), plan.average(key, total)
    for index, like in enumerate(updates[0]):
        assert (means[index].shape, means[index].dtype) == (like.shape, like.dtype)
        terms = [np.asarray(arrays[index]).astype(object) for arrays in updates]
        exact = np.asarray(sum(term * w for term, w in zip(terms, weights, strict=True)))
        if like.dtype.kind == "f":
            error = 3 * 2 * 700 / 2**24
            np.testing.assert_allclose(sums[index], exact.astype(float), rtol=0, atol=error)
            rounding = np.finfo(like.dtype).eps
            np.testing.assert_allclose(
                means[index], exact.astype(float) / 721, rtol=rounding, atol=error / 721
            )
        else:
            assert sums[index].ravel().tolist() == [float(x) for x in exact.ravel()]
            assert means[index].ravel().tolist() == [round(Fraction(x, 721)) for x in exact.ravel()]


@pytest.mark.parametrize(("owners", "bits"), [(2, 24), (100, 24), (3, 53), (3, 2)])
def test_the_bounds_themselves_never_wrap(owners, bits, keys):
    arrays, key = [np.array([0.3, -0.3, 0.0]), np.array([-7e9])], keys["rlwe"]
    plan = Sum(arrays, owners, bound=[0.3, 7e9], bits=bits, max_weight=0.7)
    total = plan.add(plan.encrypt(key, arrays, 0.7) for _ in range(owners))
    for found, given in zip(plan.decrypt(key, total), arrays, strict=True):
        np.testing.assert_allclose(found, 0.7 * owners * given, rtol=1e-14)


@pytest.mark.parametrize("packing", ["rlwe", "genibatch"])
@pytest.mark.parametrize("bits", [40, 128, 360])
def test_wide_integers_sum_exactly(packing, bits, keys):
    key, limit = keys["rlwe" if packing == "rlwe" else "paillier"], 1 << bits - 1
    [[part]] = cut([Run(4, bits)], 3, packing)
    owners = [np.array([limit, -limit, k - 1, limit // 3 + k], object) for k in range(3)]
    [total] = empty_totals([part])
    for values in owners:
        total.add(part.encrypt(key, values))
    assert part.decrypt(key, bytes(total), 3).tolist() == sum(owners).tolist()
    with pytest.raises(InputError, match="past its bound"):
        part.encrypt(key, np.array([limit + 1, 0, 0, 0], object))


def test_a_large_update_is_small_on_the_wire_and_is_never_copied(keys):
    rng, key = np.random.default_rng(0), keys["rlwe"]
    arrays = [rng.random(size, np.float32) for size in (3_000_001, 131_071, 900_000)]
    plan, size = Sum(arrays, 10), sum(array.nbytes for array in arrays)
    tracemalloc.start()
    try:
        upload = plan.encrypt(key, arrays)
        assert tracemalloc.get_traced_memory()[1] < 1.7 * size
        assert len(upload) < 1.13 * size
        del upload
        tracemalloc.reset_peak()
        total = plan.add(plan.encrypt(key, arrays) for _ in range(4))
        assert tracemalloc.get_traced_memory()[1] < 2.9 * size
    finally:
        tracemalloc.stop()
    for found, given in zip(plan.average(key, total), arrays, strict=True):
        assert np.abs(found - given).max() <= 2**-23


def test_encrypting_twice_gives_unrelated_uploads(keys):
    arrays = [np.zeros(5000)]
    plan = Sum(arrays, 2)
    first, second = (np.frombuffer(plan.encrypt(keys["rlwe"], arrays), np.uint8) for _ in "12")
    assert np.mean(first == second) < 0.02  # under one secret, all but the noise's bytes would be


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a[0].__setitem__((5, 1), np.nan), r"arrays\[0\]\[5, 1\] is nan"),
        (lambda a: a[4].__setitem__(2, -np.inf), r"arrays\[4\]\[2\] is -inf"),
        (lambda a: a[2].__setitem__((1, 0), 2.5), r"arrays\[2\]\[1, 0\] is 2.5, past its bound"),
        (lambda a: a.__setitem__(0, a[0].T), r"arrays\[0\] has shape \(3, 7\)"),
        (lambda a: a.__setitem__(1, np.float64(1.5)), r"arrays\[1\] holds float64"),
        (lambda a: a.__setitem__(3, ["x"]), r"arrays\[3\] is not an array of real"),
        (lambda a: a.pop(), "the plan has 7 arrays, not 6"),
    ],
)
def test_a_bad_update_is_refused_whatever_its_weight(change, message, keys):
    plan, arrays = Sum(update(0), 3, bound=2), update(1)
    change(arrays)
    with pytest.raises(InputError, match=message):
        plan.encrypt(keys["rlwe"], arrays, 0)


def test_a_bad_upload_is_named(keys):
    plan, key, arrays = Sum(update(0), 3, bound=2), keys["rlwe"], update(1)
    good, other = plan.encrypt(key, arrays), plan.encrypt(key, arrays)
    faults = {
        "repeats upload 'north'": good,
        "another key": plan.encrypt(plan.keygen(), arrays),
        "another plan": Sum(update(0), 3, bound=4).encrypt(key, arrays),
        "bytes in place of": other[:-1],
        "past its modulus": other[:-20] + b"\xff" * 20,
        "a sum already": plan.add([other]),
        "not made by": b"",
        "not bytes": None,
    }
    for fault, upload in faults.items():
        with pytest.raises(MalformedError, match=f"upload 'south': .*{fault}"):
            plan.add({"north": good, "south": upload})
    with pytest.raises(InputError, match="more uploads than owners"):
        plan.add(plan.encrypt(key, arrays) for _ in range(4))
    with pytest.raises(InputError, match="no upload"):
        plan.add([])
    with pytest.raises(MalformedError, match="another key"):
        plan.decrypt(plan.keygen(), plan.add([good]))
    with pytest.raises(MalformedError, match="not from add"):
        plan.decrypt(key, good)


def test_weights_of_zero_give_an_error_and_no_nan(keys):
    plan, key = Sum(update(0), 2, bound=2), keys["rlwe"]
    with pytest.raises(InputError, match="every owner's weight is 0"):
        plan.average(key, plan.add(plan.encrypt(key, update(seed), 0) for seed in (1, 2)))
    for weight in (-1, 1.5, np.nan, "1"):
        with pytest.raises(InputError, match="weight is"):
            plan.encrypt(key, update(1), weight)


@pytest.mark.parametrize(
    "settings",
    [
        {"owners": 0},
        {"bits": 1},
        {"bound": np.inf},
        {"bound": [1, 2]},
        {"max_weight": 0},
        {"scheme": "ckks"},
        {"packing": "genibatch"},
        {"like": np.zeros(3)},
    ],
    ids=str,
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        Sum(**{"like": [np.zeros(3)], "owners": 2} | settings)


def test_a_key_is_for_its_scheme_alone(keys):
    plan = Sum([np.zeros(3)], 2, scheme="paillier")
    for data in (bytes(keys["rlwe"]), bytes(keys["paillier"])[:-1], b"PFK\x01P" + bytes(256)):
        with pytest.raises(MalformedError, match="not a key"):
            plan.load_key(data)
    with pytest.raises(InputError, match="a key for sums under paillier"):
        plan.encrypt(keys["rlwe"], [np.zeros(3)])
