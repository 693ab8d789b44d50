"""Joins a party to the others: who listens, who dials, and how long each waits."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packfed.errors import InputError, PeerError
from packfed.net import handshake, rpc
from packfed.net.address import default_binding, parse_address, proxy_for
from packfed.net.channel import Switchboard
from packfed.net.dialler import Dialler
from packfed.net.identity import Certificate, load_certificate, load_identity
from packfed.net.link import Link
from packfed.net.listener import Listener
from packfed.net.relay import Relayed

_ABSENT = (
    "a dialler's own output tells a closed port from a wrong certificate; "
    "if it has yet to start, raise --wait"
)


@dataclass(frozen=True)
class Endpoint:
    """A party's HOST:PORT, if it can be dialled, and its certificate."""

    address: str | None
    certificate: Path


def connect(
    me: str,
    endpoints: Mapping[str, Endpoint],
    key: Path,
    terms: Mapping[str, object],
    wait: float = 3600,
    listen: str | None = None,
    *,
    use_proxy: bool = True,
    on_listening: Callable[[int], None] = lambda port: None,
    failure: BaseException | None = None,
) -> Link:
    """Connect `me` to every other party, within `wait` seconds.

    `endpoints` has every party, `me` included. `terms` are flat keys such as "job.l2" with JSON
    values: a difference between two parties' is a `JointError` at both. `on_listening` gets the
    port once it is bound, which is how a caller learns the free one that port 0 chose. A party
    that comes only to tell of its `failure` tells those that are there, should some be absent.
    """
    if not wait >= 0:
        raise InputError(f"--wait is {wait:g}", "give a number of seconds, 0 or more")
    deadline = time.monotonic() + wait
    certificates = _load_certificates(endpoints)
    identity = load_identity(me, key, certificates[me])
    greeting = handshake.greeting(me, terms)
    callers = {name: certificates[name] for name in endpoints if _dials(name, me, endpoints)}
    diallers = []
    for name in sorted(name for name in endpoints if _dials(me, name, endpoints)):
        address = parse_address(endpoints[name].address or "")
        proxy = proxy_for(address) if use_proxy else None
        diallers.append(Dialler(name, address, proxy, certificates[name], identity))
    if not callers and not diallers:
        raise InputError("no party has an address", 'give one party an `address = "HOST:PORT"`')
    if listen is not None and not callers:
        raise InputError(
            f"--listen does not apply: no party dials {me}",
            "a party with an address listens; of two with one, the lower name",
        )

    # Every party with no address dials the first one that has an address, which relays among them.
    hub = min(name for name in endpoints if endpoints[name].address is not None)
    unlisted = sorted(name for name in endpoints if endpoints[name].address is None)
    relayed = {
        name: Relayed(me, name, hub, certificates[name], identity)
        for name in unlisted
        if me in unlisted and name != me
    }

    board = Switchboard()
    ends: list[Relayed | Listener | Dialler] = [*relayed.values(), *diallers]

    def hang_up() -> None:
        flushed = time.monotonic() + rpc.FLUSH_SECONDS
        for end in ends:
            end.close(flushed)

    link = Link(me, board, hang_up)
    try:
        if callers:
            own = parse_address(endpoints[me].address or "")
            binding = default_binding(own) if listen is None else parse_address(listen)
            among = unlisted if me == hub else []
            ends.append(listener := Listener(binding, identity, callers, among, greeting, board))
            on_listening(listener.port)
        for dialler in diallers:
            dialler.connect(greeting, board, deadline)
        for end in relayed.values():
            end.start(diallers[0].relay, greeting, board)
        if absent := board.wait_for_peers(relayed, deadline):
            raise PeerError(
                f"{' and '.join(absent)} did not connect through {hub} in {wait:g} s",
                _ABSENT,
            )
        if callers and (absent := board.wait_for_peers(callers, deadline)):
            raise PeerError(
                f"{' and '.join(absent)} did not connect to port {listener.port} in {wait:g} s",
                _ABSENT,
            )
    except BaseException as error:
        if isinstance(error, PeerError):
            board.fail(error)  # so that the parties already here learn whom it concerns
        link.close(failure or error)
        raise
    return link


def _dials(caller: str, callee: str, endpoints: Mapping[str, Endpoint]) -> bool:
    if endpoints[callee].address is None:
        return False
    return endpoints[caller].address is None or callee < caller


def _load_certificates(endpoints: Mapping[str, Endpoint]) -> dict[str, Certificate]:
    owners: dict[str, str] = {}
    certificates = {}
    for name, endpoint in endpoints.items():
        certificates[name] = load_certificate(name, endpoint.certificate)
        if (first := owners.setdefault(certificates[name].fingerprint, name)) != name:
            raise InputError(
                f"{first} and {name} have the same certificate, {endpoint.certificate}",
                "each party makes its own with `packfed keygen`",
            )
    return certificates
