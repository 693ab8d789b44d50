"""The owners' shared key, and the two things that they ask of the aggregator: sums and unions.

The aggregator knows nothing of models. Before each step the owners tell it the step's sizes, and
it does as all of them say.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from packfed.errors import InputError, JointError, MalformedError
from packfed.he.sums.keys import KEY_BYTES, Key
from packfed.he.sums.parts import Part, Run, Values, cut, empty_totals, packing_for
from packfed.job import Job
from packfed.models.arrays import Vector
from packfed.net import Link, Peer, Record
from packfed.net.records import R, encode_array
from packfed.protocols.declarations.fedavg import LEVELS, SIZES, TAGS
from packfed.protocols.disclosure import Audit, Disclosure

TAG_BYTES = 16
MOST_TAGS = 2_000_000
WIDEST = 372  # bits that a secure modulus holds for any number of owners
_AHEAD = 2  # parts that an owner sends before it waits for a sum, which bounds the hub's memory
_RECORD_BYTES = 16 << 20

_Length = Annotated[int, Field(ge=0, le=1 << 32)]
_Bits = Annotated[int, Field(ge=2, le=WIDEST)]


class _Request(Record):
    step: Literal["sum", "union", "end"]
    name: Annotated[str, Field(pattern=r"^[a-z-]{0,40}$")] = ""
    runs: Annotated[tuple[tuple[_Length, _Bits], ...], Field(max_length=2)] = ()


@dataclass(frozen=True)
class Circle:
    """The owners of a run, as one of them sees them. All of them make the same calls."""

    link: Link
    job: Job
    key: Key
    audit: Audit

    @classmethod
    def gather(cls, link: Link, job: Job, audit: Audit) -> Self:
        """The first owner makes a key, and seals it for each other owner."""
        first, *others = job.data_parties
        if link.me == first:
            key = Key.generate(job.settings.scheme)
            for name in others:
                link.peer(name).send("key", bytes(key))
        else:
            with (peer := link.peer(first)).blamed():
                key = Key.from_bytes(job.settings.scheme, peer.receive("key", KEY_BYTES))
        return cls(link, job, key, audit)

    @property
    def leads(self) -> bool:
        """The first owner takes each decision that rests on floats: processors round apart."""
        return self.link.me == self.job.data_parties[0]

    @property
    def first(self) -> Peer:
        return self.link.peer(self.job.data_parties[0])

    @property
    def followers(self) -> list[Peer]:
        """At the first owner, the others."""
        return [self.link.peer(name) for name in self.job.data_parties[1:] if self.leads]

    def in_pass(self, number: int) -> Self:
        """The same, with the pass's number in what it logs."""
        return replace(self, audit=lambda record: self.audit({**record, "pass": number}))

    def call_roll(self, what: Disclosure, own: R) -> dict[str, R]:
        """Every owner's record at the first owner, and none elsewhere."""
        what.report(self.audit, len(self.followers) or 1)
        if not self.leads:
            self.first.send_record(what.name, own)
            return {}
        kind = type(own)
        theirs = {p.name: p.receive_record(what.name, kind, _RECORD_BYTES) for p in self.followers}
        return {self.link.me: own} | theirs

    def follow(self, name: str, own: R | None, kind: type[R]) -> R:
        """The first owner's record."""
        if not self.leads:
            return self.first.receive_record(name, kind, _RECORD_BYTES)
        assert own is not None
        for peer in self.followers:
            peer.send_record(name, own)
        return own

    def follow_array(self, name: str, own: NDArray[Any]) -> NDArray[Any]:
        """The first owner's array, which is shaped as `own`."""
        if not self.leads:
            return self.first.receive_array(name, own.dtype, own.shape)
        _send_to_all(self.followers, name, encode_array(own))
        return own

    def count(self, what: Disclosure, counts: ArrayLike, bits: int = 33) -> NDArray[np.int64]:
        """The sums of whole numbers."""
        return self.sum(what, counts, bits, 0).astype(np.int64)

    def sum(self, what: Disclosure, values: ArrayLike, bits: int, fraction_bits: int) -> Vector:
        """The sums of fixed-point numbers, each owner's rounded once."""
        scaled = np.ldexp(np.asarray(values, np.float64), fraction_bits)
        if not scaled.size:
            return scaled
        if not (np.abs(scaled) <= 2.0 ** (bits - 1)).all():
            raise InputError(
                f"this site's part of the sum of {what.name} is not finite, or is past its bound",
                "look for an absurdly large number, weight or offset in the table",
                public_cause=f"its part of the sum of {what.name} is past its bound",
            )
        runs = [Run(scaled.size, bits)]
        parts = self.cut(runs)
        pieces = np.split(scaled.ravel(), np.cumsum([part.length for part in parts[0]])[:-1])
        sums = [each.astype(np.float64) for each in self.stream(what, runs, parts, pieces)]
        return np.ldexp(np.concatenate(sums), -fraction_bits).reshape(scaled.shape)

    def cut(self, runs: Sequence[Run]) -> list[list[Part]]:
        return _cut(self.job, runs)

    def stream(
        self, what: Disclosure, runs: Sequence[Run], parts: list[list[Part]], own: Iterable[Values]
    ) -> Iterator[Values]:
        """Each part's sums, as they come."""
        hub, owners = (
            self._ask(_Request(step="sum", name=what.name, runs=tuple(runs))),
            self._owners,
        )
        what.report(self.audit, sum(run.length for run in runs))

        def opened(part: Part) -> Values:
            with hub.blamed():
                return part.decrypt(self.key, hub.receive(what.name, part.size(owners)), owners)

        sent: deque[Part] = deque()
        for part, values in zip(chain(*parts), own, strict=False):
            hub.send("upload", bytes(part.encrypt(self.key, values)))
            sent.append(part)
            if len(sent) > _AHEAD:
                yield opened(sent.popleft())
        yield from map(opened, sent)

    def tag(self, text: str) -> bytes:
        """A name for `text` that only the owners can make."""
        return self.key.derive("tag", text.encode(), TAG_BYTES)

    def unite(self, tags: Collection[bytes]) -> list[bytes]:
        """Every owner's tags, in order, with no sign of whose they are."""
        hub = self._ask(_Request(step="union"))
        TAGS.report(self.audit, len(tags))
        hub.send(TAGS.name, b"".join(sorted(tags)))
        LEVELS.report(self.audit, len(tags))
        return _receive_tags(hub, LEVELS.name)

    def leave(self) -> None:
        self._ask(_Request(step="end"))

    @property
    def _owners(self) -> int:
        return len(self.job.data_parties)

    def _ask(self, request: _Request) -> Peer:
        SIZES.report(self.audit, len(request.runs))
        hub = self.link.peer(self.job.helper("aggregator"))
        hub.send_record(SIZES.name, request)
        return hub


