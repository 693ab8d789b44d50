"""Figures and tables as text, the same in the terminal and on the page."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Measure(NamedTuple):
    key: str
    title: str
    higher_is_better: bool


MEASURES = (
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


def number(value: float | None) -> str:
    """Four significant digits, and all of a large number's whole ones."""
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}".rstrip(".")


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
