"""Encrypted histograms on either scheme.

The label holder encrypts a pair of integers for each row of a tree node. A partner sums, for each
of its candidate splits, the pairs of the rows that it sends left, and only those sums are opened.
The magnitudes of either half of the pairs add up to less than 2^SUM_BITS.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from packfed import batch
from packfed._core.trees import MISSING, SUM_BITS, Histogram
from packfed.batch.keys import DEFAULT_BITS, public_size
from packfed.errors import MalformedError
from packfed.he.scheme import Integers, Keyed
from packfed.job import Settings

# Codes, a line for each column; candidates, as in `models.bins`; and the node's rows.
Node = tuple[NDArray[np.uint8], Integers, NDArray[np.uint32]]

_MOST_ADDITIONS = 1 << 21  # in one run of a Paillier program, which bounds its memory


@dataclass(frozen=True)
class Shape:
    """All that a plan depends on. It is public."""

    rows: int
    columns: int
    bins: int
    candidates: int


class Histograms(Keyed, Protocol):
    @property
    def reuses_root(self) -> bool:
        """Whether the request for a tree's root serves all its nodes, or each needs its own."""

    @property
    def reply_size(self) -> int: ...
    def request_size(self, rows: int, /) -> int: ...
    def encrypt(self, secret: Any, pairs: Integers, /) -> bytes: ...
    def apply(self, public: Any, request: bytes, node: Node, /) -> bytes: ...
    def decrypt(self, secret: Any, reply: bytes, rows: int, /) -> Integers: ...


Planner = Callable[[Shape], Histograms]


def planner(settings: Settings) -> Planner:
    if settings.scheme == "rlwe":
        return lambda shape: Histogram(shape.rows, shape.candidates)
    return lambda shape: PaillierHistograms(shape, batched=settings.packing != "paillier")


class PaillierHistograms:
    """Rows are summed by bin, and bins by candidate, a block of columns in each run.

    Batched, a row's gradient and Hessian share a ciphertext, and a reply holds many candidates.
    """

    reuses_root = True  # encrypting a row costs more than adding it to a hundred bins
    public_size = public_size(DEFAULT_BITS)
    keygen = staticmethod(batch.keygen)
    load_public = staticmethod(batch.PublicKey.from_bytes)

    def __init__(self, shape: Shape, *, batched: bool) -> None:
        self._shape = shape
        self._width = min(shape.bins, MISSING) + 1  # missing values take the last place
        self._offers = 2 * self._width  # no column has more candidates
        additions = shape.columns * (shape.rows + self._width * self._offers)
        self._block = math.ceil(shape.columns / math.ceil(additions / _MOST_ADDITIONS))

        def labels(name: str, size: Any, count: int) -> batch.Array:
            return batch.clear(name, size, bound=count, fraction_bits=0)

        pairs = batch.encrypted("pairs", (shape.rows, 2), bound=2**SUM_BITS, fraction_bits=0)
        by_bin = pairs.group_sum(labels("bins", (shape.rows, self._block), MISSING), self._width)
        copies = np.arange(self._block * self._width).repeat(self._offers)
        takers = labels("takers", len(copies), shape.candidates)
        sums = by_bin.reshape(-1, 2)[copies].group_sum(takers, shape.candidates)
        runs = math.ceil(shape.columns / self._block)
        self._program = batch.compile(sums.over_runs(runs), packing="rows" if batched else "none")
        self.reply_size = self._program.sizes["result"]
        self._loaded: tuple[bytes, batch.Message] | None = None

    def request_size(self, rows: int) -> int:
        return self._program.sizes["pairs"]

    def encrypt(self, secret: Any, pairs: Integers) -> bytes:
        return bytes(self._program.encrypt(secret, "pairs", pairs))

    def apply(self, public: Any, request: bytes, node: Node) -> bytes:
        if self._loaded is None or self._loaded[0] is not request:
            self._loaded = request, self._program.load(request)
        parts = (
            self._program.run(public, pairs=self._loaded[1], **self._labels(node, start))
            for start in range(0, self._shape.columns, self._block)
        )
        return bytes(sum(parts, next(parts)).for_key_holder())

    def _labels(self, node: Node, start: int) -> dict[str, Integers]:
        """For a block of columns: each row's bin, and which candidate takes each copy of a bin."""
        codes, candidates, rows = node
        every_code = np.r_[: self._width - 1, MISSING]
        bins = np.full((self._shape.rows, self._block), -1)
        takers = np.full((self._block, self._width, self._offers), -1)
        for place, line in enumerate(codes[start : start + self._block]):
            bins[rows, place] = np.minimum(line[rows], self._width - 1)
            (own,) = np.nonzero(candidates[:, 0] == start + place)
            _, first, last = candidates[own].T
            takes = (every_code[:, None] - first) % 256 <= (last - first) % 256
            takers[place, :, : len(own)] = np.where(takes, own, -1)
        return {"bins": bins, "takers": takers.ravel()}

    def decrypt(self, secret: Any, reply: bytes, rows: int) -> Integers:
        sums = self._program.decrypt(secret, self._program.load(reply), exact=True)
        if np.abs(sums).max() >= 2**SUM_BITS:
            raise MalformedError("a histogram's sum is past what its rows allow")
        return sums.astype(np.int64)
