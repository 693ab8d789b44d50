"""One party's connections to all the others, and how they end."""

import threading
import time
from collections import deque
from collections.abc import Callable
from types import TracebackType
from typing import Self

from packfed.errors import InputError, JointError, PackfedError, PeerError
from packfed.net.channel import Switchboard
from packfed.net.frames import Abort
from packfed.net.identity import Identity
from packfed.net.peer import Peer
from packfed.net.records import printable


class Link:
    """The parties of a run as `me` sees them. Use it in a `with` block.

    Leaving the block normally waits until every peer has read all messages and left its own block
    too, and raises if one failed instead. Leaving by an exception tells the peers at once.
    """

    def __init__(
        self,
        me: str,
        board: Switchboard,
        hang_up: Callable[[], None],
        linger: Callable[[Exception], None] = lambda error: None,
        identity: Identity | None = None,
        wait: float = 0.0,
    ) -> None:
        """`hang_up` lets the transport flush its last frames, for a bounded time, and frees it.

        Before that, a failure is given to `linger`, which may wait to tell those yet to come.
        """
        self.me = me
        self._board = board
        self._hang_up = hang_up
        self._linger = linger
        self._identity = identity
        self.wait, self.deadline = wait, time.monotonic() + wait  # for parties yet to come
        self._sent_to_departed = 0
        self._visits: list[Switchboard] = []
        self._arrivals: deque[Link] = deque()

    @property
    def peers(self) -> list[Peer]:
        """The other parties, in order of name."""
        return [self.peer(name) for name in sorted(self._board.channels)]

    def peer(self, name: str) -> Peer:
        return Peer(self._board.channels[name])

    @property
    def bytes_sent(self) -> int:
        with self._board.changed:
            boards = self._board, *self._visits
            return self._sent_to_departed + sum(board.bytes_sent for board in boards)

    def sign(self, message: bytes) -> bytes:
        """For what reaches its reader by way of another party: see `Certificate.verifies`."""
        assert self._identity is not None
        return self._identity.sign(message)

    def check(self) -> None:
        """Raise if a peer has failed: for long stretches of work that neither send nor receive."""
        self._board.check()

    def next_visit(self, seconds: float) -> "Link | None":
        """A link to the next visitor that calls, or None after `seconds`.

        A visit's failure is its own, and ends no other link. This link's ends every visit.
        """
        with self._board.changed:
            self._board.changed.wait_for(
                lambda: self._arrivals or self._board.failure, min(seconds, threading.TIMEOUT_MAX)
            )
            self.check()
            return self._arrivals.popleft() if self._arrivals else None

    def admit(self, visit: Switchboard) -> None:
        """For the listener: `visit` has one channel, to a visitor."""
        with self._board.changed:
            if self._board.notice is not None:
                visit.abort(self.me, self._board.notice)
            departed = [each for each in self._visits if each.over]
            self._sent_to_departed += sum(each.bytes_sent for each in departed)
            self._visits = [*(each for each in self._visits if each not in departed), visit]
            self._arrivals.append(Link(self.me, visit, lambda: None))
            self._board.changed.notify_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(error)

    def close(self, error: BaseException | None = None) -> None:
        """End the link as leaving the block does: normally, or because of `error`."""
        try:
            if error is None:
                self._finish()
            else:
                self._abort(error)
                if isinstance(error, Exception):
                    self._linger(error)
        except BaseException as late:
            self._abort(late)
            raise
        finally:
            self._hang_up()

    def fail(self, error: PackfedError) -> None:
        """Make `error`, which holds public values only, the cause that ends this link."""
        self._board.fail(error)

    def ended_by(self, error: BaseException) -> bool:
        """Whether `error` is this link's own failure, whose message holds public values only."""
        return error is self._board.failure

    def dismiss(self, name: str) -> None:
        """Finish with one peer, which may then leave while the others go on."""
        self._board.channels[name].finish()
        self._board.channels[name].wait_finished()

    def _finish(self) -> None:
        self.check()
        for channel in self._board.channels.values():
            channel.finish()
        for channel in self._board.channels.values():
            channel.wait_finished()

    def _abort(self, error: BaseException) -> None:
        notice = self._notice(error)
        with self._board.changed:
            for board in (self._board, *self._visits):
                board.abort(self.me, notice)

    def _notice(self, error: BaseException) -> Abort:
        """What peers may know of `error`. An arbitrary message might quote a cell or an id."""
        if isinstance(error, JointError):
            hint = error.hint and printable(error.hint)
            return Abort(fault="joint", message=printable(error.message), hint=hint)
        if isinstance(error, InputError):
            cause = error.public_cause or "its own input is at fault"
        elif isinstance(error, PeerError):
            # The link's own errors quote only what crossed it; a decoder's may quote more.
            cause = error.message if self.ended_by(error) else "it refused a peer's message"
        elif isinstance(error, KeyboardInterrupt | SystemExit):
            cause = "it was interrupted"
        else:
            cause = "it met an unexpected error"
        return Abort(fault="own", message=printable(cause))
