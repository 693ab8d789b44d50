"""report.html: one page that needs no network and runs no script."""

from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from packfed.report import plots, wording
from packfed.report.plots import Plot, Series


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
        "grouped": "{:,}".format,
        "sentence": lambda text: text[:1].upper() + text[1:],
    }
    metrics, effects = run.get("metrics", {}), _effects(model, run)
    ends = [abs(end) for effect in effects for end in effect.span or [effect.standardised]]
    return environment.get_template("page.html").render(
        model=model,
        run=run,
        metrics=metrics,
        measures=wording.measures_in(metrics),
        others=" and ".join(name for name in model["parties"] if name != run["party"]),
        roc=_roc(metrics, run["party"]),
        calibration=_calibration(metrics, run["party"]),
        convergence=_convergence(run["gradient_norms"]),
        effects=effects,
        reach=max(ends, default=0) or 1,
        canvas=plots,
    )


def _effects(model: dict[str, Any], run: dict[str, Any]) -> list[Effect]:
    effects = []
    for name, value in model["coefficients"].items():
        deviation = run["deviations"][name]
        error, p_value, interval = (
            model.get(key, {}).get(name) for key in ("standard_errors", "p_values", "intervals")
        )
        span = interval and [end * deviation for end in interval]
        effects.append(Effect(name, value, value * deviation, error, p_value, interval, span))
    return sorted(effects, key=lambda effect: -abs(effect.standardised))


def _both_models(metrics: dict[str, Any], party: str, curve: str, x: str, y: str) -> list[Series]:
    models = [(f"{party} alone", "alone", metrics["alone"]), ("joint", "joint", metrics)]
    return [Series(label, style, m[curve][x], m[curve][y]) for label, style, m in models]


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


def _convergence(norms: list[float]) -> Plot | None:
    if not norms:
        return None
    return plots.by_pass("Gradient norm", Series("", "joint", range(1, len(norms) + 1), norms))
