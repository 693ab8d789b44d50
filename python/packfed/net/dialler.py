"""The dialling side: tries until the listener is there, and stops at once at a wrong one."""

import queue
import threading
import time
from collections.abc import Iterator

from packfed.errors import MalformedError, PeerError
from packfed.net import handshake, probe, rpc
from packfed.net.address import Address, Proxy
from packfed.net.channel import Channel, Switchboard, malformed
from packfed.net.identity import TLS_NAME, Certificate, Identity
from packfed.net.records import printable
from packfed.net.rpc import grpc

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_SHORTEST_TRY, _LONGEST_TRY = 2.0, 10.0
# A listener that is shutting down closes a connection too, but not several in a row.
_REFUSALS_TO_BE_SURE = 3


class Dialler:
    """A connection to `peer`, which listens at `address`."""

    def __init__(
        self,
        peer: str,
        address: Address,
        proxy: Proxy | None,
        pinned: Certificate,
        identity: Identity,
    ) -> None:
        self._peer = peer
        self._address = address
        self._proxy = proxy
        self._pinned = pinned
        self._identity = identity
        self._where = f"{peer} at {address}" + (f" (by proxy {proxy.address})" if proxy else "")
        self._connection: grpc.Channel | None = None
        self._reader: threading.Thread | None = None

    def connect(self, greeting: bytes, board: Switchboard, deadline: float) -> None:
        """Add the peer's channel to `board`."""
        context = probe.client_context(self._identity)
        pause, refusals = _FIRST_PAUSE, 0
        while True:
            board.check()
            timeout = min(max(deadline - time.monotonic(), _SHORTEST_TRY), _LONGEST_TRY)
            try:
                hop = probe.probe(self._address, self._proxy, context, self._pinned, timeout)
                return self._call(hop, greeting, board)
            except probe.OtherCertificateError as shown:
                raise self._other_certificate(str(shown)) from None
            except probe.ProxyRefusedError as answer:
                hint = "check HTTPS_PROXY and its password, and that the proxy allows this port"
                message = f"cannot reach {self._where}: the proxy answers {answer}"
                raise PeerError(message, hint) from None
            except probe.RefusedError:
                refusals += 1
                if refusals == _REFUSALS_TO_BE_SURE:
                    raise self._refused() from None
                time.sleep(_FIRST_PAUSE)
            except probe.NotYetError as cause:
                refusals, left = 0, deadline - time.monotonic()
                if left <= 0:
                    raise self._absent(str(cause)) from None
                time.sleep(min(pause, left))
                pause = min(1.5 * pause, _LONGEST_PAUSE)

    def relay(self, requests: Iterator[bytes]) -> Iterator[bytes]:
        """Another call on the same connection, for the listener to join to a second dialler's."""
        assert self._connection is not None
        call: grpc.StreamStreamMultiCallable[bytes, bytes]
        call = self._connection.stream_stream(f"/{rpc.SERVICE}/{rpc.RELAY}")
        return call(requests)

    def close(self, deadline: float) -> None:
        if self._reader is not None:
            self._reader.join(max(0.0, deadline - time.monotonic()))
        if self._connection is not None:
            self._connection.close()

    def _call(self, hop: Address, greeting: bytes, board: Switchboard) -> None:
        # What follows the greeting is known only once the listener has answered it.
        sequel: queue.SimpleQueue[Iterator[bytes]] = queue.SimpleQueue()

        def requests() -> Iterator[bytes]:
            yield greeting
            yield from sequel.get()

        self._connection = self._open(hop)
        talk: grpc.StreamStreamMultiCallable[bytes, bytes]
        talk = self._connection.stream_stream(f"/{rpc.SERVICE}/{rpc.METHOD}")
        try:
            stream = talk(requests())
            hello = handshake.decode_greeting(next(stream, b""))
            channel = Channel(board, self._peer)
            sequel.put(channel.outgoing())
        except MalformedError as error:
            raise malformed(self._peer, error) from None
        except grpc.RpcError as error:
            self._connection.close()
            details = printable(error.details() or "", 400)
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                raise probe.NotYetError(details) from None
            raise PeerError(f"{self._where} refused the call: {details}") from None
        finally:
            sequel.put(iter(()))
        if difference := handshake.disagreement(greeting, self._peer, hello):
            board.fail(difference)
        self._reader = rpc.start_reading(stream, channel)
        board.check()

    def _open(self, hop: Address) -> grpc.Channel:
        """Follow the probe's route: gRPC's own resolver and proxy rules differ from it."""
        options = [
            *rpc.options(),
            ("grpc.ssl_target_name_override", TLS_NAME),
            ("grpc.enable_http_proxy", 0),
            ("grpc.enable_retries", 0),
        ]
        if self._proxy:
            options.append(("grpc.http_connect_server", str(self._address)))
            if headers := "\n".join(f"{key}:{text}" for key, text in self._proxy.headers.items()):
                options.append(("grpc.http_connect_headers", headers))
        credentials = grpc.ssl_channel_credentials(
            self._pinned.pem, self._identity.key, self._identity.certificate.pem
        )
        scheme = "ipv6" if ":" in hop.host else "ipv4"
        return grpc.secure_channel(f"{scheme}:{hop}", credentials, options)

    def _other_certificate(self, shown: str) -> PeerError:
        return PeerError(
            f"{self._where} shows a certificate other than {self._pinned.path}",
            f"it shows {shown}, not {self._pinned.fingerprint}; check the address, get "
            f"{self._peer}'s current .crt file, and see that no proxy inspects TLS",
        )

    def _refused(self) -> PeerError:
        own = self._identity.certificate
        return PeerError(
            f"{self._where} refused this party's certificate {own.path}",
            f"{self._peer}'s job must name that same file, whose fingerprint is {own.fingerprint}",
        )

    def _absent(self, cause: str) -> PeerError:
        return PeerError(
            f"cannot reach {self._where}: {cause}",
            f"check that {self._peer} has started and that its port is open, or raise --wait",
        )
