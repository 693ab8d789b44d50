"""Bytes from a peer, messages in the wrong place, and exchange with python-paillier."""

import numpy as np
import phe
import pytest

from packfed import InputError, batch
from packfed.errors import MalformedError

X = batch.encrypted("x", 5, bound=100, fraction_bits=0)
VALUES = [-100, -1, 0, 7, 100]


@pytest.fixture(scope="module")
def program():
    return batch.compile(X * batch.clear("w", (), bound=3, fraction_bits=0))


def test_damaged_bytes_are_refused_at_the_door(program, secret, public):
    good = bytes(program.encrypt(public, "x", VALUES))
    header, factor = good[:-512], secret.primes()[0].to_bytes(512, "little")
    cut = [good[:length] for length in (0, 3, 16, 17, 100, len(header), len(good) - 1)]
    flipped = [good[:i] + bytes([good[i] ^ 0x81]) + good[i + 1 :] for i in range(22)]
    for bad in [
        *cut,
        *flipped,
        good + b"\0",
        header + bytes(512),
        header + b"\xff" * 512,
        header + factor,
    ]:
        with pytest.raises(MalformedError):
            program.load(bad)
    assert bytes(program.load(memoryview(good))) == good


@pytest.mark.parametrize("other", [X * 5, X * 3 + 0, X[::-1] * 3, X * -3])
def test_another_programs_bytes_are_refused(other, public):
    sent = bytes(batch.compile(other).encrypt(public, "x", VALUES))
    with pytest.raises(MalformedError, match="another program"):
        batch.compile(X * 3).load(sent)


def test_messages_are_held_to_their_key_and_their_place(program, secret, public):
    other_secret, other_public = batch.keygen()
    request = program.encrypt(public, "x", VALUES)
    result = program.run(public, x=request, w=2)
    for call, message in [
        (lambda: program.run(other_public, x=request, w=2), "another key"),
        (lambda: program.decrypt(other_secret, result.for_key_holder()), "another key"),
        (lambda: program.decrypt(secret, result.for_evaluator()), "not this program's reply"),
        (lambda: program.decrypt(secret, result), "for_key_holder"),
        (lambda: program.decrypt(public, result.for_key_holder()), "secret key is needed"),
        (lambda: program.run(public, result=result.for_key_holder()), "for the key holder"),
        (lambda: program.run(public, x=result, w=2), "another array"),
        (lambda: program.run(public, x=VALUES, w=2), "x is encrypted"),
        (lambda: program.run(public, x=request), "result needs w"),
        (lambda: program.run(public, w=2), "result needs x"),
        (lambda: program.run(public, x=request, w=2, z=1), "no array 'z'"),
        (lambda: program.run(public, "y"), "no output 'y'"),
        (lambda: program.encrypt(public, np.ones(5), "x"), "identifier, not ndarray"),
        (lambda: program.run(public, request), "identifier, not Message"),
        (lambda: batch.PublicKey.from_bytes(None), "bytes are needed"),
        (lambda: program.encrypt(public, "w", 1), "no encrypted input 'w'"),
        (lambda: batch.compile(X, key_bits=3072).encrypt(public, "x", VALUES), "2048 bits"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_a_reply_past_its_bound_is_refused(secret, public):
    program = batch.compile(X, packing="none")
    for value in (101, 2**100):
        forged = program.load_raw(public, "result", [1 + value * public.n] * 5)
        with pytest.raises(MalformedError):
            program.decrypt(secret, forged)


def test_public_keys_round_trip_and_bad_keys_are_refused(secret, public):
    good, (p, q) = bytes(public), secret.primes()
    assert batch.PublicKey.from_bytes(good) == public == batch.SecretKey(q, p).public
    for bad in (b"", good[:-1], good[:132], good + bytes(128), good[:-1] + b"\0", b"x" + good[1:]):
        with pytest.raises(MalformedError):
            batch.PublicKey.from_bytes(bad)
    for make in (
        lambda: batch.PublicKey(p),
        lambda: batch.PublicKey(-public.n),
        lambda: batch.SecretKey(p, p),
        lambda: batch.SecretKey(p, q + 1),
        lambda: batch.SecretKey(0, 0),
        lambda: batch.SecretKey(3, 5),
    ):
        with pytest.raises(InputError):
            make()


def test_python_paillier_computes_on_our_key_and_ciphertexts(secret, public):
    their_public = phe.PaillierPublicKey(public.n)
    their_secret = phe.PaillierPrivateKey(their_public, *secret.primes())
    program = batch.compile(X * 3, packing="none")
    for key in (secret, public):
        theirs = [
            phe.EncryptedNumber(their_public, c) for c in program.encrypt(key, "x", VALUES).raw()
        ]
        assert [their_secret.decrypt(number) for number in theirs] == VALUES
    tripled = program.load_raw(public, "result", [(number * 3).ciphertext() for number in theirs])
    assert program.decrypt(secret, tripled).tolist() == [3 * value for value in VALUES]


def test_we_compute_on_python_pailliers_key_and_ciphertexts():
    their_public, their_secret = phe.generate_paillier_keypair(n_length=2048)
    public, secret = (
        batch.PublicKey(their_public.n),
        batch.SecretKey(their_secret.p, their_secret.q),
    )
    matrix = np.array([[1, -2, 3, -4, 5], [9, 0, 0, 0, -1]])
    program = batch.compile(matrix @ X, packing="none")
    request = program.load_raw(public, "x", [their_public.encrypt(v).ciphertext() for v in VALUES])
    reply = program.run(public, x=request).for_key_holder()
    found = [their_secret.decrypt(phe.EncryptedNumber(their_public, c)) for c in reply.raw()]
    assert found == program.decrypt(secret, reply).tolist() == (matrix @ VALUES).tolist()
    with pytest.raises(InputError, match="takes 5 ciphertexts, not 1"):
        program.load_raw(public, "x", [1])
    with pytest.raises(InputError, match="a list of ciphertexts"):
        program.load_raw(public, "x", 1)


def test_raw_ciphertexts_are_at_their_declared_scale_whatever_follows(secret, public):
    their_public = phe.PaillierPublicKey(public.n)
    their_secret = phe.PaillierPrivateKey(their_public, *secret.primes())
    program = batch.compile(X + 0.5, packing="none")
    assert their_secret.raw_decrypt(program.encrypt(secret, "x", VALUES).raw()[-1]) == VALUES[-1]
    theirs = [their_public.raw_encrypt(value % public.n, r_value=1) for value in VALUES]
    reply = program.run(public, x=program.load_raw(public, "x", theirs)).for_key_holder()
    assert program.decrypt(secret, reply).tolist() == [value + 0.5 for value in VALUES]


def test_a_packed_program_exchanges_no_raw_ciphertexts(program, secret, public):
    with pytest.raises(InputError, match='packing="none"'):
        program.load_raw(public, "x", [1])
    with pytest.raises(InputError, match='packing="none"'):
        program.encrypt(secret, "x", VALUES).raw()
