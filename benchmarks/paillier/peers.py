"""Times one peer, in its own environment, and prints its figures as JSON.

The peers work value by value, so they are timed on a part of the work and scaled.
"""

import json
import sys

import numpy as np
from workload import KEY_BITS, MATRIX, SHAPE, UNIT, VALUES, VECTOR, check, timed

PART = 128  # values of the batch, and columns of the matrix
ROWS = 8


def measure(encrypt, decrypt, product):
    """`product(matrix, encrypted)` gives a function that multiplies them."""
    encrypting, encrypted = timed(lambda: encrypt(VALUES[:PART]))
    decrypting, decrypted = timed(lambda: decrypt(encrypted))
    check(decrypted, VALUES[:PART])
    # A negative factor costs these libraries an inversion. A user could avoid that by adding UNIT
    # to the matrix and taking UNIT * sum(vector) off the result, so they get it that way, for free.
    matrix, vector = MATRIX[:ROWS, :PART] + UNIT, VECTOR[:PART]
    applying, result = timed(product(matrix, encrypt(vector)))
    check(decrypt(result), matrix @ vector)
    encrypting, decrypting = encrypting / PART, decrypting / PART
    steps = [encrypting * SHAPE[1], applying * MATRIX.size / matrix.size, decrypting * SHAPE[0]]
    return {"encrypt": encrypting, "decrypt": decrypting, "product": steps}


def heu():
    from heu import numpy as hnp
    from heu import phe

    def scheme(name):
        kit = hnp.setup(getattr(phe.SchemaType, name), KEY_BITS)

        def product(matrix, encrypted):
            encoded = kit.array(matrix)
            return lambda: kit.evaluator().matmul(encoded, encrypted)

        return measure(
            lambda values: kit.encryptor().encrypt(kit.array(values)),
            lambda encrypted: kit.decryptor().decrypt(encrypted).to_numpy(),
            product,
        )

    return {f"HEU, {name}": scheme(name) for name in ("ZPaillier", "IPCL")}


def fate():
    from fate_utils import paillier

    secret, public, coder = paillier.keygen(KEY_BITS)

    def product(matrix, encrypted):
        encoded, shape = coder.encode_i64_vec(matrix.ravel()), list(matrix.shape)
        return lambda: encrypted.rmatmul(public, encoded, [shape[1], 1], shape)

    figures = measure(
        lambda values: public.encrypt_encoded(coder.encode_i64_vec(values), True),
        lambda encrypted: np.array(coder.decode_i64_vec(secret.decrypt_to_encoded(encrypted))),
        product,
    )
    return {"fate-utils": figures}


if __name__ == "__main__":
    print(json.dumps({"heu": heu, "fate": fate}[sys.argv[1]]()))
