"""Runs every party of a protocol in one process, over in-memory links, and keeps the transcript.

    run = simulate(bank=lambda link: f(link.peer("telco")), telco=lambda link: g(link.peer("bank")))
    run.results["bank"], run.transcript

Only the socket is replaced: frames, flow control and failures are the product's own.
"""

import itertools
import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from packfed.errors import PeerError
from packfed.net import Link
from packfed.net.channel import Channel, Switchboard


class Message(NamedTuple):
    sender: str
    receiver: str
    name: str  # with its scopes, as in "train/3/gradient"
    payload: bytes


@dataclass
class Run:
    results: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)
    transcript: list[Message] = field(default_factory=list)  # each sender's messages are in order


class RecordedChannel(Channel):
    def __init__(self, board, me, peer, transcript):
        super().__init__(board, peer)
        self.me = me
        self.transcript = transcript

    def send(self, name, payload):
        self.transcript.append(Message(self.me, self.peer, name, payload))
        super().send(name, payload)


def carry(source, target):
    for frame in source.outgoing():
        target.feed(frame)


def memory_links(names, transcript, centres=()):
    boards = {name: Switchboard() for name in names}
    pairs = list(itertools.permutations(names, 2))
    pairs = [pair for pair in pairs if not centres or set(pair) & set(centres)]
    ends = {(me, peer): RecordedChannel(boards[me], me, peer, transcript) for me, peer in pairs}
    for me, peer in pairs:
        threading.Thread(target=carry, args=(ends[me, peer], ends[peer, me]), daemon=True).start()
    return {name: Link(name, board, lambda: None) for name, board in boards.items()}


def attempt(centres=(), /, **parties):
    """Call each party's function with its `Link`; what a party raises is kept in `errors`.

    With `centres`, two parties are linked only if one of them is among those.
    """
    run = Run()
    links = memory_links(list(parties), run.transcript, centres)

    def play(name):
        try:
            with links[name] as link:
                result = parties[name](link)
            run.results[name] = result
        except BaseException as error:  # noqa: BLE001 - handed to the test
            run.errors[name] = error

    threads = [threading.Thread(target=play, args=(name,), daemon=True) for name in parties]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return run


def simulate(centres=(), /, **parties):
    """As `attempt`, but raise the cause of any failure, rather than a peer's echo of it."""
    run = attempt(centres, **parties)
    if run.errors:
        raise min(run.errors.values(), key=is_echo)
    return run


def is_echo(error):
    return isinstance(error, PeerError) and " stopped: " in error.message
