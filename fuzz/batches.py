"""Paillier's messages: `batch`'s own, `MatVec`'s, and those of the two operations on shares.

What a decoder accepts is then computed with, down to the compiled module.
"""

import contextlib
from collections.abc import Callable, Iterator

import atheris
import numpy as np

import harness

with atheris.instrument_imports(include=["packfed"]):
    from packfed import batch
    from packfed.errors import MalformedError
    from packfed.he import MatVec, Sum
    from packfed.he.paillier import Paillier

# A valid message, and what its receiver does with it.
Door = tuple[bytes, Callable[[bytes], object]]
SECRET, PUBLIC = batch.keygen()
SEED = bytes(32)


def programs() -> Iterator[Door]:
    program = batch.compile(batch.encrypted("x", 5, bound=100, fraction_bits=0) * -3)
    request = program.encrypt(SECRET, "x", range(5))
    result = program.run(PUBLIC, x=request)

    def run(data: bytes, name: str) -> None:
        message = program.load(data)
        assert bytes(message) == data
        program.run(message.key, **{name: message})

    yield bytes(PUBLIC), batch.PublicKey.from_bytes
    yield bytes(request), lambda data: run(data, "x")
    yield bytes(result.for_evaluator()), lambda data: run(data, "result")
    yield bytes(result.for_key_holder()), lambda data: program.decrypt(SECRET, program.load(data))


def matvec() -> Iterator[Door]:
    plan = MatVec((2, 2), "genibatch")
    secret, public = plan.keygen()
    request = plan.encrypt(secret, np.eye(2))
    for valid in (public, request, plan.apply(public, plan.prepare(np.eye(2)), request)):
        yield bytes(valid), plan.load


def shares() -> Iterator[Door]:
    scheme, factors = Paillier("genibatch"), np.array([[1, -2], [3, 4]])
    rowwise, product = scheme.rowwise(2), scheme.product(2, 2, 5)
    request = rowwise.encrypt(SECRET, factors, SEED)
    reply, _ = rowwise.share(PUBLIC, rowwise.multiply(request, factors), SEED)
    yield request, lambda data: rowwise.multiply(data, factors)
    yield reply, lambda data: rowwise.decrypt(SECRET, data, 2)

    request = product.encrypt(SECRET, scheme.modulus.encode(factors[0]), SEED)
    total = product.multiply(factors, request)
    size = product.public_size  # the link passes on no more
    yield bytes(PUBLIC), lambda data: product.share(product.load_public(data[:size]), total, SEED)
    yield request, lambda data: product.multiply(factors, data)
    yield product.share(PUBLIC, total, SEED)[0], lambda data: product.decrypt(SECRET, data)


def sums(scheme: str) -> Iterator[Door]:
    arrays = [np.array([0.5, -1]), np.array(3)]
    plan = Sum(arrays, 3, scheme=scheme)
    key = plan.keygen()
    upload, other = plan.encrypt(key, arrays), plan.encrypt(key, arrays)
    yield bytes(key), plan.load_key
    yield upload, lambda data: plan.decrypt(key, plan.add([other, data]))
    yield plan.add([upload, other]), lambda data: plan.decrypt(key, data)


DOORS = [*programs(), *matvec(), *shares(), *sums("rlwe"), *sums("paillier")]


def target(data: bytes) -> None:
    """The first byte picks the receiver, and the rest is the message."""
    if data:
        with contextlib.suppress(MalformedError):
            DOORS[data[0] % len(DOORS)][1](data[1:])


if __name__ == "__main__":
    harness.run(target, (bytes([index]) + valid for index, (valid, _) in enumerate(DOORS)))
