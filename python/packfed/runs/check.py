"""What can be known of a run before it starts. No id is matched, and no file is written."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from packfed.errors import InputError, JointError
from packfed.job import Job
from packfed.net import Link, Record
from packfed.protocols.direct.guards import count_events
from packfed.runs.events import Stage, Watcher
from packfed.runs.journal import Journal
from packfed.runs.method import Need, method_for
from packfed.runs.record import who_learns_what
from packfed.tables import ColumnReading, Source, fit_encoding, holdout, read_training
from packfed.tables.limits import COLUMNS


class _Width(Record):
    columns: Annotated[int, Field(ge=0, le=COLUMNS)]


@dataclass(frozen=True)
class Findings:
    """The figures are upper bounds: they hold if every other party has every id."""

    job: Job
    party: str
    source: str
    rows: int
    training_rows: int
    events: int | None  # training rows that `event` describes, if this party has such a label
    columns: list[ColumnReading]

    @property
    def width(self) -> int:
        return sum(len(column.encoded) for column in self.columns)

    @property
    def other(self) -> str:
        return self.others[0] if len(self.others) == 1 else "each other party"

    @property
    def others(self) -> list[str]:
        return [name for name in self.job.data_parties if name != self.party]

    def alike(self, width: int) -> dict[str, int]:
        return dict.fromkeys(self.others, width)

    @property
    def event(self) -> str:
        binary = self.job.settings.model == "logistic"
        return "of the rarer class" if binary else "with a label other than the commonest"

    @property
    def declaration(self) -> dict[str, Any]:
        return who_learns_what(self.job, Counter())

    def need(self, others: Mapping[str, int]) -> Need:
        return method_for(self.job).need(self.job, {**others, self.party: self.width})

    def meets(self, need: Need) -> bool:
        return self.training_rows >= need.rows and (
            self.events is None or self.events >= need.events
        )

    def widths_that_fit(self) -> list[int]:
        """The numbers of columns, at each other party, with which this table meets the limits."""
        return [n for n in range(1, COLUMNS + 1) if self.meets(self.need(self.alike(n)))]


def examine(job: Job, party: str, data: Source, watch: Watcher) -> Findings:
    journal = Journal(watch, [])
    watch(Stage("reading the table"))
    table = read_training(data, job, party)
    keys = table.ids.keys
    rows = keys.is_not_null().to_numpy() & ~holdout(keys, job.settings.holdout)
    fitted = fit_encoding(table, rows, job)
    journal.tell(table.notes + fitted.notes, table.warnings + fitted.warnings)
    if table.weights is not None:
        rows = rows & (table.weights > 0)
    events = None
    if table.labels is not None:
        events = count_events(job.settings, table.labels, table.offsets, rows)
    return Findings(job, party, table.source, table.height, int(rows.sum()), events, fitted.columns)


def exchange_widths(link: Link, findings: Findings) -> dict[str, int]:
    """Each other party's number of encoded columns, which training would disclose too."""
    for peer in link.peers:
        peer.send_record("width", _Width(columns=findings.width))
    return {peer.name: peer.receive_record("width", _Width).columns for peer in link.peers}


def refuse_shortfall(findings: Findings, others: Mapping[str, int] | None) -> None:
    """Raise if training would be refused, or would be pointless."""
    hint = "bring more rows, hold fewer out, use fewer columns, or agree on lower [privacy] limits"
    if not findings.width and findings.party != findings.job.label_holder:
        raise InputError(
            f"{findings.source} has no column that the model can use",
            "see above for why each was left out",
            public_cause="its table has no usable column",
        )
    if others is None:
        if not findings.widths_that_fit():
            raise InputError(
                f"{findings.source} has too few rows or events for the [privacy] limits, "
                f"however many columns {findings.other} has",
                hint,
            )
    elif not findings.meets(need := findings.need(others)):
        events = f", {need.events:,} of them {findings.event}" if need.events else ""
        raise JointError(
            f"the [privacy] limits need {need.rows:,} training rows{events}, "
            f"and {findings.party} has fewer",
            hint,
        )
