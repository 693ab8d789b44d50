"""`packfed check`: the findings go to standard output."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext

from packfed.api.calls import Call
from packfed.api.console import Console, printable
from packfed.errors import InputError
from packfed.job import Job
from packfed.report.wording import aligned, duration, learners, size
from packfed.runs.check import Findings, examine, exchange_widths, refuse_shortfall
from packfed.runs.meeting import Meeting
from packfed.runs.method import meeting_for, method_for
from packfed.runs.record import who_learns_what
from packfed.tables.sheet import counted


def check(call: Call, party: str, console: Console) -> None:
    def show(lines: Iterable[str]) -> None:
        console.clear()
        print(printable("\n".join(lines)), end="\n\n", flush=True)

    if call.key is None and call.listen is not None:
        raise InputError("--listen is for testing the link", "add --key, or leave it out")
    job, source = call.job, call.source(party)
    meeting = meeting_for(call.site(party), "check", console) if call.key else None
    with meeting.preparing() if meeting else nullcontext():
        job.party(party)
        findings = None if source is None else examine(job, party, source, console)
    if findings:
        show(_columns(findings))
    show(_disclosures(job))

    def judge(others: Mapping[str, int] | None) -> None:
        if findings:
            for section in (_needs(findings, others), _costs(findings, others)):
                if lines := list(section):
                    show(lines)
            refuse_shortfall(findings, others)

    if meeting is None:
        judge(None)
        checked = "The table and the job are" if findings else "The job is"
        print(f"{checked} in order. Add --key to test the link too.")
        return
    show(_certificates(meeting))
    with meeting.link() as link:
        others = exchange_widths(link, findings) if findings else None
        if not findings:
            method_for(job).help_compare(link, job)
        peer = link.peers[0].name if len(link.peers) == 1 else "each other party"
        show([f"The link works, and {peer} has the same job."])
        judge(others)
    print(
        "All is in order."
        + " `train` will show how many ids match." * (not job.settings.horizontal)
    )


def _columns(findings: Findings) -> Iterator[str]:
    yield (
        f"{findings.source}: {counted(findings.rows, 'row')}; "
        f"{counted(findings.width, 'column')} after encoding"
    )
    rows = [[f"  {column.name}", column.kind, column.detail] for column in findings.columns]
    yield from aligned(rows, right_from=3)


def _needs(findings: Findings, others: Mapping[str, int] | None) -> Iterator[str]:
    if findings.job.settings.horizontal or findings.need(findings.alike(1)) is None:
        return
    events = "" if findings.events is None else f", {findings.events:,} {findings.event}"
    yield f"What the privacy limits need{findings.in_each_batch}"
    yield f"  If every id matches: {counted(findings.training_rows, 'training row')}{events}."
    guesses = map(findings.alike, sorted({1, 10, 100, findings.width or 1}))
    table = [[f"  {findings.other}'s columns", "rows", "per sum", "for the budget", "events", ""]]
    for widths in guesses if others is None else [others]:
        need = findings.need(widths)
        assert need is not None
        shown = " and ".join(f"{width:,}" for width in sorted(set(widths.values())))
        counts = map(
            "{:,}".format, (need.rows, need.rows_for_sums, need.rows_for_budget, need.events)
        )
        table.append([shown, *counts, "met" if findings.meets(need) else "not met"])
    yield from aligned(table, right_from=0)
    if others is None and (fitting := findings.widths_that_fit()):
        yield f"  They are met if {findings.other} has {fitting[0]:,} to {fitting[-1]:,} columns."


def _costs(findings: Findings, others: Mapping[str, int] | None) -> Iterator[str]:
    if cost := findings.estimate(others or findings.alike(findings.width or 1)):
        assumed = "" if others else f", and {findings.other} has as many columns"
        yield f"What training should cost, if every id matches{assumed}"
        yield (
            f"  Roughly {duration(cost.seconds)} on a fast link, {size(cost.traffic)} of traffic, "
            f"and {size(cost.memory)} of memory here."
        )


def _disclosures(job: Job) -> Iterator[str]:
    declaration = who_learns_what(job, Counter())
    by_learners: dict[str, list[str]] = {}
    for entry in declaration["disclosures"]:
        who = learners(entry["to"], job.terms())
        by_learners.setdefault(who, []).append(f"{entry['stage']}: {entry['what']}")
    for who, items in by_learners.items():
        yield f"{who} learns".replace("each ", "Each ", who.startswith("each "))
        yield from _bullets(items)
    yield "Bear in mind"
    groups = declaration["must_not_collude"]
    yield from _bullets(f"{' and '.join(group)} must not collude." for group in groups)
    yield from _bullets(declaration["caveats"])
    for limit in declaration["lowered_limits"]:
        yield "  privacy.{name} = {value} is below its default of {default}.".format(**limit)


def _certificates(meeting: Meeting) -> Iterator[str]:
    yield "Certificates"
    for name, certificate in meeting.certificates.items():
        yield f"  {name}: {certificate.path}, expires {certificate.expires:%Y-%m-%d}"
        yield f"    {certificate.fingerprint}"


def _bullets(items: Iterable[str]) -> Iterator[str]:
    width = min(max(shutil.get_terminal_size((100, 0)).columns, 40), 100)
    for item in items:
        yield textwrap.fill(item, width, initial_indent="  - ", subsequent_indent="    ")
