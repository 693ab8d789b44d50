"""What can be known of a run before it starts. No id is matched, and no file is written."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from packfed.errors import InputError, JointError
from packfed.job import Job
from packfed.net import Link, Record
from packfed.protocols.direct.guards import count_events
from packfed.runs.events import Stage, Watcher
from packfed.runs.journal import Journal
from packfed.runs.method import Estimate, Need, method_for
from packfed.tables import ColumnReading, Source, Table, fit_encoding, holdout, read_training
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
    table: Table
    batches: int  # each must meet the limits, and the poorest has at most an even share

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

    def need(self, others: Mapping[str, int]) -> Need | None:
        return method_for(self.job).need(self.job, {**others, self.party: self.width})

    def estimate(self, others: Mapping[str, int]) -> Estimate | None:
        widths = {**others, self.party: self.width}
        return method_for(self.job).estimate(self.job, self.party, self.training_rows, widths)

    def meets(self, need: Need | None) -> bool:
        return need is None or (
            self.training_rows >= need.rows * self.batches
            and (self.events is None or self.events >= need.events * self.batches)
        )

    @property
    def in_each_batch(self) -> str:
        return f" in each of {self.batches:,} mini-batches" * (self.batches > 1)

    def widths_that_fit(self) -> list[int]:
        """The numbers of columns, at each other party, with which this table meets the limits."""
        return [n for n in range(1, COLUMNS + 1) if self.meets(self.need(self.alike(n)))]


def examine(job: Job, party: str, data: Source, watch: Watcher) -> Findings:
    journal = Journal(watch, [])
    watch(Stage("reading the table"))
    table = read_training(data, job, party)
    keys = table.ids.keys
    rows = keys.is_not_null().to_numpy() & ~holdout(keys, job.settings.holdout)
    if job.settings.horizontal:
        rows = np.ones(table.height, np.bool_)
        note = "these are this table's own levels and constants; training judges all owners' rows"
        fitted = replace(fit_encoding(table, rows, job), notes=[note], warnings=[])
    else:
        fitted = fit_encoding(table, rows, job)
    journal.tell(table.notes + fitted.notes, table.warnings + fitted.warnings)
    if table.weights is not None:
        rows = rows & (table.weights > 0)
    events = None
    if table.labels is not None:
        events = count_events(job.settings, table.labels, table.offsets, rows)
    counts = table.height, int(rows.sum()), events
    batches = method_for(job).batches(job, table, rows, fitted.encoding)
    return Findings(job, party, table.source, *counts, fitted.columns, table, batches)


def exchange_widths(link: Link, findings: Findings) -> dict[str, int]:
    """Each other party's number of encoded columns, which training would disclose too."""
    if findings.job.settings.horizontal:
        method_for(findings.job).compare(link, findings.job, findings.table)
        return findings.alike(findings.width)
    peers = [link.peer(name) for name in findings.others]
    for peer in peers:
        peer.send_record("width", _Width(columns=findings.width))
    return {peer.name: peer.receive_record("width", _Width).columns for peer in peers}


def refuse_shortfall(findings: Findings, others: Mapping[str, int] | None) -> None:
    """Raise if training would be refused, or would be pointless."""
    if findings.job.settings.horizontal:
        return  # One owner's table cannot tell.
    hint = "bring more rows, hold fewer out, use fewer columns, or agree on lower [privacy] limits"
    if findings.batches > 1:
        hint = "raise job.batch, or leave it out to take all rows at once"
    if not findings.width and findings.party != findings.job.label_holder:
        raise InputError(
            f"{findings.source} has no column that the model can use",
            "see above for why each was left out",
            public_cause="its table has no usable column",
        )
    if others is None:
        if not findings.widths_that_fit():
            raise InputError(
                f"{findings.source} has too few rows or events{findings.in_each_batch} "
                f"for the [privacy] limits, however many columns {findings.other} has",
                hint,
            )
    elif (need := findings.need(others)) and not findings.meets(need):
        events = f", {need.events:,} of them {findings.event}" if need.events else ""
        raise JointError(
            f"the [privacy] limits need {need.rows:,} training rows{events}"
            f"{findings.in_each_batch}, and {findings.party} has fewer",
            hint,
        )
