"""Three or more parties with data: their roles, and their steps on a vector that two share."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packfed.he.blocks import BlockMatrix, Seeds, length, streamed
from packfed.he.scheme import Scheme
from packfed.models.arrays import Vector
from packfed.net import Link, Peer
from packfed.protocols.shares import Shares, Sharing, receive_key, send_key

Words = NDArray[np.uint64]
_SEED_BYTES = 32


@dataclass(frozen=True)
class Group:
    """The parties as `me` sees them. Partners are in order of name, and so are `peers`."""

    me: str
    holder: str
    partners: tuple[str, ...]
    peers: Mapping[str, Peer]

    @classmethod
    def of(cls, link: Link, holder: str) -> "Group":
        peers = {peer.name: peer for peer in link.peers}
        return cls(link.me, holder, tuple(sorted({link.me, *peers} - {holder})), peers)

    @property
    def first(self) -> str:
        """The partner that shares the residual with the label holder."""
        return self.partners[0]

    def scope(self, name: str | int) -> "Group":
        return replace(self, peers={key: peer.scope(name) for key, peer in self.peers.items()})


def send_mask(peer: Peer, count: int) -> Words:
    """Fresh uniform words, of which `peer` gets the seed."""
    seed = os.urandom(_SEED_BYTES)
    peer.send("seed", seed)
    return _expand(seed, count)


def receive_mask(peer: Peer, count: int) -> Words:
    return _expand(peer.receive_array("seed", np.uint8, (_SEED_BYTES,)).tobytes(), count)


def _expand(seed: bytes, count: int) -> Words:
    return np.frombuffer(hashlib.shake_256(seed).digest(8 * count), "<u8")


class GroupSession(Sharing):
    """A run's plans and fresh keys. The label holder and the first partner hold all shares.

    Each of those two has a key for the product with each other party's matrix, and each partner
    has a row-wise key.
    """

    def __init__(
        self,
        group: Group,
        scheme: Scheme,
        *,
        rows: int,
        outputs: Mapping[str, int],
        row_norm: int,
        terms: int,
    ) -> None:
        """`outputs` counts the rows of each party's matrix."""
        sizes = [outputs[name] for name in (group.me, *group.peers)]
        super().__init__(scheme, rows=rows, outputs=sizes, row_norm=row_norm, terms=terms)
        sharers = (group.holder, group.first)
        self._served = (
            dict(zip(group.peers, self._others, strict=True)) if group.me in sharers else {}
        )
        product, rowwise = group.scope("product").peers, group.scope("rowwise").peers
        self._secrets = {name: send_key(product[name], plan) for name, plan in self._served.items()}
        self._publics = {
            name: receive_key(product[name], self._product) for name in sharers if name != group.me
        }
        if group.me == group.holder:
            self._rowwise_keys = {
                name: receive_key(rowwise[name], self._rowwise) for name in rowwise
            }
        else:
            self._rowwise_keys = {group.holder: send_key(rowwise[group.holder], self._rowwise)}

    def hand_over(self, peer: Peer, shares: Shares) -> None:
        for share in shares:
            peer.send("share", bytes(share))

    def take_over(self, peer: Peer, shares: Shares) -> Shares:
        """This party's shares plus those that `peer` hands over."""
        return [self._add(peer, "share", share) for share in shares]

    def open_products(self, group: Group, name: str, matrix: BlockMatrix, shares: Shares) -> Vector:
        """Open each party's matrix times the shared vector, to that party alone.

        A further partner has no shares. It learns its matrix times each of the two, which are
        uniform but for their sum.
        """
        peers, seeds = group.peers, Seeds()

        def send(index: int, _: slice) -> None:
            for party, plan in self._served.items():
                request = plan.encrypt(self._secrets[party], shares[index], seeds.at(party, index))
                peers[party].send("request", request)

        products: dict[str, Any] = {}
        for _, block in streamed(self._laid_out, send):
            for party in self._publics:
                request = peers[party].receive("request", self._product.request_size(length(block)))
                with peers[party].blamed():
                    part = matrix.times(block, request)
                    if party in products:
                        products[party] += part
                    else:
                        products[party] = part
        parts = []
        for party, public in self._publics.items():
            with peers[party].blamed():
                reply, part = self._product.share(public, products[party], seeds.at(party, "mask"))
            peers[party].send("reply", reply)
            parts.append(part)
        if shares:
            own = zip(self._laid_out, shares, strict=True)
            parts += [share.times(matrix.clear(block)) for block, share in own]

        for party, plan in self._served.items():
            reply = peers[party].receive("reply", plan.reply_size)
            with peers[party].blamed():
                peers[party].send(name, bytes(plan.decrypt(self._secrets[party], reply)))
        result = sum(parts[1:], parts[0])
        for party in self._publics:
            result = self._add(peers[party], name, result)
        return result.centred()
