"""`packfed.he.MatVec` under every packing, against NumPy."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from packfed import InputError
from packfed.he import MatVec

N = 8192
EXACT = ["auto", "safe", "cheetah"]
PACKINGS = [*EXACT, "packvfl", "gala", "naive", "column"]
EVERY = [*PACKINGS, "paillier", "genibatch"]  # test_paillier.py has those two at smaller shapes


def product(plan, matrix, vector, **options):
    """The whole exchange, with everything that crosses the wire passed through its bytes."""
    secret, public = plan.keygen()
    request = plan.load(bytes(plan.encrypt(secret, vector)))
    reply = plan.apply(plan.load(bytes(public)), plan.prepare(matrix, **options), request)
    return plan.decrypt(secret, plan.load(bytes(reply)))


def operands(shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(-1, 1, shape), rng.uniform(-1, 1, shape[1])


def assert_right(plan, matrix, vector, **options):
    found = product(plan, matrix, vector, **options)
    expected = np.asarray(matrix, float) @ np.asarray(vector, float)
    assert found.shape == expected.shape
    assert abs(found - expected).max() <= plan.error_bound
    return found - expected


def shapes(packing):
    rng = np.random.default_rng(1)
    edges = [(1, 1), (1, 2), (2, 1), (3, N - 1), (3, N), (3, N + 1), (2, N // 2 + 1), (N + 1, 1)]
    drawn = [tuple(int(2**x) for x in rng.uniform(0, 8, 2)) for _ in range(6)]
    return [*edges, (N // 2 + 1, 3), (3000, 5), *drawn] if packing != "column" else [
        # One ciphertext a value makes long vectors take gigabytes; 70 crosses a tile's edge.
        *(shape for shape in edges + drawn if shape[1] < 300), (N // 2 + 1, 3), (3000, 5), (3, 70)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("packing", "shape"),
    [(packing, shape) for packing in PACKINGS for shape in shapes(packing)],
    ids=str,
)
def test_every_packing_is_right_at_every_shape(packing, shape):
    plan = MatVec(shape, packing)
    errors = assert_right(plan, *operands(shape), memory_limit=2**26)
    assert np.sqrt(np.mean(errors**2)) < (1.2e-5 if shape[0] > 500 else 5e-5) * np.sqrt(shape[1])


@pytest.mark.parametrize("packing", PACKINGS)
def test_special_matrices_give_the_right_product_in_a_reply_like_any_other(packing):
    plan = MatVec((20, 20), packing, matrix_bound=3.0, vector_bound=1e6)
    secret, public = plan.keygen()
    gaps = np.triu(np.full((20, 20), -3.0), 5)
    gaps[3] = 0
    replies = []
    for matrix in np.eye(20), np.zeros((20, 20)), np.zeros((20, 20)), np.full((20, 20), 3.0), gaps:
        for vector in np.full(20, 1e6), np.full(20, -1e6), np.zeros(20):
            request = plan.encrypt(secret, vector)
            reply = plan.apply(public, plan.prepare(matrix), request)
            assert abs(plan.decrypt(secret, reply) - matrix @ vector).max() <= plan.error_bound
            assert len(bytes(request)) == plan.explain()["request_bytes"]
            replies.append(np.frombuffer(bytes(reply), np.uint8))
    assert len(bytes(public)) == plan.explain()["public_key_bytes"]
    assert {len(reply) for reply in replies} == {plan.explain()["reply_bytes"]}
    assert all(np.mean(reply == replies[0]) < 0.01 for reply in replies[1:])


@pytest.mark.parametrize("packing", PACKINGS)
def test_replies_to_one_request_differ(packing):
    plan, (matrix, vector) = MatVec((4, 6), packing), operands((4, 6))
    secret, public = plan.keygen()
    arguments = public, plan.prepare(matrix), plan.encrypt(secret, vector)
    first, second = (np.frombuffer(bytes(plan.apply(*arguments)), np.uint8) for _ in range(2))
    assert np.mean(first == second) < 0.01


@pytest.mark.parametrize("shape", [(64, 512), (300, 1000), (5, N + 1)], ids=str)
def test_exact_packings_agree_to_the_last_bit(shape):
    matrix, vector = operands(shape)
    first, *others = (product(MatVec(shape, packing), matrix, vector) for packing in EXACT)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("packing", EVERY)
@pytest.mark.parametrize("memory_limit", [0, 2**30])
def test_several_vectors_at_once(packing, memory_limit):
    matrix, vectors = operands((9, 30))[0], operands((30, 11))[0]
    plan = MatVec((9, 30), packing)
    assert_right(plan, matrix, vectors, memory_limit=memory_limit)
    assert_right(plan, matrix, vectors[:, :1], memory_limit=memory_limit)


def test_a_memory_limit_is_kept_and_changes_no_result():
    shape = (70, 4 * N)
    plan, (matrix, vector) = MatVec(shape, "safe"), operands(shape)
    whole, entries = plan.explain()["prepared_bytes"], 4 * matrix.size
    assert plan.prepare(matrix).nbytes == whole
    assert plan.prepare(matrix, memory_limit=0).nbytes == entries
    assert entries < plan.prepare(matrix, memory_limit=whole // 2).nbytes <= whole // 2 + entries
    results = [product(plan, matrix, vector, memory_limit=x) for x in (0, whole // 2, whole)]
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda x, t=t: x.astype(t) for t in [bool, "i1", "u8", "f2", "f4", ">f8", "g", object]),
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(x.shape),
        lambda x: np.rec.fromarrays([x.astype("i1"), x])["f1"],
        np.ndarray.tolist,
    ],
)
def test_any_type_or_stride_gives_the_result_of_float64(convert):
    matrix, vector = ((x > 0).astype(float) for x in operands((7, 300)))
    plan = MatVec(matrix.shape)
    found = product(plan, convert(matrix), convert(vector))
    assert np.array_equal(found, product(plan, matrix, vector))


@pytest.mark.parametrize("packing", EVERY)
def test_bad_operands_are_named(packing):
    plan = MatVec((2, 3), packing, vector_bound=5)
    secret, _ = plan.keygen()
    for call, value, message in [
        (plan.prepare, [[0, 0, 0], [0, 0, np.nan]], r"matrix\[1, 2\] is nan"),
        (plan.prepare, [[0, -1.0000001, 0], [0, 0, 0]], r"matrix\[0, 1\] is -1.0000001, past"),
        (plan.prepare, np.zeros((3, 2)), r"shape \(3, 2\)"),
        (plan.prepare, np.zeros((2, 3), complex), "complex"),
        (plan.prepare, [[1, 2, 3], [1]], "not an array"),
        (plan.prepare, np.ma.masked_equal(np.eye(2, 3), 1), "masked"),
        (lambda v: plan.encrypt(secret, v), [0, np.inf, 0], r"vector\[1\] is inf"),
        (lambda v: plan.encrypt(secret, v), [[0, 0], [0, 0], [0, 6]], r"vector\[2, 1\].*of 5.0"),
        (lambda v: plan.encrypt(secret, v), [0, 0], "3 inputs"),
        (lambda v: plan.encrypt(secret, v), ["1", "2", "3"], "type <U1"),
    ]:
        with pytest.raises(InputError, match=message):
            call(value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": (0, 3)}, "shape"),
        ({"shape": (2.0, 3)}, "shape"),
        ({"shape": 5}, "shape"),
        ({"shape": (2**30, 2**30)}, r"2\^40 entries"),
        ({"shape": (1, 2**62)}, r"2\^32 rows and columns"),
        ({"shape": (4096, 4096), "packing": "packvfl"}, "public key .* GB"),
        ({"shape": (10, 100_000), "packing": "column"}, "request .* GB"),
        ({"shape": (1, 1), "packing": "save"}, "safe"),
        ({"shape": (1, 1), "matrix_bound": 0}, "matrix_bound"),
        ({"shape": (1, 1), "vector_bound": float("nan")}, "vector_bound"),
    ],
)
def test_bad_plans_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        MatVec(**arguments)


@pytest.mark.parametrize("packing", PACKINGS)
def test_bytes_from_another_plan_or_of_another_length_are_refused(packing):
    plan, (matrix, vector) = MatVec((3, 5), packing), operands((3, 5))
    secret, public = plan.keygen()
    request = plan.encrypt(secret, vector)
    for data in map(bytes, (public, request, plan.apply(public, plan.prepare(matrix), request))):
        assert bytes(plan.load(bytearray(data))) == data
        for other in MatVec((3, 6), packing), MatVec((3, 5), packing, vector_bound=2):
            with pytest.raises(InputError, match="another plan"):
                other.load(data)
        for length in 0, 3, 19, len(data) // 2, len(data) - 1:
            with pytest.raises(InputError, match="cut short"):
                plan.load(data[:length])
        with pytest.raises(InputError, match="too many"):
            plan.load(data + b"\0")
    with pytest.raises(InputError, match="cut short"):
        plan.load(bytes(request)[:20] + b"\xff" * 4 + bytes(request)[24:])
    with pytest.raises(InputError, match="past its modulus"):
        plan.load(bytes(request)[:-8] + b"\xff" * 8)


def test_objects_of_another_plan_or_key_are_refused():
    plan, other, (matrix, vector) = MatVec((3, 5)), MatVec((3, 5), matrix_bound=2), operands((3, 5))
    (secret, public), (second_secret, second_public) = plan.keygen(), plan.keygen()
    prepared, request = plan.prepare(matrix), plan.encrypt(secret, vector)
    for call, message in [
        (lambda: plan.apply(second_public, prepared, request), "another key"),
        (lambda: plan.decrypt(second_secret, plan.apply(public, prepared, request)), "another key"),
        (lambda: plan.apply(public, other.prepare(matrix), request), "another plan"),
        (lambda: other.encrypt(secret, vector), "another plan"),
        (lambda: plan.apply(public, matrix, request), "prepare"),
        (lambda: plan.apply(public, prepared, bytes(request)), "load"),
        (lambda: plan.decrypt(secret, plan.load(bytes(request))), "a reply"),
        (lambda: plan.encrypt(public, vector), "secret key"),
        (lambda: plan.prepare(matrix, memory_limit=None), "memory_limit"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    for serialise in bytes, pickle.dumps:
        with pytest.raises(TypeError):
            serialise(secret)


def test_auto_uses_the_split_point_packing_where_it_saves_key_switches():
    auto, safe = (MatVec((1024, 1024), packing).explain() for packing in ("auto", "safe"))
    assert auto["packing"] == "split-point"
    assert auto["rotations"] + auto["hoisted_rotations"] < safe["rotations"] / 3
    assert (auto["security_bits"], auto["degree"]) == (128, N)
    assert auto["modulus_bits"] <= 214


@pytest.mark.parametrize("packing", ["auto", "genibatch"])
def test_the_evaluator_sees_how_many_products_are_asked_for(packing):
    plan = MatVec((2, 3), packing)
    secret, _ = plan.keygen()
    requests = (plan.load(bytes(plan.encrypt(secret, v))) for v in (np.ones(3), np.eye(3)))
    assert list(map(len, requests)) == [1, 3]


def test_the_wire_form_names_a_plan_alike_in_every_build():
    assert bytes(MatVec((64, 512), "safe").keygen()[1])[:12].hex() == "70660101fafb0931f927f7b2"


def test_the_example_in_the_docs_runs():
    page = (Path(__file__).parents[2] / "docs" / "matvec.md").read_text(encoding="utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["y"].shape == (64,)


FORKS = """
import os, signal, numpy as np
from packfed.he import MatVec
plan = MatVec((4, 4))
secret, _ = plan.keygen()
for generation in range(3):
    signal.alarm(60)
    print(len(plan.encrypt(secret, np.eye(4))), flush=True)
    if os.fork():
        os.wait()
        break
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_forked_children_get_threads_of_their_own():
    done = subprocess.run([sys.executable, "-c", FORKS], capture_output=True, text=True)
    assert done.stdout.split() == ["4", "4", "4"]


