"""Times as dots on a logarithmic axis, in SVG."""

import math
from html import escape

_WIDTH, _LEFT, _RIGHT, _LINE = 760, 250, 730, 20
_OURS, _PEERS = "#0b6bcb", "#777"


def dots(groups):
    """`groups` maps a title to its lines: a label, seconds, and whether it is ours."""
    times = [seconds for lines in groups.values() for _, seconds, _ in lines]
    low, high = math.floor(math.log10(min(times))), math.floor(math.log10(max(times))) + 1

    def x(seconds):
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log10(seconds) - low) / (high - low), 1)

    bottom = _LINE * (len(times) + 1.5 * len(groups))
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for seconds in (10.0**power for power in range(low, high + 1)):
        label = f"{seconds:g} s" if seconds >= 1 else f"{seconds * 1e3:g} ms"
        parts.append(f'<path d="M{x(seconds)} {_LINE}V{bottom}" stroke="#ddd"/>')
        parts.append(
            f'<text x="{x(seconds)}" y="{bottom + 16}" text-anchor="middle">{label}</text>'
        )
    y = 0
    for title, lines in groups.items():
        y += 1.5 * _LINE
        parts.append(f'<text x="10" y="{y - 6}" font-weight="bold">{escape(title)}</text>')
        for label, seconds, ours in lines:
            y += _LINE
            colour = _OURS if ours else _PEERS
            parts += [
                f'<text x="22" y="{y - 6}" fill="{colour}">{escape(label)}</text>',
                f'<path d="M{_LEFT} {y - 10}H{x(seconds)}" stroke="#bbb" stroke-dasharray="1 3"/>',
                f'<circle cx="{x(seconds)}" cy="{y - 10}" r="5" fill="{colour}"/>',
            ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
