"""Figures and tables as text, the same in the terminal and on the page."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Measure(NamedTuple):
    key: str
    title: str
    higher_is_better: bool


MEASURES = (
    Measure("accuracy", "accuracy", True),
    Measure("auc", "AUC", True),
    Measure("ks", "KS", True),
    Measure("log_loss", "log loss", False),
    Measure("deviance", "deviance", False),
    Measure("d2", "D²", True),
    Measure("rmse", "RMSE", False),
    Measure("r2", "R²", True),
)


def measures_in(metrics: dict[str, Any]) -> list[Measure]:
    return [measure for measure in MEASURES if metrics.get(measure.key) is not None]


def learners(names: Sequence[str], terms: Mapping[str, Any]) -> str:
    """Some of a job's parties, in a few words that take a singular verb."""
    everyone = terms["parties"]
    with_data = {name for name in everyone if terms[f"parties.{name}.role"] == "data"}
    partners = {name for name in with_data if not terms[f"parties.{name}.label"]}
    if len(names) == 1:
        return names[0]
    if set(names) == set(everyone):
        return "each party"
    if set(names) == partners:
        return "each partner"
    if not partners and with_data <= set(names):
        return ", and ".join(["each owner", *(name for name in names if name not in with_data)])
    return "each of " + " and ".join(names)


def number(value: float | None) -> str:
    """Four significant digits, and all of a large number's whole ones."""
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}".rstrip(".")


def passes(run: Mapping[str, Any]) -> str:
    """A run's passes over the rows, by the name that they have for its model."""
    terms, count = run["job"], run["passes"]
    one, many = {
        ("boost", "vertical"): ("tree", "trees"),
        ("network", "vertical"): ("epoch", "epochs"),
        ("network", "horizontal"): ("round", "rounds"),
    }.get((terms["job.model"], terms["job.partition"]), ("pass", "passes"))
    return f"{count:,} {one if count == 1 else many}"


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count:.0f} B"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    return f"{seconds / 60:,.1f} min"


def aligned(rows: Sequence[Sequence[str]], right_from: int = 1) -> list[str]:
    """The lines of a table, whose columns from `right_from` on are numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if place >= right_from else cell.ljust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
