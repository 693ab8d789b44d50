"""Where a party listens, and the proxy through which a dialler reaches it."""

import base64
import ipaddress
import urllib.request
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from packfed.errors import InputError
from packfed.job.schema import ADDRESS


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Proxy:
    """An HTTP proxy, and the headers of a CONNECT request to it."""

    address: Address
    headers: dict[str, str] = field(repr=False)


def parse_address(text: str) -> Address:
    match = ADDRESS.fullmatch(text)
    if not match or int(match[3]) >= 1 << 16:
        raise InputError(f"{text!r} is not an address", "write HOST:PORT, as in bank.example:7401")
    return Address(match[1] or match[2], int(match[3]))


def default_binding(address: Address) -> Address:
    """A loopback address itself; otherwise its port on every interface, to work behind NAT."""
    if address.host.lower().rstrip(".") == "localhost":
        return Address("127.0.0.1", address.port)
    ip = _as_ip(address.host)
    return address if ip is not None and ip.is_loopback else Address("::", address.port)


def proxy_for(address: Address) -> Proxy | None:
    """The proxy in HTTPS_PROXY, unless NO_PROXY exempts `address`."""
    settings = urllib.request.getproxies_environment()
    url = settings.get("https", "").strip()
    if not url or any(_exempts(rule, address) for rule in settings.get("no", "").split(",")):
        return None
    # The value is never quoted, since it may hold a password.
    wrong = InputError(
        "HTTPS_PROXY is not the address of an HTTP proxy",
        "write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT; TLS runs inside the tunnel",
    )
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        port = parts.port or 80
    except ValueError:
        raise wrong from None
    if parts.scheme != "http" or not parts.hostname or parts.path.strip("/"):
        raise wrong
    headers = {}
    if parts.username is not None:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    return Proxy(Address(parts.hostname, port), headers)


def _exempts(rule: str, address: Address) -> bool:
    """NO_PROXY holds `*`, networks, and hosts or domains with or without a port."""
    rule, host = rule.strip().lower(), address.host.lower()
    if (ip := _as_ip(host)) is not None and "/" in rule:
        try:
            return ip in ipaddress.ip_network(rule, strict=False)
        except ValueError:
            return False
    domain = rule.removesuffix(f":{address.port}").lstrip("*.").strip("[]")
    return rule == "*" or (domain != "" and f".{host}".endswith(f".{domain}"))


def _as_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
