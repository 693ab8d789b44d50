"""Times a sum of ten owners' vectors in TenSEAL's own environment, at the best of its settings.

Its argument is the number of values. Each setting has 128-bit security, the secret key encrypts, a
ciphertext has one prime, and a value keeps 24 bits.
"""

import json
import sys
import time

import numpy as np
import tenseal as ts

OWNERS, UNIT = 10, 2**23
PLAIN_MODULUS = 269_221_889  # a prime above 10 * 2^24 that gives slots at each of these degrees
SETTINGS = [(scheme, degree) for scheme in ("BFV", "CKKS") for degree in (4096, 8192, 16384)]


def summing(scheme, degree, updates):
    context = ts.context(
        getattr(ts.SCHEME_TYPE, scheme),
        degree,
        plain_modulus=PLAIN_MODULUS if scheme == "BFV" else None,
        coeff_mod_bit_sizes=[42, 42],  # the second is for key switching, and is in no ciphertext
        encryption_type=ts.ENCRYPTION_TYPE.SYMMETRIC,
        n_threads=1,
    )
    if scheme == "BFV":
        slots, unit, make, load = degree, UNIT, ts.bfv_vector, ts.bfv_vector_from
    else:
        slots, unit, make, load = degree // 2, 1, ts.ckks_vector, ts.ckks_vector_from
        context.global_scale = 2**36

    def encrypt(values):
        values = np.rint(values * UNIT).astype(np.int64) if scheme == "BFV" else values
        return [make(context, piece.tolist()).serialize() for piece in values.reshape(-1, slots)]

    def add(pieces):
        total = load(context, pieces[0])
        for piece in pieces[1:]:
            total.add_(load(context, piece))
        return total.serialize()

    start = time.perf_counter()
    uploads = list(map(encrypt, updates))
    encrypted = time.perf_counter()
    totals = list(map(add, zip(*uploads, strict=True)))
    added = time.perf_counter()
    mean = np.concatenate([load(context, total).decrypt() for total in totals]) / (unit * OWNERS)
    seconds = {"encrypt": (encrypted - start) / OWNERS, "add": added - encrypted}
    return {
        "setting": f"{scheme}, degree {degree}",
        "seconds": seconds | {"decrypt": time.perf_counter() - added},
        "bytes": sum(map(len, uploads[0])),
        "error": float(np.abs(mean - updates.mean(axis=0, dtype=float)).max()),
    }


def total(found):
    return sum(found["seconds"].values()) + (OWNERS - 1) * found["seconds"]["encrypt"]


def main():
    updates = np.random.default_rng(0).uniform(-1, 1, (OWNERS, int(sys.argv[1]))).astype(np.float32)
    best = min(SETTINGS * 2, key=lambda each: total(summing(*each, updates[:, : 1 << 15])))
    print(json.dumps(min((summing(*best, updates) for _ in range(3)), key=total)))


if __name__ == "__main__":
    main()
