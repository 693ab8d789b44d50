"""Two diallers talk through a listener, which joins a call from each and cannot read either."""

import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from packfed.errors import MalformedError, PackfedError, PeerError
from packfed.net import handshake, rpc
from packfed.net.channel import Channel, Switchboard, malformed
from packfed.net.identity import Certificate, Identity
from packfed.net.probe import OtherCertificateError, RefusedError
from packfed.net.rpc import grpc
from packfed.net.seal import BrokenSealError, Seal

Call = Callable[[Iterator[bytes]], Iterator[bytes]]

_NEWS_SECONDS = 2.0


class Junction:
    """The listener's part. It holds one piece at a time, so a slow reader slows its sender."""

    def __init__(self, diallers: Collection[str]) -> None:
        self._diallers = set(diallers)
        self._streams: dict[tuple[str, str], Iterator[bytes]] = {}
        self._changed = threading.Condition()

    def join(
        self, caller: str, stream: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        """What the party that `caller` names first sends to it."""
        callee = next(stream, b"").decode(errors="replace")
        context.add_callback(self._wake)
        with self._changed:
            known = caller != callee and {caller, callee} <= self._diallers
            if not known or (caller, callee) in self._streams:
                context.abort(grpc.StatusCode.PERMISSION_DENIED, "there is no such relay")
            self._streams[caller, callee] = stream
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: (callee, caller) in self._streams or not context.is_active()
            )
            theirs = self._streams.get((callee, caller), iter(()))
        with suppress(grpc.RpcError):  # the caller then sees the stream end, and names the callee
            yield from theirs

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()


class Relayed:
    """A dialler's sealed connection to `peer`, through the listener `by`."""

    def __init__(
        self, me: str, peer: str, by: str, pinned: Certificate, identity: Identity
    ) -> None:
        self._peer, self._by = peer, by
        self._pinned, self._own = pinned, identity.certificate
        self._seal = Seal(identity, pinned, server=me < peer)
        self._requests: queue.SimpleQueue[Iterator[bytes] | None] = queue.SimpleQueue()
        self._channel: Channel | None = None
        self._met = False  # if not, there is nothing to flush
        self._reader: threading.Thread | None = None

    def start(self, call: Call, greeting: bytes, board: Switchboard) -> None:
        """In the background, add the peer's channel to `board` once it is there."""
        self._send(self._peer.encode())
        stream = call(itertools.chain.from_iterable(iter(self._requests.get, None)))
        self._reader = threading.Thread(
            target=self._run,
            args=(stream, greeting, board),
            name=f"packfed-read-{self._peer}",
            daemon=True,
        )
        self._reader.start()

    def close(self, deadline: float) -> None:
        if self._reader is not None and self._met:
            self._reader.join(max(0.0, deadline - time.monotonic()))

    def _send(self, data: bytes) -> None:
        self._requests.put(iter([data]))

    def _run(self, stream: Iterator[bytes], greeting: bytes, board: Switchboard) -> None:
        try:
            self._talk(stream, greeting, board)
        except (OtherCertificateError, RefusedError, BrokenSealError, MalformedError) as error:
            self._met = True
            board.fail(self._explain(error))
            self._requests.put(None)
            with suppress(grpc.RpcError):  # the stream ends once the peer has our TLS alert
                deque(stream, maxlen=0)
        except grpc.RpcError as error:
            if not (self._channel and self._channel.over):
                board.fail(self._lost_listener(error))
        finally:
            self._requests.put(None)
            if self._channel is not None:
                self._channel.disconnected(rpc.silence())
            else:
                # It may have left on the listener's word, which is then on its way here too.
                with board.changed:
                    board.changed.wait_for(lambda: board.failure, _NEWS_SECONDS)
                hint = f"check that {self._peer} is running and that the network is up"
                board.fail(PeerError(f"lost {self._peer} before it greeted this party", hint))

    def _talk(self, stream: Iterator[bytes], greeting: bytes, board: Switchboard) -> None:
        if not self._seal.shake_hands(stream, self._send):
            return
        self._requests.put(self._seal.close(iter([greeting])))
        frames = self._seal.open(stream)
        if (first := next(frames, None)) is None:
            return
        difference = handshake.disagreement(greeting, self._peer, handshake.decode_greeting(first))
        with board.changed:
            self._met = True
            self._channel = channel = Channel(board, self._peer)
            if difference:
                board.fail(difference)
        self._requests.put(self._seal.close(channel.outgoing()))
        self._requests.put(None)
        for frame in frames:
            channel.feed(frame)

    def _explain(self, error: Exception) -> PackfedError:
        where = f"{self._peer} (through {self._by})"
        if isinstance(error, MalformedError):
            return malformed(self._peer, error)
        # The messages reach the other parties, so only the hints name a path.
        if isinstance(error, OtherCertificateError):
            return PeerError(
                f"{where} shows a certificate other than the pinned one",
                f"get {self._peer}'s current .crt file: {self._pinned.path} has the fingerprint "
                f"{self._pinned.fingerprint}",
            )
        if isinstance(error, RefusedError):
            return PeerError(
                f"{where} refused this party's certificate",
                f"{self._peer}'s job must name {self._own.path}, whose fingerprint is "
                f"{self._own.fingerprint}",
            )
        return PeerError(
            f"what {where} sent was altered on the way",
            f"try again; if it recurs, look into {self._by}'s machine",
        )

    def _lost_listener(self, error: grpc.RpcError) -> PeerError:
        if error.code() == grpc.StatusCode.PERMISSION_DENIED:
            return PeerError(
                f"{self._by} does not relay to {self._peer}",
                "every copy of the job must give an address to the same parties",
            )
        hint = f"check that {self._by} is running and that the network is up"
        return PeerError(f"lost {self._by}: {rpc.silence()}", hint)
