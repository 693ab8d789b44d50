"""The geometry of the report's plots. The templates draw it, and escape all text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 440, 300
LEFT, RIGHT, TOP, BOTTOM = 58, 424, 12, 254


@dataclass(frozen=True)
class Series:
    """`style` is a class in the style sheet."""

    label: str
    style: str
    x: Sequence[float]
    y: Sequence[float]


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Axis:
    """Maps values onto the pixels from `start` to `end`."""

    title: str
    values: Sequence[float]  # of the ticks, ascending
    start: float
    end: float
    logarithmic: bool = False

    def place(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        low, high = scale(self.values[0]), scale(self.values[-1])
        share = (scale(max(value, self.values[0])) - low) / (high - low)
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[Tick]:
        return [Tick(self.place(value), _tick_label(value)) for value in self.values]


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    series: Sequence[Series]
    diagonal: bool = False
    dots: bool = False

    def points(self, series: Series) -> list[tuple[float, float]]:
        return [(self.x.place(x), self.y.place(y)) for x, y in zip(series.x, series.y, strict=True)]


def against_diagonal(x_title: str, y_title: str, series: Sequence[Series], dots: bool) -> Plot:
    """Both axes share one range, so that the diagonal is the line y = x."""
    ticks = round_ticks([value for one in series for value in (*one.x, *one.y)])
    x, y = Axis(x_title, ticks, LEFT, RIGHT), Axis(y_title, ticks, BOTTOM, TOP)
    return Plot(x, y, series, diagonal=True, dots=dots)


def by_pass(y_title: str, series: Series) -> Plot:
    x = Axis("Pass", round_ticks([0, 5, *series.x]), LEFT, RIGHT)
    return Plot(x, Axis(y_title, _decades(series.y), BOTTOM, TOP, logarithmic=True), [series])


def round_ticks(values: Sequence[float]) -> list[float]:
    """About six multiples of 1, 2 or 5 times a power of ten that span `values`."""
    low, high = min(values), max(values)
    if high - low <= 1e-4 * max(abs(low), abs(high)):
        margin = abs(low) / 10 or 1
        low, high = low - margin, high + margin
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(m * power for m in (1, 2, 5, 10, 20) if m * power * 6 >= high - low)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [index * step for index in range(first, last + 1)]


def _decades(values: Sequence[float]) -> list[float]:
    exponents = [math.log10(value) for value in values if value > 0] or [0.0]
    low, high = math.floor(min(exponents)), math.floor(max(exponents)) + 1
    stride = math.ceil((high - low) / 6)
    return [10.0**exponent for exponent in range(low, high + stride, stride)]


def _tick_label(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e13:
            return f"{value / size:.6g}{suffix}"
    return f"{value:.6g}".replace("e-0", "e-")
