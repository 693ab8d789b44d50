"""The link's decoders: frames alone and in sequence, the greeting, every record, and arrays."""

import contextlib
import io
from collections.abc import Iterator
from functools import partial
from importlib import import_module

import atheris
import numpy as np

import documents
import harness

with atheris.instrument_imports(include=["packfed"]):
    import packfed.runs.check
    import packfed.runs.predict
    import packfed.runs.resume  # noqa: F401 - these modules define the records
    from packfed.errors import JointError, MalformedError, PeerError
    from packfed.job.protocols import PROTOCOLS
    from packfed.net import frames, handshake, records
    from packfed.net.channel import Channel, Switchboard
    from packfed.net.seal import Seal

    for protocol in PROTOCOLS:
        import_module(f"packfed.runs.methods.{protocol}")

OWN = handshake.greeting("bank", {"job.l2": 1.0})
THEIRS = handshake.greeting("telco", {"job.l2": 1.0, "parties": ["bank", {"name": None}]})
TYPES = [np.bool_, np.uint8, np.int32, np.uint64, np.float32, np.float64]
BETWEEN_FRAMES = b"\xfe\xfe"


def frame(data: bytes) -> None:
    found = frames.decode(data)
    assert isinstance(found, frames.Abort) or frames.encode(found) == data


def stream(data: bytes) -> None:
    board = Switchboard()
    channel = Channel(board, "telco")
    for each in data.split(BETWEEN_FRAMES):
        channel.feed(each)
    channel.feed(frames.encode(frames.Done()))  # or `receive` would wait for more
    try:
        while True:
            assert len(channel.receive("step", 64)) <= 64
    except (PeerError, JointError) as error:
        assert error.message.isprintable()  # noqa: PT017


def greeting(data: bytes) -> None:
    error = handshake.disagreement(OWN, "telco", handshake.decode_greeting(data))
    assert error is None or error.message.isprintable()


def array(data: bytes) -> None:
    if len(data) >= 3:
        kind, shape, body = TYPES[data[0] % len(TYPES)], tuple(data[1:3]), data[3:]
        found = records.decode_array(kind, shape, body)
        assert np.isfinite(found).all()
        assert records.encode_array(found) == body


def sealed(data: bytes) -> None:
    """What a relayed peer put inside TLS, which OpenSSL has already taken off."""
    seal = Seal.__new__(Seal)
    seal._tls, seal._lock = io.BytesIO(data), contextlib.nullcontext()
    found = list(seal.open(iter(())))
    assert data.startswith(b"".join(len(each).to_bytes(4, "little") + each for each in found))


def record(kind: type[records.Record], data: bytes) -> None:
    found = records.decode_record(kind, data)
    assert records.decode_record(kind, records.encode_record(found)) == found


def example(kind: type[records.Record]) -> bytes:
    values = {int: 1, float: 1.0, bool: True}
    fields = {name: values.get(f.annotation, "0" * 32) for name, f in kind.model_fields.items()}
    return kind.model_construct(**fields).model_dump_json(warnings=False).encode()


RECORDS = records.Record.__subclasses__()
DECODERS = [frame, stream, greeting, array, sealed, *(partial(record, kind) for kind in RECORDS)]


def seeds() -> Iterator[bytes]:
    abort = frames.Abort(fault="joint", message="no shared ids", hint="check the ids")
    each = [*frames.split("step", b"abc"), frames.Credit(0), frames.Stalled(), frames.Done(), abort]
    encoded = [frames.encode(one) for one in [*each, frames.More(memoryview(b"x"))]]
    for data in encoded:
        yield b"\0" + data
        yield b"\1" + encoded[0] + BETWEEN_FRAMES + data
        yield b"\4" + 2 * (len(data).to_bytes(4, "little") + data)
    yield b"\2" + THEIRS
    for number, kind in enumerate(TYPES):
        yield bytes([3, number, 1, 2]) + records.encode_array(np.ones(2, kind))
    for number, kind in enumerate(RECORDS, len(DECODERS) - len(RECORDS)):
        yield bytes([number]) + example(kind)


def target(data: bytes) -> None:
    if data:
        with contextlib.suppress(MalformedError):
            DECODERS[data[0] % len(DECODERS)](data[1:])


if __name__ == "__main__":
    harness.run(target, seeds(), documents.mutate)
