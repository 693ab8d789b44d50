"""Times packfed on the kernel that PACKFED_SIMD allows, and prints its figures as JSON."""

import json
import sys

import numpy as np
from workload import BATCH, MATRIX, UNIT, VALUES, VECTOR, check, timed

from packfed import batch
from packfed.he import MatVec

REWRITES = {"reorder_additions", "pass_multiplications", "remove_rescalings"}


def unbatched():
    """One value in each ciphertext, as the peers have it. Tables are built by the first repeat."""
    secret, public = batch.keygen()
    values = batch.encrypted("x", BATCH, bound=2**31, fraction_bits=0)
    program = batch.compile(values, packing="none")
    encrypting, message = timed(lambda: program.encrypt(public, "x", VALUES))
    by_holder, _ = timed(lambda: program.encrypt(secret, "x", VALUES))
    reply = bytes(program.load_raw(public, "result", message.raw()))
    decrypting, found = timed(lambda: program.decrypt(secret, program.load(reply)))
    check(found, VALUES)
    times = {"encrypt": encrypting, "encrypt_secret": by_holder, "decrypt": decrypting}
    return {name: seconds / BATCH for name, seconds in times.items()}


def product(packing, matrix=MATRIX / UNIT, vector=VECTOR / UNIT, repeats=3):
    """Each step's time, from bytes to bytes, and the bytes of the request and the reply."""
    plan = MatVec(matrix.shape, packing=packing)
    (secret, public), prepared = plan.keygen(), plan.prepare(matrix)
    encrypting, request = timed(lambda: bytes(plan.encrypt(secret, vector)), repeats)
    applying, reply = timed(
        lambda: bytes(plan.apply(public, prepared, plan.load(request))), repeats
    )
    decrypting, found = timed(lambda: plan.decrypt(secret, plan.load(reply)), repeats)
    check(np.abs(found - matrix @ vector).max() <= plan.error_bound, True)
    return {"product": [encrypting, applying, decrypting], "bytes": len(request) + len(reply)}


def traffic():
    rng, length = np.random.default_rng(0), 100_000
    operands = rng.uniform(-1, 1, (9, 700)), rng.uniform(-1, 1, 700)
    total = sum(batch.encrypted(f"x{i}", length, bound=2**31, fraction_bits=0) for i in range(10))
    return {
        "9 \N{MULTIPLICATION SIGN} 700 product": [
            product(packing, *operands, 1)["bytes"] for packing in ("paillier", "genibatch")
        ],
        f"sum of ten 32-bit vectors of {length:,}": [
            sum(batch.compile(total, packing=packing).sizes.values())
            for packing in ("none", "densest")
        ],
    }


def rewrites():
    """For each rewrite, a program that it applies to, and `run`'s time without it and with it."""
    secret, public = batch.keygen()
    rng, inputs = np.random.default_rng(0), {}

    def declare(kind, name, shape, bits=16):
        inputs[name] = rng.uniform(-1, 1, shape)
        return kind(name, shape, bound=1, fraction_bits=bits)

    x, y = (declare(batch.encrypted, name, 4096) for name in "xy")
    a, b = (declare(batch.clear, name, (16, 4096)) for name in "AB")
    coarse, bins = declare(batch.encrypted, "coarse", 4096, 4), rng.integers(0, 32, (2, 4096))
    cases = [
        ("reorder_additions", "`A @ x`, 16 rows", a @ x, "Ax"),
        ("reorder_additions", "`x.group_sum(bins, 32)`", x.group_sum(bins[0], 32), "x"),
        ("reorder_additions", "`A @ x + B @ y`", a @ x + b @ y, "ABxy"),
        (
            "pass_multiplications",
            "`3 * x.group_sum(a, 32) + 5 * y.group_sum(b, 32)`",
            3 * x.group_sum(bins[0], 32) + 5 * y.group_sum(bins[1], 32),
            "xy",
        ),
        ("remove_rescalings", "`x + coarse`, 12 fraction bits apart", x + coarse, ["x", "coarse"]),
    ]

    def seconds(expression, names, chosen):
        program, given = batch.compile(expression, rewrites=chosen), {}
        for name in names:
            given[name] = inputs[name]
            if name in program.sizes:
                given[name] = program.load(bytes(program.encrypt(secret, name, inputs[name])))
        return timed(lambda: program.run(public, **given), 5)[0]

    return [
        [name, text, *(seconds(array, names, on) for on in (REWRITES - {name}, REWRITES))]
        for name, text, array, names in cases
    ]


def speed():
    return {**unbatched(), **product("genibatch")}


def once():
    packings = {name: product(name) for name in ("paillier", "genibatch", "auto")}
    return {"packings": packings, "traffic": traffic(), "rewrites": rewrites()}


if __name__ == "__main__":
    print(json.dumps({"speed": speed, "once": once}[sys.argv[1]]()))
