"""Paillier on the device, against Python's integers and python-paillier."""

from functools import cache

import numpy as np
import phe
import pytest

from gpu.emulator import kernels_in
from packfed import batch, devices
from packfed.devices import cuda
from packfed.errors import InputError


@cache
def keys(bits):
    return batch.keygen(bits)


def on_gpu(expression, **options):
    with pytest.warns(UserWarning, match="experimental"):
        return batch.compile(expression, device="cuda", packing="none", **options)


def integers(name, shape, bound, kind=batch.clear):
    return kind(name, shape, bound=bound, fraction_bits=0)


def evaluate(bits, width, rows):
    (secret, public), rng = keys(bits), np.random.default_rng(0)
    x, y = (integers(name, width, 2**20, batch.encrypted) for name in "xy")
    matrix, factors = integers("matrix", (rows, width), 2**11), integers("factors", width, 2**8)
    program = on_gpu(matrix @ (factors * (x + y) + 1), key_bits=bits)
    values = {name: rng.integers(-(2**20), 2**20, width) for name in "xy"}
    clear = {"matrix": rng.integers(-(2**11), 2**11, (rows, width))}
    clear["factors"] = np.r_[-(2**8), 2**8, rng.integers(-(2**8), 2**8, width - 2)]
    sent = {"x": program.encrypt(secret, "x", values["x"])}
    sent["y"] = program.encrypt(public, "y", values["y"])
    reply = program.run(public, **sent, **clear).for_key_holder()
    expected = clear["matrix"] @ (clear["factors"] * (values["x"] + values["y"]) + 1)
    assert program.decrypt(secret, reply, exact=True).tolist() == expected.tolist()


@pytest.mark.parametrize("bits", [2048, 3072])
def test_every_operation_gives_the_exact_integers(gpu, bits):
    evaluate(bits, 5, 2)
    assert gpu == set(kernels_in(cuda.source("paillier")))


def test_batches_that_outgrow_the_device_are_streamed(emulate):
    emulator = emulate()
    devices.find("cuda")
    free, emulator.memory = emulator.memory, 8 << 20
    # The randomisers' tables still fit, but a batch takes a quarter of what is said to be free.
    emulator.cuda.runtime.memGetInfo = lambda: (20_000, free)
    evaluate(2048, 11, 3)
    assert emulator.launches["products"] > 11


def test_python_paillier_reads_its_ciphertexts_and_each_is_fresh(gpu):
    secret, public = keys(2048)
    theirs = phe.PaillierPrivateKey(phe.PaillierPublicKey(public.n), *secret.primes())
    program = on_gpu(integers("x", 3, 100, batch.encrypted) + 1)
    raw = [c for key in (secret, public) for c in program.encrypt(key, "x", [7, 7, 7]).raw()]
    assert [theirs.raw_decrypt(c) for c in raw] == [7] * 6
    assert len(set(raw)) == 6
    assert "powers" in gpu


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("top + (product >> 32)", "(product >> 32) / 2"), ("row * digit_step + ", "")],
)
def test_a_planted_fault_is_found_before_anything_is_encrypted(emulate, right, wrong):
    emulate(edit=lambda code: code.replace(right, wrong))
    program = on_gpu(integers("x", 3, 100, batch.encrypted) + 1)
    with pytest.raises(InputError, match="Paillier kernels give wrong results"):
        program.encrypt(keys(2048)[0], "x", [1, 2, 3])
