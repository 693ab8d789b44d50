"""The two ends of a product of the partner's encrypted matrix and the label holder's cleartext one.

Each ends with an additive share of it. Matrices are residues, row by row.
"""

import os

from packfed._core.diagonal import Diagonals, Plan
from packfed._core.engine import Residues
from packfed.net import Peer


class KeyHolder:
    def __init__(self, peer: Peer, plan: Plan) -> None:
        self.plan, self._peer = plan, peer
        self._secret, public = plan.keygen()
        peer.send("key", bytes(public))

    def send(self, matrix: Residues) -> None:
        self._peer.send("request", self.plan.encrypt(self._secret, matrix, os.urandom(32)))

    def share(self, *, transposed: bool = False) -> Residues:
        reply = self._peer.receive("reply", self.plan.reply_size)
        with self._peer.blamed():
            return self.plan.decrypt(self._secret, reply, transposed)


class Evaluator:
    def __init__(self, peer: Peer, plan: Plan) -> None:
        self.plan, self._peer = plan, peer
        with peer.blamed():
            self._public = plan.load_public(peer.receive("key", plan.public_size))

    def receive(self) -> Diagonals:
        request = self._peer.receive("request", self.plan.request_size)
        with self._peer.blamed():
            return self.plan.load(self._public, request)

    def transposed(self, matrix: Diagonals) -> Diagonals:
        return self.plan.transpose(self._public, matrix)

    def share(self, matrix: Diagonals, factor: Residues) -> Residues:
        reply, share = self.plan.multiply(self._public, matrix, factor, os.urandom(32))
        self._peer.send("reply", reply)
        return share
