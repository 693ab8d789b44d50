"""What a protocol sees of another party."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import DTypeLike, NDArray
from pydantic import BaseModel

from packfed.errors import MalformedError
from packfed.net import records
from packfed.net.channel import Channel, malformed
from packfed.net.records import RECORD_LIMIT, R


class Peer:
    """Named messages to and from one party, whatever carries them.

    Messages are read in the order in which they were sent; another name than the expected one is
    a `PeerError`. One thread may send while another receives.

    `send` queues the payload uncopied and returns, so sending overlaps with computing. It first
    waits while `channel.WINDOW` bytes are queued, unless the peer is itself waiting on the link.
    So parties that all send before they read never deadlock: each keeps its own surplus in
    memory, and none ever holds more than one window unread from a peer.
    """

    def __init__(self, channel: Channel, prefix: str = "") -> None:
        self._channel = channel
        self._prefix = prefix

    @property
    def name(self) -> str:
        return self._channel.peer

    @property
    def bytes_sent(self) -> int:
        """The size of all messages to this party so far, in every scope, frame headers included."""
        return self._channel.bytes_sent

    def scope(self, name: str | int) -> "Peer":
        """The same party, with `name/` before each message's name, unless `name` is empty."""
        return self if name == "" else Peer(self._channel, f"{self._prefix}{name}/")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Decode this party's bytes: a `MalformedError` becomes a `PeerError` that names it."""
        try:
            yield
        except MalformedError as error:
            raise malformed(self.name, error) from None

    def send(self, name: str, payload: bytes) -> None:
        self._channel.send(self._prefix + name, payload)

    def receive(self, name: str, limit: int) -> bytes:
        """The next message, refused at its first frame if it is longer than `limit` bytes."""
        return self._channel.receive(self._prefix + name, limit)

    def exchange(self, name: str, payload: bytes, limit: int) -> bytes:
        self.send(name, payload)
        return self.receive(name, limit)

    def send_record(self, name: str, record: BaseModel) -> None:
        self.send(name, records.encode_record(record))

    def receive_record(self, name: str, kind: type[R], limit: int = RECORD_LIMIT) -> R:
        with self.blamed():
            return records.decode_record(kind, self.receive(name, limit))

    def exchange_record(self, name: str, record: R, limit: int = RECORD_LIMIT) -> R:
        self.send_record(name, record)
        return self.receive_record(name, type(record), limit)

    def send_array(self, name: str, array: NDArray[Any]) -> None:
        self.send(name, records.encode_array(array))

    def receive_array(self, name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> NDArray[Any]:
        """A read-only array of exactly this type and shape; floats are finite."""
        data = self.receive(name, records.array_size(dtype, shape))
        with self.blamed():
            return records.decode_array(dtype, shape, data)

    def exchange_array(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """Send `array`, and receive one of the same type and shape."""
        self.send_array(name, array)
        return self.receive_array(name, array.dtype, array.shape)
