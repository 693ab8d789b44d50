"""Ordered messages to and from one peer, with flow control. It does no I/O.

A transport drives a `Channel` from two threads: one sends what `outgoing` yields, and one gives
each frame that arrives to `feed`. `feed` never waits, so news of a failure is never stuck behind
messages that the party has yet to read; credits bound those messages instead.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from packfed.errors import JointError, MalformedError, PackfedError, PeerError
from packfed.net import frames
from packfed.net.frames import Abort, Credit, Done, Frame, More, Part, Stalled, Start
from packfed.net.records import printable

# What a party holds unread from one peer, and what it queues for one before `send` waits. It is
# part of the wire version.
WINDOW = 32 << 20
# Charged for each part's Python objects, so that empty messages cannot fill memory either.
_OVERHEAD = 512


def _cost(part: Part) -> int:
    return frames.size(part) + _OVERHEAD


def malformed(peer: str, error: MalformedError) -> PeerError:
    return PeerError(
        f"{peer} sent a malformed message: {printable(error.message)}",
        "check that every party runs the same release of packfed",
    )


class Switchboard:
    """What the channels of one party share: a lock, and the first failure, which ends them all."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)
        self.channels: dict[str, Channel] = {}
        self.failure: PackfedError | None = None
        self.notice: Abort | None = None  # what the peers are told, once this party has given up

    @property
    def over(self) -> bool:
        return all(channel.over for channel in self.channels.values())

    @property
    def bytes_sent(self) -> int:
        return sum(channel.bytes_sent for channel in self.channels.values())

    def fail(self, error: PackfedError) -> None:
        with self.changed:
            self.failure = self.failure or error
            self.changed.notify_all()

    def abort(self, me: str, notice: Abort) -> None:
        with self.changed:
            # This wakes the party's other threads, should any be waiting on a peer.
            self.fail(PeerError(f"{me} has left the link"))
            self.notice = self.notice or notice
            for channel in self.channels.values():
                channel.abort(notice)

    def check(self) -> None:
        if self.failure is not None:
            raise self.failure

    def wait(self, ready: Callable[[], object]) -> None:
        """Wait, holding `changed`, until `ready()` or a failure.

        A waiting party reads nothing, so a peer that waits for its credit might close a cycle.
        Every such peer is told to go on, and so bounded buffers add no deadlock to a protocol.
        """
        self.check()
        while not ready():
            for channel in self.channels.values():
                channel.report_stall()
            self.changed.wait()
            self.check()

    def wait_for_peers(self, names: Iterable[str], deadline: float) -> list[str]:
        """Those of `names` that have no channel by `deadline`."""
        with self.changed:
            while True:
                self.check()
                absent = sorted(set(names) - self.channels.keys())
                left = deadline - time.monotonic()
                if not absent or left <= 0:
                    return absent
                self.changed.wait(min(left, threading.TIMEOUT_MAX))


