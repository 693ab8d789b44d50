"""The GPU beside two threads of the same machine's processor. It needs CuPy, and no network.

Run as `python -m benchmarks.gpu`. Times are of whole calls, transfers included, after a first call
that compiles the kernels.
"""

import argparse
import os
import sys
import time
import warnings

import numpy as np

from benchmarks.page import against, ms, named, table
from packfed import InputError, batch
from packfed.he import MatVec
from packfed.he.measure import operands, processor

TARGET = 20


def _timed(seconds, name, call):
    call()
    start = time.perf_counter()
    result = call()
    seconds[name] = time.perf_counter() - start
    return result


def paillier(device, count, rows):
    rng, seconds = np.random.default_rng(0), {}
    x, y = (batch.encrypted(name, count, bound=2**15, fraction_bits=0) for name in "xy")
    factors = batch.clear("factors", count, bound=2**15, fraction_bits=0)
    matrix = batch.clear("matrix", (rows, count), bound=2**15, fraction_bits=0)
    outputs = {"add": x + y, "powers": factors * x, "product": matrix @ x}
    program = batch.compile(outputs, packing="none", device=device)
    values, entries = (rng.integers(-(2**15), 2**15, shape) for shape in (count, (rows, count)))
    secret, public = batch.keygen()

    sent = _timed(seconds, "encrypt", lambda: program.encrypt(public, "x", values))
    other = program.encrypt(secret, "y", values)
    total = _timed(seconds, "add", lambda: program.run(public, "add", x=sent, y=other))
    _timed(seconds, "powers", lambda: program.run(public, "powers", x=sent, factors=values))
    product = _timed(
        seconds,
        f"{rows} rows times",
        lambda: program.run(public, "product", x=sent, matrix=entries),
    )
    reply = _timed(seconds, "rerandomise", total.for_key_holder)
    doubled = _timed(seconds, "decrypt", lambda: program.decrypt(secret, reply))
    found = program.decrypt(secret, product.for_key_holder())
    if not (np.array_equal(doubled, 2 * values) and np.array_equal(found, entries @ values)):
        sys.exit(f"error: Paillier is wrong on the {device}")
    return {f"Paillier: {name}, {count:,} ciphertexts": value for name, value in seconds.items()}


def rlwe(device, shape):
    (matrix, vector), seconds = operands(shape), {}
    plan = MatVec(shape, device=device)
    secret, public = plan.keygen()
    request, prepared = plan.encrypt(secret, vector), plan.prepare(matrix, memory_limit=2**36)
    name = f"RLWE: apply a prepared {named(shape)}"
    reply = _timed(seconds, name, lambda: plan.apply(public, prepared, request))
    if np.abs(plan.decrypt(secret, reply) - matrix @ vector).max() > plan.error_bound:
        sys.exit(f"error: the product is wrong on the {device}")
    return seconds


def compare(count, shape):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        there, here = (paillier(d, count, 64) | rlwe(d, shape) for d in ("cuda", "cpu"))
    rows = [
        [name, ms(here[name]), ms(there[name]), against(here[name], there[name], least=TARGET)]
        for name in here
    ]
    return table(["step", "two threads, ms", "GPU, ms", "faster by"], rows)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--ciphertexts", type=int, default=32_768)
    parser.add_argument("--shape", type=int, nargs=2, default=[4096, 65_536])
    options = parser.parse_args()
    os.environ["PACKFED_THREADS"] = "2"
    try:
        print(compare(options.ciphertexts, tuple(options.shape)))
    except InputError as error:
        sys.exit(f"error: {error}")
    gpu = sys.modules["cupy"].cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"\nProcessor: {processor()}. GPU: {gpu}.")


if __name__ == "__main__":
    main()
