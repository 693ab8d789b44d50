"""The listening side. Until a pinned party has greeted it, nothing that arrives has any effect."""

import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from cryptography import x509

from packfed.errors import InputError, MalformedError
from packfed.net import handshake, rpc
from packfed.net.address import Address
from packfed.net.channel import Channel, Switchboard
from packfed.net.identity import Certificate, Identity
from packfed.net.relay import Junction
from packfed.net.rpc import grpc

_SPARE_WORKERS = 4  # for calls that are about to be refused


class Listener:
    """Accepts each of `callers` once, in the background, and adds its channel to `board`.

    It relays between any two of `relayed`. Those of `callers` that are `visitors` may call any
    number of times: each call gets a board of its own, which is given to `admit`.
    """

    def __init__(
        self,
        binding: Address,
        identity: Identity,
        callers: Mapping[str, Certificate],
        relayed: Collection[str],
        greeting: bytes,
        board: Switchboard,
        visitors: Collection[str],
        admit: Callable[[Switchboard], None],
    ) -> None:
        self._names = {certificate.content: name for name, certificate in callers.items()}
        self._greeting = greeting
        self._board = board
        self._visitors, self._admit_visit = visitors, admit
        self._seen: set[str] = set()
        self._junction = Junction(relayed)
        # Only a limit: a thread starts when a call needs it. A visitor's last call may linger.
        calls = len(callers) + len(visitors) + len(relayed) ** 2
        self._workers = ThreadPoolExecutor(calls + _SPARE_WORKERS, "packfed-listen")
        methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            rpc.METHOD: grpc.stream_stream_rpc_method_handler(self._talk),
            rpc.RELAY: grpc.stream_stream_rpc_method_handler(self._relay),
        }
        self._server = grpc.server(
            self._workers,
            [grpc.method_handlers_generic_handler(rpc.SERVICE, methods)],
            # By default two listeners would share a port, and each get some of the calls.
            options=[*rpc.options(), ("grpc.so_reuseport", 0)],
        )
        credentials = grpc.ssl_server_credentials(
            [(identity.key, identity.certificate.pem)],
            root_certificates=b"".join(certificate.pem for certificate in callers.values()),
            require_client_auth=True,
        )
        try:
            self.port = self._server.add_secure_port(str(binding), credentials)
        except RuntimeError:
            raise InputError(
                f"cannot listen on {binding}: {_why_not(binding)}",
                "stop whatever uses the port, or choose another with --listen HOST:PORT",
            ) from None
        self._server.start()

    def unseen(self) -> list[str]:
        """The callers that have never called."""
        with self._board.changed:
            return sorted(set(self._names.values()) - self._seen)

    def wait_for_all(self, deadline: float) -> None:
        """Wait until every caller has called, even after a failure."""
        with self._board.changed:
            left = min(deadline - time.monotonic(), threading.TIMEOUT_MAX)
            self._board.changed.wait_for(lambda: not self.unseen(), left)

    def close(self, deadline: float) -> None:
        self._server.stop(max(0.0, deadline - time.monotonic())).wait()
        self._workers.shutdown(wait=False)

    def _talk(self, stream: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        channel = self._admit(stream, context)
        reader = rpc.start_reading(stream, channel)
        yield self._greeting
        yield from channel.outgoing()
        # The dialler ends its stream on reading our last frame; to close sooner might lose that.
        reader.join(rpc.FLUSH_SECONDS)

    def _relay(self, stream: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        yield from self._junction.join(self._caller(context), stream, context)

    def _caller(self, context: grpc.ServicerContext) -> str:
        (pem,) = cast("list[bytes]", context.auth_context()["x509_pem_cert"])
        name = self._names.get(x509.load_pem_x509_certificate(pem))
        if name is None:
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "the certificate is not pinned")
        return name

    def _admit(self, stream: Iterator[bytes], context: grpc.ServicerContext) -> Channel:
        name = self._caller(context)
        try:
            hello = handshake.decode_greeting(next(stream, b""))
        except MalformedError:
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "the greeting is malformed")
        claimed = hello.party if isinstance(hello, handshake.Hello) else name
        if claimed != name and claimed in self._names.values():
            context.abort(grpc.StatusCode.PERMISSION_DENIED, f"the certificate is {name}'s")
        error = handshake.disagreement(self._greeting, name, hello)
        with self._board.changed:
            if self._board.failure is not None and name in self._seen:
                # It has come back for the next run, so it should go on trying.
                context.abort(grpc.StatusCode.UNAVAILABLE, "it is stopping")
            if name in self._board.channels:
                context.abort(grpc.StatusCode.PERMISSION_DENIED, f"{name} is already connected")
            self._seen.add(name)
            board = Switchboard() if name in self._visitors else self._board
            channel = Channel(board, name)
            if error is not None:
                board.fail(error)
            if board is not self._board:
                self._admit_visit(board)
            elif board.notice is not None:
                channel.abort(board.notice)
        return channel


def _why_not(binding: Address) -> str:
    """The system's reason, which gRPC keeps to its log."""
    host = "" if binding.host == "::" else binding.host
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind((host, binding.port))
    except OSError as error:
        return (error.strerror or str(error)).lower()
    return "the port is not free"
