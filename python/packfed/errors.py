"""The errors that packfed raises, and the exit status of each."""

from typing import ClassVar


class PackfedError(Exception):
    """A one-line cause, and a hint at what to do next."""

    exit_status: ClassVar[int]

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message if self.hint is None else f"{self.message}\nhint: {self.hint}"


class InputError(PackfedError, ValueError):
    """The user's input, job or call is at fault.

    The message may quote cells and ids, so it stays on this machine. Peers are told `public_cause`
    alone, which must hold neither.
    """

    exit_status = 2

    def __init__(
        self, message: str, hint: str | None = None, *, public_cause: str | None = None
    ) -> None:
        super().__init__(message, hint)
        self.public_cause = public_cause


class JointError(InputError):
    """A fault of the job as a whole, such as no shared ids: every party exits 2 with this message.

    The message is sent to the peers, so it holds public values only.
    """


class MalformedError(InputError):
    """Bytes failed the checks of their wire form. The link turns this into a `PeerError`."""


class PeerError(PackfedError):
    """A peer or the link to it is at fault; the message names the peer."""

    exit_status = 3
