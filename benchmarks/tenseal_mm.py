"""Times TenSEAL's `mm`, in TenSEAL's own environment. Arguments and output are as for lattigo/."""

import json
import sys
import time

import numpy as np
import tenseal as ts


def main():
    settings, values = json.loads(sys.argv[2]), np.fromfile(sys.argv[1], "<f8")
    outputs, inputs = settings["Outputs"], settings["Inputs"]
    matrix = ts.plain_tensor(values[:-inputs].reshape(outputs, inputs).T.tolist())
    vector = values[-inputs:].tolist()
    # One level is all that the product uses, and the fewer primes the faster.
    context = ts.context(
        ts.SCHEME_TYPE.CKKS,
        8192,
        coeff_mod_bit_sizes=[50, 40, 60],
        encryption_type=ts.ENCRYPTION_TYPE.SYMMETRIC,
        n_threads=1,
    )
    context.global_scale = 2**40
    context.generate_galois_keys()

    start = time.perf_counter()
    request = ts.ckks_vector(context, vector).serialize()
    encrypted = time.perf_counter()
    reply = ts.ckks_vector_from(context, request).mm(matrix).serialize()
    applied = time.perf_counter()
    result = ts.ckks_vector_from(context, reply).decrypt()
    decrypting = time.perf_counter() - applied
    seconds = {"encrypt": encrypted - start, "apply": applied - encrypted, "decrypt": decrypting}
    keys = context.serialize(save_public_key=False, save_relin_keys=False)
    sizes = {"wire_bytes": len(request) + len(reply), "key_bytes": len(keys)}
    print(json.dumps({"seconds": seconds, "result": result, **sizes}))


if __name__ == "__main__":
    main()
