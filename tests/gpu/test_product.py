"""The RLWE product on the device, against the processor's bytes and NumPy's integers."""

import numpy as np
import pytest

from gpu.emulator import kernels_in
from packfed import devices
from packfed.devices import cuda
from packfed.errors import InputError
from packfed.he import MatVec

ALL = 2**62


@pytest.mark.parametrize(
    ("shape", "interleaved", "levels", "modulus_bits", "cap"),
    [
        ((3, 9000), 1, 0, 24, ALL),  # no special prime
        ((37, 9000), 1, 3, 71, ALL),  # two tiles of sums, and several replies
        ((20, 9000), 4, 0, 40, 0),  # streamed
        ((7, 20_000), 2, 2, 50, 1 << 20),
        ((5, 100), 2, 2, 80, ALL),
    ],
)
def test_replies_equal_the_processors(gpu, shape, interleaved, levels, modulus_bits, cap):
    assert devices.find("cuda").agrees(shape, interleaved, levels, modulus_bits, cap)
    assert "multiply_add" in gpu


def product(shape, packing, vectors=1, **arguments):
    rng = np.random.default_rng(0)
    matrix, vector = rng.uniform(-1, 1, shape), rng.uniform(-1, 1, (shape[1], vectors))
    with pytest.warns(UserWarning, match="experimental"):
        plan = MatVec(shape, packing, device="cuda")
    secret, public = plan.keygen()
    request = plan.encrypt(secret, vector)
    found = plan.decrypt(secret, plan.apply(public, plan.prepare(matrix, **arguments), request))
    assert np.abs(found - matrix @ vector).max() <= plan.error_bound
    here = MatVec(shape, packing)
    return found, here.decrypt(secret, here.apply(public, here.prepare(matrix), request))


@pytest.mark.parametrize("packing", ["auto", "safe", "cheetah"])
def test_exact_packings_give_the_processors_values(gpu, packing):
    assert np.array_equal(*product((40, 3000), packing, vectors=2))
    assert "multiply_add" in gpu


@pytest.mark.parametrize("packing", ["packvfl", "gala"])
def test_approximate_packings_keep_their_bound(gpu, packing):
    product((32, 1000), packing)
    assert "multiply_add" in gpu


def test_a_matrix_larger_than_the_device_is_streamed(emulate):
    emulator, shape = emulate(memory=24 << 20), (8, 250_000)
    assert np.array_equal(*product(shape, "cheetah"))
    assert 8 * 2 * np.prod(shape) > emulator.memory  # as residues of two primes
    assert emulator.launches["multiply_add"] > 1


def test_running_out_of_memory_is_an_error(emulate):
    emulate(memory=1 << 20)
    with pytest.raises(InputError, match="the GPU failed: MemoryError: out of memory"):
        devices.find("cuda")


def test_an_interruption_stays_one(emulate):
    def interrupted(*_):
        raise KeyboardInterrupt

    emulate().zeros = interrupted
    with pytest.raises(KeyboardInterrupt):
        devices.find("cuda")


def test_the_first_check_reaches_every_kernel(emulate):
    emulator = emulate()
    devices.find("cuda")
    assert set(emulator.launches) == set(kernels_in(cuda.source("rlwe")))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (" + (low < product)", ""),
        ("x > source / 2 ?", "false ?"),  # still decrypts, with more noise than is flooded
    ],
)
def test_a_planted_fault_is_found(emulate, right, wrong):
    emulate(edit=lambda code: code.replace(right, wrong))
    with pytest.raises(InputError, match="differ from the processor's"):
        devices.find("cuda")
