"""The two kinds of encrypted array: a `Message` may be sent, and a `Result` may not."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from packfed import devices
from packfed._core.paillier import Ciphertexts
from packfed.batch import fixed
from packfed.batch.graph import Node
from packfed.batch.keys import PublicKey, public_size
from packfed.batch.layout import NONE
from packfed.batch.reserve import Plan
from packfed.errors import InputError, MalformedError

MAGIC = b"PFB\x01"
HEADER = struct.Struct("<4s8sIB")  # magic, the program's digest, the name's index, is it a reply


@dataclass(frozen=True, eq=False)
class Port:
    """An encrypted input or an output of one program, and its wire forms."""

    name: str
    index: int
    node: Node
    plan: Plan
    digest: bytes
    key_bits: int

    @property
    def is_output(self) -> bool:
        return self.name in self.plan.replies

    def count(self, reply: bool) -> int:
        return (self.plan.replies if reply else self.plan.lowered.placed)[self.name].count

    def size(self, reply: bool) -> int:
        return HEADER.size + public_size(self.key_bits) + self.count(reply) * self.key_bits // 4

    def check_raw(self) -> None:
        if self.plan.packed:
            raise InputError(
                f"{self.name} is packed, and other libraries put one value in each ciphertext",
                'compile with packing="none"',
            )

    def result_slots(self) -> fixed.Indices:
        """Where each value sits among all the slots of a reply."""
        layout, placed = self.plan.lowered.layout, self.plan.lowered.placed[self.name]
        slots = placed.places(placed.span)[:, None] * layout.item_slots
        return layout.from_items(slots + np.arange(layout.item_slots), self.node.shape)

    def open(self, slots: fixed.Fixed) -> fixed.Fixed:
        """The values among a reply's decrypted slots."""
        values = slots[self.result_slots().ravel()]
        if fixed.largest(values) > self.node.limit:
            raise MalformedError(f"a value of {self.name} is past what its inputs' bounds allow")
        return values.reshape(self.node.shape)


class Message:
    """Ciphertexts that are safe to send. `bytes(message)` is what `Program.load` reads."""

    def __init__(self, port: Port, key: PublicKey, payload: bytes, *, reply: bool) -> None:
        self._port, self._key, self._payload, self._reply = port, key, payload, reply

    @property
    def name(self) -> str:
        """The input or output that it holds."""
        return self._port.name

    @property
    def key(self) -> PublicKey:
        """The key that it is encrypted under."""
        return self._key

    @cached_property
    def _ciphertexts(self) -> Ciphertexts:
        return self._key._core.load(self._payload)

    def __bytes__(self) -> bytes:
        header = HEADER.pack(MAGIC, self._port.digest, self._port.index, self._reply)
        return header + bytes(self._key) + self._payload

    def raw(self) -> list[int]:
        """The ciphertexts as integers modulo n^2, for other Paillier libraries."""
        self._port.check_raw()
        size = self._key.bits // 4
        starts = range(0, len(self._payload), size)
        return [int.from_bytes(self._payload[start : start + size], "little") for start in starts]


class Result:
    """What a run computed. It betrays the evaluator's data until it leaves by one of its exits."""

    def __init__(
        self, port: Port, key: PublicKey, ciphertexts: Ciphertexts, runs: int, device: str
    ) -> None:
        self._device = device
        self._port, self._key, self._ciphertexts, self._runs = port, key, ciphertexts, runs

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Result is not safe to send; call for_key_holder() or for_evaluator()")

    @devices.on_its_device
    def __add__(self, other: Result) -> Result:
        """The sum of two runs of an output made with `over_runs`."""
        if not isinstance(other, Result):
            return NotImplemented
        port, runs = self._port, self._runs + other._runs
        if (port.digest, port.name) != (other._port.digest, other._port.name):
            raise InputError("only results of the same program and output can be added")
        if self._key != other._key:
            raise MalformedError(f"two runs of {port.name} are encrypted under different keys")
        room = port.node.detail if port.node.operation == "runs" else 1
        if runs > room:
            raise InputError(
                f"{port.name} has room for {room} run(s), not {runs}",
                "declare the most that will be added with over_runs()",
            )
        count = len(self._ciphertexts)
        both, indices = self._ciphertexts.concatenate([other._ciphertexts]), np.arange(2 * count)
        return Result(
            port, self._key, both.sums(indices, indices % count, count), runs, self._device
        )

    def __radd__(self, zero: int) -> Result:
        """So that `sum` takes results."""
        return self if isinstance(zero, int) and zero == 0 else NotImplemented

    @devices.on_its_device
    def for_evaluator(self) -> Message:
        """For a party that does not have the secret key, to go on computing with.

        Never give this to the key holder: by-products are not masked.
        """
        return Message(self._port, self._key, self._ciphertexts.for_evaluator(), reply=False)

    @devices.on_its_device
    def for_key_holder(self) -> Message:
        """For decryption: re-randomised at full length, with every by-product masked."""
        plan = self._port.plan
        reply, ciphertexts = plan.replies[self._port.name], self._ciphertexts
        if reply.joined > 1:
            indices = np.arange(reply.count * reply.joined).reshape(reply.count, -1)[:, ::-1]
            indices = np.where(indices < len(ciphertexts), indices, NONE)
            ciphertexts = ciphertexts.shift_add(indices, reply.slots // reply.joined * plan.width)
        # Where nothing needs a mask, the slots that hold no result are zero.
        is_result = np.full(reply.count * reply.slots, not reply.masked)
        is_result[self._port.result_slots()] = True
        payload = ciphertexts.for_key_holder((reply.slots, plan.width), is_result)
        return Message(self._port, self._key, payload, reply=True)