EVALUATOR = """
import sys, numpy as np
from packfed.he import MatVec
plan = MatVec((40, 600))
public, request = (plan.load(open(name, "rb").read()) for name in sys.argv[1:])
sys.stdout.buffer.write(bytes(plan.apply(public, plan.prepare(np.eye(40, 600)), request)))
"""


@pytest.mark.parametrize(
    ("variable", "value", "works"),
    [
        ("PACKFED_SIMD", "portable", True),
        ("PACKFED_SIMD", "avx2", True),
        ("PACKFED_SIMD", "avx512", True),
        ("PACKFED_THREADS", "1", True),
        ("PACKFED_SIMD", "neon", False),
        ("PACKFED_THREADS", "0", False),
    ],
)
def test_a_party_on_another_kernel_gives_the_same_product(tmp_path, variable, value, works):
    plan, vector = MatVec((40, 600)), operands((40, 600))[1]
    secret, public = plan.keygen()
    (tmp_path / "public").write_bytes(bytes(public))
    (tmp_path / "request").write_bytes(bytes(plan.encrypt(secret, vector)))
    command = [sys.executable, "-c", EVALUATOR, tmp_path / "public", tmp_path / "request"]
    done = subprocess.run(command, capture_output=True, env={**os.environ, variable: value})
    if works:
        found = plan.decrypt(secret, plan.load(done.stdout))
        assert np.array_equal(found, product(plan, np.eye(40, 600), vector))
    else:
        assert f"InputError: {variable} is" in done.stderr.decode()
