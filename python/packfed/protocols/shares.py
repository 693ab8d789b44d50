"""Two parties' steps on a vector that exists only as additive shares, one residue a row."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from packfed.he.blocks import BlockMatrix, Seeds, cut, length, streamed
from packfed.he.scheme import IntegerMatrix, Integers, Keyed, Residues, Scheme
from packfed.models.arrays import Vector
from packfed.models.spans import Spans
from packfed.net import Peer

Shares = list[Residues]  # one for each block
Opener = Callable[[Peer, str, Shares], Vector]  # as `open_product`, for one matrix


class Sharing:
    """A run's plans, and the steps that any two of its parties take alike.

    A table that fills at most half a ciphertext is laid out several times side by side, each copy
    taking some of the terms. Shares then have that many parts for each row, and the product with
    as many copies of the matrix adds them up.
    """

    def __init__(
        self, scheme: Scheme, *, rows: int, outputs: Sequence[int], row_norm: int, terms: int
    ) -> None:
        """`outputs` counts the rows of this party's matrix, and then of each other's."""
        self.modulus, self._rows = scheme.modulus, rows
        self._rowwise = scheme.rowwise(terms)
        self._rowwise_keys: dict[str, Any] = {}  # by peer: a partner's secret, or its public key
        self._copies = copies = max(1, self._rowwise.block // rows)
        norm = math.ceil(row_norm * math.sqrt(copies))
        self._product, *self._others = (scheme.product(n, copies * rows, norm) for n in outputs)
        plans = (self._product, *self._others)
        size = math.lcm(self._rowwise.block, *(plan.block for plan in plans))
        self._blocks, self._laid_out = cut(rows, size), cut(copies * rows, size)

    def unit(self, column_unit: int) -> int:
        """The scale of each of two factors, such that a sum over all rows cannot wrap.

        A shared vector's root mean square is at most unit^2, and a column's `column_unit`, so by
        Cauchy-Schwarz the sum is at most rows * unit^2 * column_unit. That is kept to 7/8 of t/2,
        which leaves room for rounding and for the interpolation's error.
        """
        return math.isqrt(7 * self.modulus.value // (16 * self._rows * column_unit))

    def matrix(self, matrix: IntegerMatrix, memory: int = 0) -> BlockMatrix:
        """For a product, with up to `memory` bytes of it kept prepared."""
        laid_out: Any = matrix if self._copies == 1 else np.tile(matrix, self._copies)
        return BlockMatrix(self._product, laid_out, memory)

    def as_shares(self, values: Integers) -> Shares:
        """This party's own term of a sum of two vectors."""
        laid_out = self._lay_out(values[None])[0]
        return [self.modulus.encode(laid_out[block]) for block in self._laid_out]

    def encrypt_rowwise(
        self, peer: Peer, factors: Callable[[slice], Integers], count: int = 1
    ) -> list[Shares]:
        """The partner's shares of `count` row-wise products with the same factors of its own."""
        plan, secret, seeds = self._rowwise, self._rowwise_keys[peer.name], Seeds()

        def send(index: int, _: slice) -> None:
            own = self._lay_out(factors(self._blocks[index]))
            peer.send("request", plan.encrypt(secret, own, seeds.at(index)))

        results: list[Shares] = [[] for _ in range(count)]
        for _, block in streamed(self._laid_out, send):
            for shares in results:
                reply = peer.receive("reply", plan.reply_size(length(block)))
                with peer.blamed():
                    shares.append(plan.decrypt(secret, reply, length(block)))
        return results

    def multiply_rowwise(
        self, peer: Peer, terms: int, factors: Callable[[slice], Iterable[Integers]], count: int = 1
    ) -> list[Shares]:
        """The label holder's shares of them. `factors` gives a block's factors for each."""
        plan, public, seeds = self._rowwise, self._rowwise_keys[peer.name], Seeds()
        results: list[Shares] = [[] for _ in range(count)]
        for index, block in enumerate(self._blocks):
            size = plan.request_size(-(-terms // self._copies), self._copies * length(block))
            request = peer.receive("request", size)
            for number, (shares, own) in enumerate(zip(results, factors(block), strict=True)):
                with peer.blamed():
                    product = plan.multiply(request, self._lay_out(own))
                    reply, share = plan.share(public, product, seeds.at(index, number))
                peer.send("reply", reply)
                shares.append(share)
        return results

    def send_total(self, peer: Peer, name: str, shares: Shares) -> None:
        """Let the other party open the sum over all rows."""
        peer.send(name, bytes(_total(shares)))

    def open_total(self, peer: Peer, name: str, shares: Shares) -> float:
        return float(self._open(peer, name, _total(shares))[0])

    def _lay_out(self, factors: Integers) -> Integers:
        if self._copies == 1:
            return factors
        padded = np.pad(factors, [(0, -len(factors) % self._copies), (0, 0)])
        return padded.reshape(-1, self._copies * factors.shape[1])

    def _open(self, peer: Peer, name: str, own: Residues) -> Vector:
        return self._add(peer, name, own).centred()

    def _add(self, peer: Peer, name: str, own: Residues) -> Residues:
        data = peer.receive(name, len(bytes(own)))
        with peer.blamed():
            return own + self.modulus.load(data, len(own))


class Session(Sharing):
    """Two parties' plans and fresh keys.

    The partner holds the row-wise key, and each party the key of the product with the other's
    matrix.
    """

    def __init__(
        self,
        peer: Peer,
        scheme: Scheme,
        *,
        rows: int,
        outputs: tuple[int, int],
        row_norm: int,
        terms: int,
        partner: bool,
    ) -> None:
        super().__init__(scheme, rows=rows, outputs=outputs, row_norm=row_norm, terms=terms)
        [self._theirs] = self._others
        self._secret = send_key(peer.scope("product"), self._theirs)
        if partner:
            self._rowwise_keys[peer.name] = self._send_rowwise_key(peer.scope("rowwise"))
        self._public = receive_key(peer.scope("product"), self._product)
        if not partner:
            self._rowwise_keys[peer.name] = receive_key(peer.scope("rowwise"), self._rowwise)

    def _send_rowwise_key(self, peer: Peer) -> Any:
        return send_key(peer, self._rowwise)

    def opener(self, columns: Spans, memory: int = 0) -> Opener:
        matrix = self.matrix(columns.head(len(columns)), memory)
        return lambda peer, name, shares: self.open_product(peer, name, matrix, shares)

    def open_product(self, peer: Peer, name: str, matrix: BlockMatrix, shares: Shares) -> Vector:
        """Open each party's matrix times the shared vector, to that party alone."""
        own, theirs = self.share_product(peer, matrix, shares)
        peer.send(name, bytes(theirs))
        return self._open(peer, name, own)

    def share_product(
        self, peer: Peer, matrix: BlockMatrix, shares: Shares
    ) -> tuple[Residues, Residues]:
        """Shares of this party's matrix times the shared vector, and of the other party's."""
        seeds = Seeds()

        def send(index: int, _: slice) -> None:
            peer.send("request", self._theirs.encrypt(self._secret, shares[index], seeds.at(index)))

        product: Any = None
        for _, block in streamed(self._laid_out, send):
            request = peer.receive("request", self._product.request_size(length(block)))
            with peer.blamed():
                part = matrix.times(block, request)
                if product is None:
                    product = part
                else:
                    product += part
        with peer.blamed():  # a request may turn out to be under another key
            reply, result = self._product.share(self._public, product, seeds.at("mask"))
        peer.send("reply", reply)
        for block, share in zip(self._laid_out, shares, strict=True):
            result += share.times(matrix.clear(block))

        reply = peer.receive("reply", self._theirs.reply_size)
        with peer.blamed():
            return result, self._theirs.decrypt(self._secret, reply)


def _total(shares: Sequence[Residues]) -> Residues:
    return sum((share.total() for share in shares[1:]), shares[0].total())


def send_key(peer: Peer, plan: Keyed) -> Any:
    secret, public = plan.keygen()
    peer.send("key", bytes(public))
    return secret


def receive_key(peer: Peer, plan: Keyed) -> Any:
    data = peer.receive("key", plan.public_size)
    with peer.blamed():
        return plan.load_public(data)
