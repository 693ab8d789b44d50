"""A trial TLS connection, which carries no data, to learn why a listener cannot be reached.

gRPC reports a listener that refuses our certificate just as it reports a port forwarder with
nothing behind it yet. The first must end the wait, and the second must not.
"""

import http.client
import secrets
import socket
import ssl
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives import serialization

from packfed.files import writing
from packfed.net.address import Address, Proxy
from packfed.net.identity import TLS_NAME, Certificate, Identity, fingerprint
from packfed.net.records import printable

_LASTING_REFUSALS = {401, 403, 405, 407}  # of a proxy; any other status may pass


class NotYetError(Exception):
    """Nothing answers, for a reason that may pass."""


class OtherCertificateError(Exception):
    """What answers is not the pinned party. A probe gives its certificate's fingerprint."""


class ProxyRefusedError(Exception):
    """The proxy will not open a tunnel. The argument is its answer."""


class RefusedError(Exception):
    """The pinned party closed the connection on seeing our certificate."""


def client_context(identity: Identity) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # `probe` compares the certificate itself, so that it can say which one it was shown.
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    load_key(context, identity)
    return context


def load_key(context: ssl.SSLContext, identity: Identity) -> None:
    # `ssl` loads keys from files alone, so it gets a copy locked by a throw-away password.
    password = secrets.token_hex().encode()
    locked = serialization.load_pem_private_key(identity.key, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(password),
    )
    with writing(Path("a temporary file")), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "identity.pem")
        path.write_bytes(locked + identity.certificate.pem)
        context.load_cert_chain(path, password=password)


def probe(
    address: Address,
    proxy: Proxy | None,
    context: ssl.SSLContext,
    pinned: Certificate,
    timeout: float,
) -> Address:
    """The numeric address of the first hop, if the pinned party is there and accepts us."""
    try:
        with socket.create_connection(proxy.address if proxy else address, timeout) as plain:
            hop = Address(*plain.getpeername()[:2])
            if proxy:
                _tunnel(plain, address, proxy)
            with context.wrap_socket(plain, server_hostname=TLS_NAME) as secure:
                shown = fingerprint(secure.getpeercert(binary_form=True) or b"")
                if shown != pinned.fingerprint:
                    raise OtherCertificateError(shown)
                _await_acceptance(secure)
    except ssl.SSLError:
        raise NotYetError("what answers does not complete a TLS handshake") from None
    except http.client.HTTPException:
        raise NotYetError("the proxy does not answer in HTTP") from None
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise NotYetError(printable(reason.lower())) from None
    return hop


def _tunnel(plain: socket.socket, address: Address, proxy: Proxy) -> None:
    headers = "".join(f"{key}: {value}\r\n" for key, value in proxy.headers.items())
    plain.sendall(f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{headers}\r\n".encode())
    with http.client.HTTPResponse(plain, method="CONNECT") as response:
        response.begin()
    answer = printable(f"{response.status} {response.reason}", 80)
    if response.status in _LASTING_REFUSALS:
        raise ProxyRefusedError(answer)
    if response.status // 100 != 2:
        raise NotYetError(f"the proxy answers {answer}")


def _await_acceptance(secure: ssl.SSLSocket) -> None:
    """In TLS 1.3 a client is judged after its handshake; then an HTTP/2 server speaks first."""
    try:
        accepted = bool(secure.recv(1))
    except (ssl.SSLError, ConnectionError):
        accepted = False
    if not accepted:
        raise RefusedError
