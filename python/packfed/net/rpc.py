"""What the listener and the dialler share: gRPC, its settings, and reading a stream."""

import os
import threading
from collections.abc import Iterator

from packfed.net.channel import Channel
from packfed.net.frames import FRAME_LIMIT

# gRPC's core logs every refused connection to standard error. It reads this as it is loaded.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc as grpc

SERVICE, METHOD, RELAY = "packfed.Link", "Talk", "Relay"

# gRPC's own threads send and answer pings, with no need of Python's lock. So a peer that computes
# for hours is waited for, and one that is frozen or cut off is noticed within the sum of these.
PING_SECONDS = 10.0
SILENCE_SECONDS = 40.0
# A ping queues behind the data in flight, which gRPC would let grow to fill a proxy's buffers. This
# much drains within the silence at 1 Mbit/s, and allows 600 Mbit/s across a round trip of 40 ms.
IN_FLIGHT = 3 << 20
# How long a party that leaves waits for its last frame to be taken.
FLUSH_SECONDS = 5.0


def options() -> list[tuple[str, int | str]]:
    return [
        ("grpc.max_receive_message_length", FRAME_LIMIT),
        ("grpc.http2.bdp_probe", 0),
        ("grpc.http2.lookahead_bytes", IN_FLIGHT),
        ("grpc.keepalive_time_ms", int(1000 * PING_SECONDS)),
        ("grpc.keepalive_timeout_ms", int(1000 * SILENCE_SECONDS)),
        ("grpc.http2.ping_timeout_ms", int(1000 * SILENCE_SECONDS)),
        ("grpc.http2.max_pings_without_data", 0),  # no limit
        ("grpc.http2.max_ping_strikes", 0),  # no limit
    ]


def silence() -> str:
    return f"the connection closed, or was silent for {SILENCE_SECONDS:g} s"


def start_reading(stream: Iterator[bytes], channel: Channel) -> threading.Thread:
    """Feed `channel` from `stream`, in a thread that ends with the stream."""

    def read() -> None:
        try:
            for frame in stream:
                channel.feed(frame)
        except grpc.RpcError:
            pass  # A listener is told no reason, and a dialler's says no more than `silence`.
        finally:
            channel.disconnected(silence())

    reader = threading.Thread(target=read, name=f"packfed-read-{channel.peer}", daemon=True)
    reader.start()
    return reader