class Channel:
    """One party's end of its connection to `peer`."""

    def __init__(self, board: Switchboard, peer: str) -> None:
        self.peer = peer
        self.bytes_sent = 0
        self._board = board
        self._changed = board.changed
        # The sending thread waits apart, or each frame would wake one thread for every peer.
        self._sendable = threading.Condition(board.lock)
        self._receiving = threading.Lock()

        self._urgent: deque[Frame] = deque()  # these overtake the outbox
        self._outbox: deque[Part] = deque()
        self._backlog = 0  # the cost of the outbox
        self._credit = WINDOW
        self._peer_stalled = False

        self._inbox: deque[Part] = deque()
        self._due = 0  # bytes that the message now arriving still lacks
        self._held = 0  # cost received and not yet credited
        self._read = 0  # the share of `_held` that has left the inbox
        self._stall_reported = False

        self._finishing = self._done_sent = self._done_received = self._ended = False
        with self._changed:
            board.channels[peer] = self
            self._changed.notify_all()

    # The party's side.

    def send(self, name: str, payload: bytes) -> None:
        parts = list(frames.split(name, payload))
        with self._changed:
            self._board.wait(
                lambda: self._backlog < WINDOW or self._peer_stalled or self._done_received
            )
            if self._done_received:
                raise self._out_of_step(f'finished without reading "{name}"')
            self._outbox.extend(parts)
            self._backlog += sum(map(_cost, parts))
            self.bytes_sent += sum(map(frames.size, parts))
            self._wake()

    def receive(self, name: str, limit: int) -> bytes:
        with self._receiving:
            start = self._take(name)
            assert isinstance(start, Start), "`feed` lets no message begin otherwise"
            if start.name != name:
                raise self._out_of_step(f'sent "{printable(start.name)}" in place of "{name}"')
            if start.size > limit:
                raise self._out_of_step(
                    f'sent {start.size:,} bytes as "{name}", over the limit of {limit:,}'
                )
            chunks, lacking = [start.chunk], start.size - len(start.chunk)
            while lacking:
                chunks.append(self._take(name).chunk)
                lacking -= len(chunks[-1])
        return b"".join(chunks)

    def finish(self) -> None:
        """Say, after the messages still queued, that this party is done."""
        with self._changed:
            self._refuse_unread()
            self._finishing = True
            self._wake()

    def wait_finished(self) -> None:
        """Wait until the peer is done too, which it says only once it has read all it expects."""
        with self._changed:
            self._board.wait(lambda: self._inbox or self._done_received)
            self._refuse_unread()
            if self._outbox:
                raise self._out_of_step("finished without reading every message")
            self._board.wait(lambda: self._done_sent)

    def abort(self, notice: Abort) -> None:
        """Drop what is queued, and make `notice` the last frame."""
        with self._changed:
            self._outbox.clear()
            self._urgent.append(notice)
            self._wake()

    def report_stall(self) -> None:
        full = self._held + frames.FRAME_LIMIT + _OVERHEAD > WINDOW
        if full and not self._stall_reported:
            self._stall_reported = True
            self._urgent.append(Stalled())
            self._wake()

    def _take(self, name: str) -> Part:
        with self._changed:
            self._board.wait(lambda: self._inbox or self._done_received)
            if not self._inbox:
                raise self._out_of_step(f'finished without sending "{name}"')
            part = self._inbox.popleft()
            self._read += _cost(part)
            if self._read >= WINDOW // 8:
                self._urgent.append(Credit(self._read))
                self._held -= self._read
                self._read = 0
                self._stall_reported = False
                self._wake()
            return part

    def _wake(self) -> None:
        self._sendable.notify_all()
        self._changed.notify_all()

    def _refuse_unread(self) -> None:
        if self._inbox:
            part = self._inbox[0]
            name = f'"{printable(part.name)}"' if isinstance(part, Start) else "a message"
            raise self._out_of_step(f"sent {name}, which this party does not expect")

    def _out_of_step(self, what: str) -> PeerError:
        error = PeerError(
            f"{self.peer} {what}",
            "check that every party runs the same command and the same release of packfed",
        )
        self._board.fail(error)
        return error

    # The transport's side.

    @property
    def over(self) -> bool:
        """Whether the connection may end with nothing lost."""
        return self._ended or (self._done_sent and self._done_received)

    def outgoing(self) -> Iterator[bytes]:
        """The frames to send. It waits for each, and stops when the connection should end."""
        while (frame := self._wait_for_frame()) is not None:
            yield frames.encode(frame)

    def _wait_for_frame(self) -> Frame | None:
        with self._changed:
            while not self.over:
                if (frame := self._next()) is not None:
                    self._done_sent |= isinstance(frame, Done)
                    self._ended = isinstance(frame, Abort)
                    self._wake()
                    return frame
                self._sendable.wait()
            return None

    def _next(self) -> Frame | None:
        if self._urgent:
            return self._urgent.popleft()
        if not self._outbox:
            return Done() if self._finishing and not self._done_sent else None
        cost = _cost(self._outbox[0])
        if cost > self._credit:
            return None
        self._credit -= cost
        self._backlog -= cost
        return self._outbox.popleft()

    def feed(self, data: bytes) -> None:
        """Take a frame from the peer. A bad one fails the link; it is never raised here."""
        with self._changed:
            if self._ended or self._board.failure is not None:
                return
            try:
                self._accept(frames.decode(data))
            except MalformedError as error:
                self._board.fail(malformed(self.peer, error))
            self._wake()

    def _accept(self, frame: Frame) -> None:
        match frame:
            case Start() | More():
                self._accept_part(frame)
            case Credit():
                self._credit += frame.amount
                self._peer_stalled = False
                if self._credit > WINDOW:
                    raise MalformedError("credit for more than was sent")
            case Stalled():
                self._peer_stalled = True
            case Abort():
                self._ended = True
                self._board.fail(self._error_for(frame))
            case Done():
                if self._due:
                    raise MalformedError("the last message is cut short")
                self._done_received = True

    def _accept_part(self, part: Part) -> None:
        if self._done_received or isinstance(part, Start) != (self._due == 0):
            raise MalformedError("a frame is out of order")
        due = part.size if isinstance(part, Start) else self._due
        if len(part.chunk) != min(due, frames.CHUNK):
            raise MalformedError("a frame disagrees with its message's length")
        self._due = due - len(part.chunk)
        self._held += _cost(part)
        if self._held > WINDOW:
            raise MalformedError("more was sent than was credited")
        self._inbox.append(part)

    def _error_for(self, notice: Abort) -> PackfedError:
        message = printable(notice.message)
        if notice.fault == "joint":
            return JointError(message, notice.hint and printable(notice.hint))
        return PeerError(f"{self.peer} stopped: {message}", f"{self.peer}'s own output says more")

    def disconnected(self, cause: str) -> None:
        """The connection has ended, which is a failure unless both sides were done."""
        with self._changed:
            if not self.over:
                hint = f"check that {self.peer} is running and that the network is up"
                self._board.fail(PeerError(f"lost {self.peer}: {cause}", hint))
            self._ended = True
            self._wake()
