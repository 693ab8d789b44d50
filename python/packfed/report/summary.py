"""The lines that end a training run in the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from packfed.report.wording import aligned, duration, measures_in, number, passes, size


def summarise(runs: Sequence[dict[str, Any]]) -> list[str]:
    """From run.json of each party that ran here."""
    run = next((run for run in runs if "metrics" in run), runs[0])
    sent = sum(sum(each["bytes_sent"].values()) for each in runs)
    senders = " and ".join(each["party"] for each in runs) if len(runs) <= 8 else "the parties"
    cost = f"in {duration(run['seconds']['train'])}; {senders} sent {size(sent)}"
    if "rows" not in run:
        return [f"finished {cost}"]
    outcome = {True: "converged in", False: "did not converge in", None: "finished"}[
        run["converged"]
    ]
    lines = [f"{outcome} {passes(run)} over {run['rows']:,} rows, {cost}"]
    metrics = run.get("metrics", {})
    if "alone" in metrics:
        models = {f"{run['party']} alone": metrics["alone"], "joint": metrics}
        lines += comparison(run["ids"]["held_out"], models)
    elif measures_in(metrics):
        lines += comparison(run["held_out"], {"joint": metrics})
    return lines


def comparison(rows: int, models: Mapping[str, dict[str, Any]]) -> list[str]:
    """A table of several models' metrics on the same held-out rows."""
    measures = measures_in(next(iter(models.values())))
    table = [[f"held-out rows: {rows:,}", *(measure.title for measure in measures)]]
    for name, metrics in models.items():
        table.append([f"  {name}", *(number(metrics[measure.key]) for measure in measures)])
    return aligned(table)
