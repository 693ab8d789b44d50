"""The aggregator's dealings with owners that come and go, each visit in a thread of its own.

Until an owner's upload is merged, its failure ends the run. After that, it may leave in any way.
"""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from types import TracebackType
from typing import Self

from packfed.errors import JointError, PackfedError, PeerError
from packfed.net import Link, Peer
from packfed.protocols.declarations.loped import ABSENT, MODEL
from packfed.protocols.disclosure import Audit
from packfed.protocols.loped.intake import Intake
from packfed.protocols.loped.messages import Absent, Model, Patience, Standing

_LOOK_SECONDS = 0.2  # how soon the porter notices that the desk has closed


class Desk:
    """Serves the visitors of `link` for as long as it is open, in a `with` block.

    With an `intake` it takes uploads. Without one, they were all taken before a restart.
    """

    def __init__(
        self, link: Link, run_id: str, owners: Collection[str], intake: Intake | None, audit: Audit
    ) -> None:
        self._link, self._run_id, self._intake, self._audit = link, run_id, intake, audit
        self._owners = set(owners)
        self._changed = threading.Condition()
        self._absent = set(owners if intake else ())
        self._uploading: set[str] = set()
        self._served: set[str] = set()
        self._model: Model | None = None
        self._crash: Exception | None = None
        self._open = True

    def __enter__(self) -> Self:
        threading.Thread(target=self._admit, name="packfed-porter", daemon=True).start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._changed:
            self._open = False
            self._changed.notify_all()

    def await_uploads(self, deadline: float, show: Callable[[list[str]], None]) -> list[str]:
        """The owners that have not uploaded by `deadline`. `show` gets them as they change."""
        return self._await(lambda: sorted(self._absent), deadline, show)

    def publish(self, model: Model) -> None:
        with self._changed:
            self._model = model
            self._changed.notify_all()

    def await_visits(
        self, parties: Collection[str], deadline: float, show: Callable[[list[str]], None]
    ) -> list[str]:
        """Likewise, those of `parties` that have not come and saved their results."""
        return self._await(lambda: sorted(set(parties) - self._served), deadline, show)

    def _await(
        self, lacking: Callable[[], list[str]], deadline: float, show: Callable[[list[str]], None]
    ) -> list[str]:
        shown: list[str] = []
        with self._changed:
            while True:
                if self._crash:
                    raise self._crash
                self._link.check()
                if (names := lacking()) and names != shown:
                    show(shown := names)
                if not names or (left := deadline - time.monotonic()) <= 0:
                    return names
                self._changed.wait(min(left, threading.TIMEOUT_MAX))

    def _admit(self) -> None:
        with suppress(PackfedError):  # The link's failure is for the waiting thread to raise.
            while self._open:
                if visit := self._link.next_visit(_LOOK_SECONDS):
                    threading.Thread(target=self._host, args=(visit,), daemon=True).start()
        with self._changed:
            self._changed.notify_all()

    def _host(self, visit: Link) -> None:
        (guest,) = visit.peers
        with self._changed:
            due, twice = guest.name in self._absent, guest.name in self._uploading
            if due:
                self._uploading.add(guest.name)
        if due and twice:
            return visit.close(JointError(f"another {guest.name} is uploading", "run one of them"))
        try:
            guest.send_record("standing", Standing(run_id=self._run_id, done=not due))
            if due:
                self._take(guest)
            served = guest.name not in self._owners or self._hand_over(guest)
            if self._open:  # Otherwise the link's end tells it why.
                visit.close()
                with self._changed:
                    self._served |= {guest.name} if served else set()
                    self._changed.notify_all()
        except Exception as error:  # noqa: BLE001 - the waiting thread raises it
            self._dismiss(visit, guest.name, error)
        return None

    def _dismiss(self, visit: Link, guest: str, error: Exception) -> None:
        with self._changed:
            if guest not in self._absent and (
                visit.ended_by(error) or isinstance(error, PeerError)
            ):
                visit.close(error)
            elif visit.ended_by(error) and isinstance(error, PackfedError):
                self._link.fail(error)  # which passes its words on to the other parties
            else:
                self._crash = self._crash or error
            self._changed.notify_all()

    def _take(self, owner: Peer) -> None:
        assert self._intake is not None
        self._intake.take(owner)
        with self._changed:
            self._absent.remove(owner.name)
            self._changed.notify_all()
        owner.send("merged", b"")

    def _hand_over(self, owner: Peer) -> bool:
        """Whether the owner stayed until every other had uploaded, and so got the model."""
        seconds = min(owner.receive_record("patience", Patience).seconds, threading.TIMEOUT_MAX)
        with self._changed:
            self._changed.wait_for(lambda: not (self._absent and self._open), seconds)
            if not self._open:
                return False
            absent = sorted(self._absent)
        ABSENT.report(self._audit, 1)
        owner.send_record(ABSENT.name, Absent(owners=absent))
        if absent:
            return False
        with self._changed:
            self._changed.wait_for(lambda: self._model or not self._open)
        if self._model is None:
            return False
        MODEL.report(self._audit, 1)
        owner.send_record(MODEL.name, self._model)
        return True
