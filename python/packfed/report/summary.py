"""The lines that end a training run in the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from packfed.report.wording import aligned, duration, measures_in, number, size


def summarise(runs: Sequence[dict[str, Any]]) -> list[str]:
    """From run.json of each party that ran here."""
    run = next((run for run in runs if "metrics" in run), runs[0])
    sent = sum(sum(each["bytes_sent"].values()) for each in runs)
    outcome = "converged" if run["converged"] else "did not converge"
    lines = [
        f"{outcome} in {run['passes']} passes over {run['rows']:,} rows, in "
        f"{duration(run['seconds']['train'])}; {' and '.join(each['party'] for each in runs)} "
        f"sent {size(sent)}"
    ]
    metrics = run.get("metrics", {})
    if "alone" in metrics:
        models = {f"{run['party']} alone": metrics["alone"], "joint": metrics}
        lines += comparison(run["ids"]["held_out"], models)
    return lines


def comparison(rows: int, models: Mapping[str, dict[str, Any]]) -> list[str]:
    """A table of several models' metrics on the same held-out rows."""
    measures = measures_in(next(iter(models.values())))
    table = [[f"held-out rows: {rows:,}", *(measure.title for measure in measures)]]
    for name, metrics in models.items():
        table.append([f"  {name}", *(number(metrics[measure.key]) for measure in measures)])
    return aligned(table)