def serve(link: Link, job: Job, audit: Audit) -> Iterator[str]:
    """The aggregator's part, until the owners leave. It yields each sum's name once sent."""
    owners = [link.peer(name) for name in job.data_parties]
    while True:
        SIZES.report(audit, len(owners))
        request = owners[0].receive_record(SIZES.name, _Request)
        for owner in owners[1:]:
            with owner.blamed():
                if owner.receive_record(SIZES.name, _Request) != request:
                    raise MalformedError(f"it asks for another step than {owners[0].name}")
        if request.step == "end":
            return
        if request.step == "union":
            _unite(owners, audit)
            continue
        for part in chain(*_cut(job, [Run(*run) for run in request.runs])):
            [total] = empty_totals([part])
            for owner in owners:
                with owner.blamed():
                    total.add(owner.receive("upload", part.size(1)))
            _send_to_all(owners, request.name, bytes(total))
        yield request.name


def _cut(job: Job, runs: Sequence[Run]) -> list[list[Part]]:
    packing = packing_for(job.settings.scheme, job.settings.packing)
    return cut(runs, len(job.data_parties), packing)


def _unite(owners: list[Peer], audit: Audit) -> None:
    TAGS.report(audit, len(owners))
    union: set[bytes] = set()
    for owner in owners:
        union.update(_receive_tags(owner, TAGS.name))
        if len(union) > MOST_TAGS:
            raise JointError(
                f"the owners' text columns have over {MOST_TAGS:,} levels between them",
                "list ids, names and free text under exclude",
            )
    _send_to_all(owners, LEVELS.name, b"".join(sorted(union)))


def _receive_tags(peer: Peer, name: str) -> list[bytes]:
    data = peer.receive(name, MOST_TAGS * TAG_BYTES)
    with peer.blamed():
        if len(data) % TAG_BYTES:
            raise MalformedError("its tags are cut short")
    return [data[start : start + TAG_BYTES] for start in range(0, len(data), TAG_BYTES)]


def _send_to_all(owners: list[Peer], name: str, payload: bytes) -> None:
    for owner in owners:
        owner.send(name, payload)
