"""One party's connections to all the others, and how they end."""

from collections.abc import Callable
from types import TracebackType
from typing import Self

from packfed.errors import InputError, JointError, PeerError
from packfed.net.channel import Switchboard
from packfed.net.frames import Abort
from packfed.net.peer import Peer
from packfed.net.records import printable


class Link:
    """The parties of a run as `me` sees them. Use it in a `with` block.

    Leaving the block normally waits until every peer has read all messages and left its own block
    too, and raises if one failed instead. Leaving by an exception tells the peers at once.
    """

    def __init__(self, me: str, board: Switchboard, hang_up: Callable[[], None]) -> None:
        """`hang_up` lets the transport flush its last frames, for a bounded time, and frees it."""
        self.me = me
        self._board = board
        self._hang_up = hang_up

    @property
    def peers(self) -> list[Peer]:
        """The other parties, in order of name."""
        return [self.peer(name) for name in sorted(self._board.channels)]

    def peer(self, name: str) -> Peer:
        return Peer(self._board.channels[name])

    @property
    def bytes_sent(self) -> int:
        return sum(peer.bytes_sent for peer in self.peers)

    def check(self) -> None:
        """Raise if a peer has failed: for long stretches of work that neither send nor receive."""
        self._board.check()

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
        except BaseException as late:
            self._abort(late)
            raise
        finally:
            self._hang_up()

    def _finish(self) -> None:
        self.check()
        for channel in self._board.channels.values():
            channel.finish()
        for channel in self._board.channels.values():
            channel.wait_finished()

    def _abort(self, error: BaseException) -> None:
        notice = self._notice(error)
        with self._board.changed:
            # This wakes the party's other threads, should any be waiting on a peer.
            self._board.fail(PeerError(f"{self.me} has left the link"))
            for channel in self._board.channels.values():
                channel.abort(notice)

    def _notice(self, error: BaseException) -> Abort:
        """What peers may know of `error`. An arbitrary message might quote a cell or an id."""
        if isinstance(error, JointError):
            hint = error.hint and printable(error.hint)
            return Abort(fault="joint", message=printable(error.message), hint=hint)
        if isinstance(error, InputError):
            cause = error.public_cause or "its own input is at fault"
        elif isinstance(error, PeerError):
            # The link's own errors quote only what crossed it; a decoder's may quote more.
            own = error is self._board.failure
            cause = error.message if own else "it refused a peer's message"
        elif isinstance(error, KeyboardInterrupt | SystemExit):
            cause = "it was interrupted"
        else:
            cause = "it met an unexpected error"
        return Abort(fault="own", message=printable(cause))
