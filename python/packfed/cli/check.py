"""`packfed check`: the findings go to standard output."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping

from packfed.api.calls import Call
from packfed.api.console import Console, printable
from packfed.errors import InputError
from packfed.report.wording import aligned
from packfed.runs.check import Findings, examine, exchange_widths, refuse_shortfall
from packfed.runs.meeting import Meeting
from packfed.tables.sheet import counted


def check(call: Call, party: str, console: Console) -> None:
    def show(lines: Iterable[str]) -> None:
        console.clear()
        print(printable("\n".join(lines)), end="\n\n", flush=True)

    if call.key is None:
        if call.listen is not None:
            raise InputError("--listen is for testing the link", "add --key, or leave it out")
        findings = examine(call.job, party, call.source(party), console)
        for section in (_columns(findings), _disclosures(findings), _needs(findings, None)):
            show(section)
        refuse_shortfall(findings, None)
        print("The table and the job are in order. Add --key to test the link too.")
        return

    meeting = Meeting(call.site(party), "check", console)
    with meeting.preparing():
        findings = examine(call.job, party, call.source(party), console)
    for section in (_columns(findings), _disclosures(findings), _certificates(meeting)):
        show(section)
    with meeting.link() as link:
        others = exchange_widths(link, findings)
        show([f"The link works, and {findings.other} has the same job."])
        show(_needs(findings, others))
        refuse_shortfall(findings, others)
    print("All is in order. `train` will show how many ids match.")


def _columns(findings: Findings) -> Iterator[str]:
    yield (
        f"{findings.source}: {counted(findings.rows, 'row')}; "
        f"{counted(findings.width, 'column')} after encoding"
    )
    rows = [[f"  {column.name}", column.kind, column.detail] for column in findings.columns]
    yield from aligned(rows, right_from=3)


def _needs(findings: Findings, others: Mapping[str, int] | None) -> Iterator[str]:
    events = "" if findings.events is None else f", {findings.events:,} {findings.event}"
    yield "What the privacy limits need"
    yield f"  If every id matches: {counted(findings.training_rows, 'training row')}{events}."
    guesses = map(findings.alike, sorted({1, 10, 100, findings.width or 1}))
    table = [[f"  {findings.other}'s columns", "rows", "per sum", "for the budget", "events", ""]]
    for widths in guesses if others is None else [others]:
        need = findings.need(widths)
        shown = " and ".join(f"{width:,}" for width in sorted(set(widths.values())))
        counts = map(
            "{:,}".format, (need.rows, need.rows_for_sums, need.rows_for_budget, need.events)
        )
        table.append([shown, *counts, "met" if findings.meets(need) else "not met"])
    yield from aligned(table, right_from=0)
    if others is None and (fitting := findings.widths_that_fit()):
        yield f"  They are met if {findings.other} has {fitting[0]:,} to {fitting[-1]:,} columns."
    for limit in findings.declaration["lowered_limits"]:
        yield "  privacy.{name} = {value} is below its default of {default}.".format(**limit)


def _disclosures(findings: Findings) -> Iterator[str]:
    declaration = findings.declaration
    by_learners: dict[str, list[str]] = {}
    for entry in declaration["disclosures"]:
        everyone = len(entry["to"]) == len(findings.job.parties)
        learners = " and ".join(entry["to"])
        if len(entry["to"]) > 1:
            learners = "Each party" if everyone else "Each partner"
        by_learners.setdefault(learners, []).append(f"{entry['stage']}: {entry['what']}")
    for learners, items in by_learners.items():
        yield f"{learners} learns"
        yield from _bullets(items)
    yield "Bear in mind"
    groups = declaration["must_not_collude"]
    yield from _bullets(f"{' and '.join(group)} must not collude." for group in groups)
    yield from _bullets(declaration["caveats"])


def _certificates(meeting: Meeting) -> Iterator[str]:
    yield "Certificates"
    for name, certificate in meeting.certificates.items():
        yield f"  {name}: {certificate.path}, expires {certificate.expires:%Y-%m-%d}"
        yield f"    {certificate.fingerprint}"


def _bullets(items: Iterable[str]) -> Iterator[str]:
    width = min(max(shutil.get_terminal_size((100, 0)).columns, 40), 100)
    for item in items:
        yield textwrap.fill(item, width, initial_indent="  - ", subsequent_indent="    ")
