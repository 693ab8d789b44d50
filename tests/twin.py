"""The cleartext twin of a scheme: the same shares and sums in Python's integers, and no secrecy.

It lives here so that no job file, flag or variable can select it.
"""

import numpy as np

from packfed.errors import InputError, MalformedError

WIDTH = 9  # bytes in a residue
LIMB = 18  # bits: 2^18 * 2^31 * 8192 rows fit an int64


class Residues:
    def __init__(self, t, values):
        self.t, self.values = t, np.asarray(values).astype(object) % t

    def __len__(self):
        return len(self.values)

    def __bytes__(self):
        return b"".join(value.to_bytes(WIDTH, "little") for value in self.values)

    def __add__(self, other):
        return Residues(self.t, self.values + other.values)

    def total(self):
        return Residues(self.t, self.values.sum(keepdims=True))

    def times(self, matrix):
        assert matrix.dtype == np.int32
        shifts = range(0, 8 * WIDTH, LIMB)
        limbs = ((self.values >> shift) % (1 << LIMB) for shift in shifts)
        sums = ((matrix @ limb.astype(np.int64)).astype(object) for limb in limbs)
        return Residues(self.t, sum(x << shift for x, shift in zip(sums, shifts, strict=True)))

    def centred(self):
        return ((self.values + self.t // 2) % self.t - self.t // 2).astype(float)

    def words(self):
        return np.c_[self.values % 2**64, self.values >> 64].astype(np.uint64)


class Modulus:
    def __init__(self, value):
        self.value = value

    def encode(self, values):
        assert values.dtype == np.int64
        return Residues(self.value, values)

    def encode_wide(self, words):
        low, high = words[:, 0].astype(object), words[:, 1].view(np.int64).astype(object)
        return Residues(self.value, low + (high << 64))

    def join(self, parts):
        return Residues(self.value, np.concatenate([part.values for part in parts]))

    def load(self, data, count):
        if len(data) != WIDTH * count:
            raise MalformedError(f"{len(data)} bytes are not {count} residues")
        values = [int.from_bytes(data[i : i + WIDTH], "little") for i in range(0, len(data), WIDTH)]
        return Residues(self.value, np.array(values, object))


class Plan:
    public_size = 0

    def __init__(self, modulus, block):
        self.modulus, self.block = modulus, block

    def keygen(self):
        return None, b""

    def load_public(self, data):
        return None

    def share(self, public, product, seed):
        noise = np.random.default_rng(list(seed)).bytes(WIDTH * len(product))
        mask = self.modulus.load(noise, len(product))
        return bytes(product + mask), Residues(mask.t, -mask.values)


class Rowwise(Plan):
    def __init__(self, modulus, block, terms):
        super().__init__(modulus, block)
        self.terms = terms

    def request_size(self, terms, rows):
        return 8 * terms * rows

    def reply_size(self, rows):
        return WIDTH * rows

    def encrypt(self, secret, factors, seed):
        assert factors.dtype == np.int64
        assert len(factors) <= self.terms
        return factors.tobytes()

    def multiply(self, request, factors):
        if len(request) != factors.nbytes:
            raise MalformedError("a request has the wrong size")
        theirs = np.frombuffer(request, np.int64).reshape(factors.shape)
        if int(abs(theirs).max()) * int(abs(factors).max()) * len(factors) >= 2**63:
            factors = factors.astype(object)
        return Residues(self.modulus.value, (factors * theirs).sum(axis=0))

    def decrypt(self, secret, reply, rows):
        return self.modulus.load(reply, rows)


class Product(Plan):
    def __init__(self, modulus, block, outputs, row_norm):
        super().__init__(modulus, block)
        self.outputs, self.row_norm, self.reply_size = outputs, row_norm, WIDTH * outputs

    def request_size(self, width):
        return WIDTH * width

    def prepare(self, block):
        return block

    def encrypt(self, secret, values, seed):
        return bytes(values)

    def multiply(self, block, request):
        if np.linalg.norm(block.astype(float), axis=1).max() > self.row_norm:
            raise InputError("a row of the matrix is past its bound")
        return self.modulus.load(request, block.shape[1]).times(block)

    def decrypt(self, secret, reply):
        return self.modulus.load(reply, self.outputs)


class Twin:
    def __init__(self, modulus=2**71 - 2**40 - 1, block=256):
        self.modulus, self.block = Modulus(modulus), block

    def rowwise(self, terms):
        return Rowwise(self.modulus, self.block, terms)

    def product(self, outputs, inputs, row_norm):
        return Product(self.modulus, self.block, outputs, row_norm)
