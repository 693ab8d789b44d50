"""The frames that follow the handshake: a tag byte, then a body. docs/link.md has the layout."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from packfed.errors import MalformedError
from packfed.net.records import RECORD_LIMIT, Record, decode_record, encode_record

CHUNK = 1 << 20
NAME_LIMIT = 512

_START, _MORE, _CREDIT, _STALLED, _ABORT, _DONE = (bytes([tag]) for tag in range(1, 7))
_START_HEAD = struct.Struct("<cQH")
_CREDIT_FORM = struct.Struct("<cQ")

FRAME_LIMIT = _START_HEAD.size + NAME_LIMIT + CHUNK


@dataclass(frozen=True)
class Start:
    """The beginning of the message `name`, which is `size` bytes in all."""

    name: str
    size: int
    chunk: memoryview


@dataclass(frozen=True)
class More:
    """The next part of the message that is under way."""

    chunk: memoryview


@dataclass(frozen=True)
class Credit:
    """The receiver has read this much, so the sender may send as much again."""

    amount: int


@dataclass(frozen=True)
class Stalled:
    """The receiver is itself waiting, so `send` must not wait for it."""


class Abort(Record):
    """The sender has failed. A joint fault is every party's own."""

    fault: Literal["own", "joint"]
    message: str
    hint: str | None = None


@dataclass(frozen=True)
class Done:
    """The sender has read all that it expected, and has no more messages."""


Part = Start | More
Frame = Part | Credit | Stalled | Abort | Done


def split(name: str, payload: bytes) -> Iterator[Part]:
    """The parts of a message, as views of `payload`."""
    if len(name.encode()) > NAME_LIMIT:
        raise ValueError(f"the message name {name!r} is over {NAME_LIMIT} bytes")
    view = memoryview(payload)
    yield Start(name, len(view), view[:CHUNK])
    for offset in range(CHUNK, len(view), CHUNK):
        yield More(view[offset : offset + CHUNK])


def size(part: Part) -> int:
    """The length of `encode(part)`."""
    head = _START_HEAD.size + len(part.name.encode()) if isinstance(part, Start) else len(_MORE)
    return head + len(part.chunk)


def encode(frame: Frame) -> bytes:
    match frame:
        case Start():
            name = frame.name.encode()
            return b"".join([_START_HEAD.pack(_START, frame.size, len(name)), name, frame.chunk])
        case More():
            return _MORE + frame.chunk
        case Credit():
            return _CREDIT_FORM.pack(_CREDIT, frame.amount)
        case Stalled():
            return _STALLED
        case Abort():
            return _ABORT + encode_record(frame)
        case Done():
            return _DONE


def decode(data: bytes) -> Frame:
    """The frame in `data`; a part's chunk is a view of it."""
    tag = data[:1]
    if tag == _START and len(data) >= _START_HEAD.size:
        return _decode_start(data)
    if tag == _MORE and 1 < len(data) <= 1 + CHUNK:
        return More(memoryview(data)[1:])
    if tag == _CREDIT and len(data) == _CREDIT_FORM.size:
        return Credit(_CREDIT_FORM.unpack(data)[1])
    if tag == _ABORT and len(data) <= RECORD_LIMIT:
        return decode_record(Abort, data[1:])
    if data == _STALLED:
        return Stalled()
    if data == _DONE:
        return Done()
    raise MalformedError(f"no frame has the tag {tag.hex() or 'none'} and {len(data):,} bytes")


def _decode_start(data: bytes) -> Start:
    _, total, name_size = _START_HEAD.unpack_from(data)
    end = _START_HEAD.size + name_size
    if name_size > NAME_LIMIT or len(data) != end + min(total, CHUNK):
        raise MalformedError("a message's first frame disagrees with its own lengths")
    try:
        name = data[_START_HEAD.size : end].decode()
    except UnicodeDecodeError:
        raise MalformedError("a message's name is not UTF-8") from None
    return Start(name, total, memoryview(data)[end:])
