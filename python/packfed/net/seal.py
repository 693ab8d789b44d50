"""TLS 1.3 between two diallers, inside a stream that a third party carries. It does no I/O."""

import ssl
import struct
import threading
from collections.abc import Callable, Iterator

from packfed.errors import MalformedError
from packfed.net.frames import CHUNK, FRAME_LIMIT
from packfed.net.identity import Certificate, Identity, fingerprint
from packfed.net.probe import OtherCertificateError, RefusedError, load_key

_LENGTH = struct.Struct("<I")


class Seal:
    """One end of a session in which each side shows its pinned certificate.

    After `shake_hands`, one thread may `close` frames while another `open`s the peer's.
    """

    def __init__(self, identity: Identity, pinned: Certificate, *, server: bool) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False  # the one trusted certificate can vouch for no other
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=pinned.pem.decode())
        if server:
            context.num_tickets = 0
        load_key(context, identity)
        self._pinned = pinned
        self._arrived, self._leaving = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._arrived, self._leaving, server_side=server)
        self._lock = threading.Lock()  # OpenSSL's session is not for two threads at once

    def shake_hands(self, stream: Iterator[bytes], send: Callable[[bytes], None]) -> bool:
        """False if the stream ends first."""
        while True:
            try:
                self._tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                pass
            except ssl.SSLError as error:
                raise _cause(error) from None
            finally:
                if self._leaving.pending:  # after a failure, the alert that says why
                    send(self._leaving.read())
            if (data := next(stream, None)) is None:
                return False
            self._arrived.write(data)
        if fingerprint(self._tls.getpeercert(binary_form=True) or b"") != self._pinned.fingerprint:
            raise OtherCertificateError
        return True

    def close(self, frames: Iterator[bytes]) -> Iterator[bytes]:
        """Each frame after its length, encrypted, in pieces of at most a chunk."""
        for frame in frames:
            with self._lock:
                self._tls.write(_LENGTH.pack(len(frame)) + frame)
                sealed = self._leaving.read()
            yield from (sealed[start : start + CHUNK] for start in range(0, len(sealed), CHUNK))

    def open(self, stream: Iterator[bytes]) -> Iterator[bytes]:
        """The peer's frames, until the stream ends."""
        while (head := self._read(stream, _LENGTH.size)) is not None:
            (size,) = _LENGTH.unpack(head)
            if size > FRAME_LIMIT:
                raise MalformedError(f"a frame has {size:,} bytes")
            if (frame := self._read(stream, size)) is None:
                return
            yield frame

    def _read(self, stream: Iterator[bytes], size: int) -> bytes | None:
        parts = []
        while size:
            try:
                with self._lock:
                    part = self._tls.read(size)
            except ssl.SSLWantReadError:
                if (data := next(stream, None)) is None:
                    return None
                with self._lock:
                    self._arrived.write(data)
                continue
            except ssl.SSLError as error:
                raise _cause(error) from None
            if not part:
                return None
            parts.append(part)
            size -= len(part)
        return b"".join(parts)


class BrokenSealError(Exception):
    """What arrived is not what the other end sent."""


def _cause(error: ssl.SSLError) -> Exception:
    if isinstance(error, ssl.SSLCertVerificationError):
        return OtherCertificateError()
    reason = error.reason or ""
    refused = "ALERT" in reason and ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason)
    return RefusedError() if refused else BrokenSealError()
