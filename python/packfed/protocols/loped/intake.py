"""The aggregator's side of the uploads: it lines up each owner's columns, and merges its sums."""

import threading
from collections.abc import Collection, Mapping

from packfed._core import ridge
from packfed.errors import InputError, JointError, MalformedError
from packfed.job import Job
from packfed.net import Peer
from packfed.protocols.declarations.loped import COLUMNS, PLACES
from packfed.protocols.disclosure import Audit
from packfed.protocols.loped.messages import (
    LIST_BYTES,
    SIGNATURE_BYTES,
    Columns,
    Encoded,
    Kinds,
    Placed,
)
from packfed.protocols.loped.unknowns import first_column, most_columns, solution_bits
from packfed.tables.columns_differ import odd_one_out, refuse_other_columns
from packfed.tables.sheet import quote

# Of the answer's numerators. It keeps the aggregator within about 1.5 GB, and a few minutes.
MOST_BITS = 1 << 15


class Intake:
    """Takes uploads in any order, and from several threads at once."""

    def __init__(self, arbiter: Peer, job: Job, audit: Audit) -> None:
        """Receives the arbiter's keys."""
        self.job, self._audit = job, audit
        key = arbiter.receive("key", ridge.key_bytes(expands=True))
        self._signature = arbiter.receive("signature", SIGNATURE_BYTES)
        with arbiter.blamed():
            self.evaluator = ridge.Evaluator(key)
        self._key = key[: ridge.key_bytes(expands=False)]
        self._lock = threading.Lock()
        self._owners: dict[str, Columns] = {}
        # A level that no owner has brought yet takes the next place: earlier uploads are 0 there.
        self.places: dict[Encoded, int] = {}

    @property
    def rows(self) -> int:
        return sum(columns.rows for columns in self._owners.values())

    @property
    def size(self) -> int:
        return first_column(self.job.settings) + len(self.places)

    def penalty(self) -> ridge.Sums:
        settings = self.job.settings
        return ridge.Sums.penalty(self.size, repr(settings.l2), first_column(settings))

    def solution_bits(self, unknowns: int) -> int:
        extents = [(columns.decimals, columns.bits) for columns in self._owners.values()]
        return solution_bits(unknowns, [*extents, self.penalty().extent()])

    def take(self, owner: Peer) -> None:
        """Figure 3, step 1, for one owner. It is told of the merge by the caller."""
        COLUMNS.report(self._audit, 1)
        columns = owner.receive_record(COLUMNS.name, Columns, LIST_BYTES)
        with owner.blamed():
            if len(set(columns.encoded)) < len(columns.encoded) or [] in columns.levels.values():
                raise MalformedError("a column's levels repeat, or there are none")
        with self._lock:
            self._owners[owner.name] = columns
            _refuse_unlike({name: own.kinds for name, own in self._owners.items()})
            places = self._place(owner.name, columns.encoded)
            limit = self._upload_bytes(columns)
        PLACES.report(self._audit, len(columns.encoded))
        owner.send_record(PLACES.name, Placed(places=places))
        owner.send("key", self._key)
        owner.send("signature", self._signature)
        upload = owner.receive("upload", limit)
        with self._lock, owner.blamed():
            self.evaluator.merge(upload, columns.decimals, columns.bits)

    def _place(self, owner: str, encoded: list[Encoded]) -> list[int]:
        most = most_columns(self.job.settings)
        if (count := len(self.places.keys() | encoded)) > most:
            raise JointError(
                f"with {owner}'s levels the job has {count:,} columns, and loped takes {most}",
                'exclude some columns, group their levels, or set protocol = "fedavg"',
            )
        for column in encoded:
            self.places.setdefault(column, self.size)
        return [*range(first_column(self.job.settings)), *map(self.places.__getitem__, encoded)]

    def _upload_bytes(self, columns: Columns) -> int:
        """Refuses sums so long that the exact answer would be out of reach."""
        try:
            if self.solution_bits(self.size) <= MOST_BITS:
                return ridge.upload_bytes(columns.decimals, columns.bits)
        except InputError:
            pass  # They are past what an upload holds.
        digits = {o: 0.301 * c.bits + c.decimals for o, c in self._owners.items()}
        longest = max(digits, key=digits.__getitem__)
        raise JointError(  # Every party reads this, and the digits would give an outlier's size.
            f"{longest}'s numbers are too long for an exact fit of so many columns",
            "look for an oversized value there, or round with `decimals` under [job]",
        )


def compare(owners: Collection[Peer]) -> None:
    """For `check`, with every owner there at once."""
    _refuse_unlike({o.name: o.receive_record("kinds", Kinds, LIST_BYTES) for o in owners})
    for owner in owners:
        owner.send("alike", b"")


def _refuse_unlike(owners: Mapping[str, Kinds]) -> None:
    refuse_other_columns({owner: kinds.text for owner, kinds in owners.items()})
    for name in next(iter(owners.values())).text:
        holds = {o: "text" if kinds.text[name] else "numbers" for o, kinds in owners.items()}
        if pair := odd_one_out(holds):
            where = ", and ".join(f"{holds[owner]} at {owner}" for owner in pair)
            raise JointError(
                f"column {quote(name)} holds {where}",
                "if it holds codes, every owner lists it under categorical",
            )
    if pair := odd_one_out({owner: kinds.offset for owner, kinds in owners.items()}):
        raise JointError(
            f"only one of {' and '.join(pair)} has an offset", "set it for all owners, or none"
        )
