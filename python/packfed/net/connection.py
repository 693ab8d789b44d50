"""Joins a party to the others: who listens, who dials, and how long each waits."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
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

_NAMES_SHOWN = 6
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
    hub: str | None = None,
    visitors: Collection[str] = (),
    on_telling: Callable[[Exception, str], None] = lambda error, whom: None,
) -> Link:
    """Connect `me` to every other party, within `wait` seconds.

    `endpoints` has every party, `me` included. `terms` are flat keys such as "job.l2" with JSON
    values: a difference between two parties' is a `JointError` at both. `on_listening` gets the
    port once it is bound, which is how a caller learns the free one that port 0 chose. A party
    that comes only to tell of its `failure` tells those that are there, should some be absent.

    With a `hub` the link is a star: the hub alone listens, and has every party in `endpoints`.
    Another party has itself, the hub, and those that it talks to through the hub's relay, each of
    which must have it in turn. The hub does not wait for its `visitors`, who come and go: see
    `Link.next_visit`. After a failure it stays, for the rest of `wait`, to tell those that have yet
    to come; `on_telling` first gets the failure and their names.
    """
    if not wait >= 0:
        raise InputError(f"--wait is {wait:g}", "give a number of seconds, 0 or more")
    deadline = time.monotonic() + wait
    if hub is not None:
        endpoints = _star(endpoints, hub)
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
    star = hub is not None
    hub = min(name for name in endpoints if endpoints[name].address is not None)
    unlisted = sorted(name for name in endpoints if endpoints[name].address is None)
    relayed = {
        name: Relayed(me, name, hub, certificates[name], identity)
        for name in unlisted
        if me in unlisted and name != me and not (star and failure)  # a hub tells the rest
    }

    board = Switchboard()
    ends: list[Relayed | Listener | Dialler] = [*relayed.values(), *diallers]

    def hang_up() -> None:
        flushed = time.monotonic() + rpc.FLUSH_SECONDS
        for end in ends:
            end.close(flushed)

    listener: Listener | None = None

    def linger(error: Exception) -> None:
        if star and listener and time.monotonic() < deadline and (late := listener.unseen()):
            with suppress(KeyboardInterrupt):
                on_telling(error, listed(late))
                listener.wait_for_all(deadline)

    link = Link(me, board, hang_up, linger, identity, wait)
    try:
        if callers:
            own = parse_address(endpoints[me].address or "")
            binding = default_binding(own) if listen is None else parse_address(listen)
            among = unlisted if me == hub else []
            listener = Listener(
                binding, identity, callers, among, greeting, board, visitors, link.admit
            )
            ends.append(listener)
            on_listening(listener.port)
        for dialler in diallers:
            dialler.connect(greeting, board, deadline)
        for end in relayed.values():
            end.start(diallers[0].relay, greeting, board)
        if absent := board.wait_for_peers(relayed, deadline):
            raise PeerError(
                f"{listed(absent)} did not connect through {hub} in {wait:g} s",
                _ABSENT,
            )
        if listener and (absent := board.wait_for_peers(callers.keys() - visitors, deadline)):
            raise PeerError(
                f"{listed(absent)} did not connect to port {listener.port} in {wait:g} s",
                _ABSENT,
            )
    except BaseException as error:
        if isinstance(error, PeerError):
            board.fail(error)  # so that the parties already here learn whom it concerns
        link.close(failure or error)
        raise
    return link


def listed(names: Sequence[str]) -> str:
    """Parties' names for a message; of very many, the first few."""
    if len(names) > _NAMES_SHOWN:
        return f"{', '.join(names[: _NAMES_SHOWN - 1])} and {len(names) - _NAMES_SHOWN + 1} others"
    return " and ".join(names)


def _star(endpoints: Mapping[str, Endpoint], hub: str) -> dict[str, Endpoint]:
    if endpoints[hub].address is None:
        raise InputError(
            f"parties.{hub} has no address",
            f'the others dial {hub}, so give it an `address = "HOST:PORT"`',
        )
    return {
        name: end if name == hub else replace(end, address=None) for name, end in endpoints.items()
    }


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
