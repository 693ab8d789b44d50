"""report.html: one page that needs no network and runs no script."""

import math
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from packfed.report import plots, wording
from packfed.report.plots import Plot, Series

_LARGEST_LOG = 700


@dataclass(frozen=True)
class Effect:
    """A coefficient. `standardised` and `span`, its interval, are per standard deviation."""

    name: str
    coefficient: float
    standardised: float
    error: float | None
    p_value: float | None
    interval: list[float] | None
    span: list[float] | None


def render(model: dict[str, Any], run: dict[str, Any]) -> str:
    """From a party's model.json and run.json."""
    environment = Environment(
        loader=PackageLoader("packfed.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": wording.number,
        "size": wording.size,
        "duration": wording.duration,
        "exp": lambda value: math.exp(value) if value < _LARGEST_LOG else math.inf,
        "passes": wording.passes,
        "learners": lambda names: wording.learners(names, run["job"]),
        "grouped": "{:,}".format,
        "sentence": lambda text: text[:1].upper() + text[1:],
    }
    terms, metrics, effects = run["job"], run.get("metrics", {}), _effects(model, run)
    parties = [name for name in terms["parties"] if terms[f"parties.{name}.role"] == "data"]
    ends = [abs(end) for effect in effects for end in effect.span or [effect.standardised]]
    return environment.get_template("page.html").render(
        model=model,
        run=run,
        metrics=metrics,
        measures=wording.measures_in(metrics),
        parties=parties,
        horizontal=terms["job.partition"] == "horizontal",
        others=" and ".join(name for name in parties if name != run["party"]),
        roc=_roc(metrics, run["party"]),
        calibration=_calibration(metrics, run["party"]),
        convergence=_by_pass("Gradient norm", run.get("gradient_norms")),
        losses=_by_pass("Training loss", run.get("losses")),
        effects=effects,
        reach=max(ends, default=0) or 1,
        canvas=plots,
    )


def _effects(model: dict[str, Any], run: dict[str, Any]) -> list[Effect]:
    effects = []
    for name, value in model.get("coefficients", {}).items():
        deviation = run["deviations"][name]
        error, p_value, interval = (
            model.get(key, {}).get(name) for key in ("standard_errors", "p_values", "intervals")
        )
        span = interval and [end * deviation for end in interval]
        effects.append(Effect(name, value, value * deviation, error, p_value, interval, span))
    return sorted(effects, key=lambda effect: -abs(effect.standardised))


def _both_models(metrics: dict[str, Any], party: str, curve: str, x: str, y: str) -> list[Series]:
    models = [(f"{party} alone", "alone", metrics.get("alone")), ("joint", "joint", metrics)]
    return [Series(label, style, m[curve][x], m[curve][y]) for label, style, m in models if m]


def _roc(metrics: dict[str, Any], party: str) -> Plot | None:
    if not metrics.get("roc"):
        return None
    series = _both_models(metrics, party, "roc", "false_positive_rate", "true_positive_rate")
    return plots.against_diagonal("False positive rate", "True positive rate", series, dots=False)


def _calibration(metrics: dict[str, Any], party: str) -> Plot | None:
    if "calibration" not in metrics:
        return None
    series = _both_models(metrics, party, "calibration", "predicted", "observed")
    return plots.against_diagonal("Mean prediction", "Mean label", series, dots=True)


def _by_pass(title: str, values: list[float] | None) -> Plot | None:
    if not values:
        return None
    return plots.by_pass(title, Series("", "joint", range(1, len(values) + 1), values))
