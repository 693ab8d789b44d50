"""`Session`'s steps on a large table, as tasks that `Workers` run here or on a cluster.

A task draws its own randomness, and returns its message together with the share that goes with it.
Only one result of a task is ever sent or kept. So a task that is run again, after a worker is lost,
repeats no mask, and no share ever has to be recomputed.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from packfed._core import engine
from packfed.he.blocks import Prepared, Seeds, batched, length, streamed
from packfed.he.scheme import Integers, Modulus, Product, Residues, Rowwise, Scheme
from packfed.models.arrays import Vector
from packfed.models.spans import MOST_JOBS, Spans, Workers
from packfed.net import Peer
from packfed.protocols.shares import Opener, Session, Shares

_SPANS_A_REPLY = 4  # whose products are summed under encryption, and then masked
_BLOCKS_A_TASK = 4  # at most
# The label holder may take every job's blocks before it answers the first.
_AHEAD = 2 * MOST_JOBS * _BLOCKS_A_TASK


@dataclass(frozen=True)
class _Keyed:
    """A plan and a key, as a task needs them."""

    modulus: Modulus
    plan: Any
    key: Any


class SpanSession(Session):
    """The row-wise product's messages are `Session`'s. The product's cover a span each."""

    def __init__(self, peer: Peer, scheme: Scheme, workers: Workers, **shape: Any) -> None:
        self._workers, self._key_seed = workers, os.urandom(32)
        super().__init__(peer, scheme, **shape)
        key = self._rowwise_keys[peer.name]
        if not workers.remote:
            self._for_rows = _Keyed(self.modulus, self._rowwise, key)
            self._for_sums = _Keyed(self.modulus, self._product, self._public)
            return
        made = (_secret_for, self._key_seed) if shape["partner"] else (_public_for, bytes(key))
        self._for_rows = workers.resident(made[0], scheme, "rowwise", (shape["terms"],), made[1])
        sizes = shape["outputs"][0], shape["rows"], shape["row_norm"]
        self._for_sums = workers.resident(
            _public_for, scheme, "product", sizes, bytes(self._public)
        )

    def _send_rowwise_key(self, peer: Peer) -> Any:
        if not self._workers.remote:
            return super()._send_rowwise_key(peer)
        assert isinstance(self._rowwise, engine.Rowwise), "only RLWE runs on a cluster"
        secret, public = self._rowwise.derive_keys(self._key_seed)
        peer.send("key", bytes(public))
        return secret

    def encrypt_rowwise(
        self, peer: Peer, factors: Callable[[slice], Integers], count: int = 1
    ) -> list[Shares]:
        plan, secret = self._rowwise, self._rowwise_keys[peer.name]
        jobs = ((factors(block),) for block in self._blocks)
        requests = self._each_block(_encrypt, jobs)
        results: list[Shares] = [[] for _ in range(count)]
        for _, block in streamed(
            self._blocks, lambda *_: peer.send("request", next(requests)), _AHEAD
        ):
            for shares in results:
                reply = peer.receive("reply", plan.reply_size(length(block)))
                with peer.blamed():
                    shares.append(plan.decrypt(secret, reply, length(block)))
        return results

    def multiply_rowwise(
        self, peer: Peer, terms: int, factors: Callable[[slice], Iterable[Integers]], count: int = 1
    ) -> list[Shares]:
        def job(block: slice) -> tuple[Any, ...]:
            request = peer.receive("request", self._rowwise.request_size(terms, length(block)))
            return request, list(factors(block))

        results: list[Shares] = [[] for _ in range(count)]
        with peer.blamed():
            answers = self._each_block(_multiply_rows, map(job, self._blocks))
            for block, answer in zip(self._blocks, answers, strict=True):
                for shares, (reply, share) in zip(results, answer, strict=True):
                    peer.send("reply", reply)
                    shares.append(self.modulus.load(share, length(block)))
        return results

    def opener(self, columns: Spans, memory: int = 0) -> Opener:
        """Only spans in this process's memory may be given any to be kept prepared in."""
        return partial(self._open_product, columns, Prepared(self._product, memory))

    def _open_product(
        self, columns: Spans, prepared: Prepared, peer: Peer, name: str, shares: Shares
    ) -> Vector:
        cuts, seeds, size = columns.cuts, Seeds(), length(self._blocks[0])
        sent: dict[int, bytes] = {}

        def send(index: int, rows: slice) -> None:
            values = self.modulus.join(shares[rows.start // size : -(-rows.stop // size)])
            sent[index] = bytes(values)
            peer.send("request", self._theirs.encrypt(self._secret, values, seeds.at(index)))

        def spans() -> Iterator[tuple[Any, ...]]:
            for index, rows in streamed(cuts, send):
                request = peer.receive("request", self._product.request_size(length(rows)))
                span = columns.argument(index)
                yield span, prepared.of(rows.start, span), request, sent.pop(index)

        jobs = (
            (self._for_sums, *(item for span in some for item in span))
            for some in batched(spans(), _SPANS_A_REPLY)
        )
        with peer.blamed():
            answers = list(self._workers.run(_multiply_spans, jobs))
        for reply, _ in answers:
            peer.send("reply", reply)
        theirs = []
        for _ in answers:
            reply = peer.receive("reply", self._theirs.reply_size)
            with peer.blamed():
                theirs.append(self._theirs.decrypt(self._secret, reply))
        peer.send(name, bytes(_sum(theirs)))
        own = [self.modulus.load(share, columns.shape[1]) for _, share in answers]
        return self._open(peer, name, _sum(own))

    def _each_block(self, step: Callable[..., Any], jobs: Iterable[Any]) -> Iterator[Any]:
        """A cluster takes several blocks in a task, since each task costs it a few milliseconds."""
        batches = batched(jobs, _BLOCKS_A_TASK if self._workers.remote else 1)
        for results in self._workers.run(_each, ((step, self._for_rows, x) for x in batches)):
            yield from results


def _secret_for(scheme: Scheme, kind: str, sizes: tuple[int, ...], seed: bytes) -> _Keyed:
    plan = getattr(scheme, kind)(*sizes)
    return _Keyed(scheme.modulus, plan, plan.derive_keys(seed)[0])


def _public_for(scheme: Scheme, kind: str, sizes: tuple[int, ...], data: bytes) -> _Keyed:
    plan = getattr(scheme, kind)(*sizes)
    return _Keyed(scheme.modulus, plan, plan.load_public(data))


def _each(step: Callable[..., Any], keyed: _Keyed, jobs: Iterable[tuple[Any, ...]]) -> list[Any]:
    return [step(keyed, *job) for job in jobs]


def _encrypt(keyed: _Keyed, factors: Integers) -> bytes:
    plan: Rowwise = keyed.plan
    return plan.encrypt(keyed.key, factors, os.urandom(32))


def _multiply_rows(
    keyed: _Keyed, request: bytes, factors: Iterable[Integers]
) -> list[tuple[bytes, bytes]]:
    plan: Rowwise = keyed.plan
    shared = (plan.share(keyed.key, plan.multiply(request, x), os.urandom(32)) for x in factors)
    return [(reply, bytes(share)) for reply, share in shared]


def _multiply_spans(keyed: _Keyed, *spans: Any) -> tuple[bytes, bytes]:
    """The masked reply and this party's share.

    Each span is followed by its prepared form or None, its request, and its share.
    """
    plan: Product = keyed.plan
    product: Any = None
    own = []
    for span, prepared, request, share in batched(spans, 4):
        columns = np.asarray(span)
        part = plan.multiply(columns if prepared is None else prepared, request)
        if product is None:
            product = part
        else:
            product += part
        own.append(keyed.modulus.load(share, columns.shape[1]).times(columns))
    reply, share = plan.share(keyed.key, product, os.urandom(32))
    return reply, bytes(_sum([share, *own]))


def _sum(parts: Sequence[Residues]) -> Residues:
    return sum(parts[1:], parts[0])
