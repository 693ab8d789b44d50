"""What a fit is expected to cost, from public counts. The rates are those of docs/large-tables.md.

The passes and the sigmoid's nodes depend on the data. These are usual values, and a table with
heavy tails or rare levels can cost several times as much.
"""

import math
from dataclasses import dataclass

from packfed.he.blocks import PREPARED_BYTES
from packfed.models.spans import SPAN
from packfed.protocols.direct import sampling
from packfed.protocols.limits import Limits

_TERMS = {"linear": 0, "logistic": 18, "poisson": 3}
_TERMS_AMONG_MANY = {"linear": 2, "logistic": 60}
_PLAIN_PASSES, _FULL_PASSES, _SAMPLE_PASSES, _SKETCH_PASSES = 26, 3, 30, 12
_ROUGH, _MIXED = 0.55, 0.8  # of the terms: on the sample, and on average over the full passes

# Bytes on the wire for each slot of a ciphertext, and for each column in a pass.
_TERM_BYTES, _REPLY_BYTES, _SHARE_BYTES, _SUM_BYTES, _KEY_BYTES = 25, 20, 18, 1700, 7e6
# Seconds, with a core a party.
_TERM_SECONDS, _ROW_SECONDS, _CELL_SECONDS, _SUM_SECONDS = 9e-8, 4e-7, 8e-9, 4e-4

_PROGRAM_BYTES = 330e6  # Python, the libraries, and the link's buffers
_ROW_BYTES = 220  # ids, labels, scores and shares
_CELL_BYTES = 22  # the file, the table, its encoding and the whitened columns
_SPAN_CELL_BYTES = 40  # likewise for one span, with the sample's temporaries
_PREPARED_CELL_BYTES = 18


@dataclass(frozen=True)
class Cost:
    seconds: float
    traffic: float


def training_cost(limits: Limits, rows: int) -> Cost:
    parties = 2 + len(limits.narrower)
    columns = 1 + limits.holder_columns + limits.partner_columns + sum(limits.narrower)
    terms = (_TERMS if parties == 2 else _TERMS_AMONG_MANY)[limits.settings.model]
    passes: list[tuple[float, int, float]] = [(_PLAIN_PASSES, rows, terms)]
    if sample := _sample(limits, rows):
        passes = [
            (_SKETCH_PASSES, sampling.BLOCK, 0),
            (_SAMPLE_PASSES, sample, terms * _ROUGH),
            (_FULL_PASSES, rows, terms * _MIXED),
        ]
    passes.append((_matrices(limits) * columns, rows, 0))

    seconds, traffic = 0.0, _KEY_BYTES * len(passes)
    for count, height, used in passes:
        slots, factors = _slots(height), _slots(height * used)
        shares = 2 * (parties - 1) * _SHARE_BYTES + bool(used) * _REPLY_BYTES
        traffic += count * (factors * _TERM_BYTES + slots * shares + columns * _SUM_BYTES)
        each_row = _ROW_SECONDS + columns * _CELL_SECONDS
        seconds += count * (factors * _TERM_SECONDS + slots * each_row + columns * _SUM_SECONDS)
    return Cost(seconds, traffic)


def peak_memory(limits: Limits, rows: int, columns: int, *, in_spans: bool = False) -> float:
    """Of a party with this many `columns`, which it holds whole or takes span by span."""
    each_cell = 0 if in_spans else _CELL_BYTES
    each_row = _ROW_BYTES
    if limits.narrower or _matrices(limits):  # those steps take the whitened columns whole
        each_cell += 8
    if _matrices(limits):
        each_row += 16 * (limits.holder_columns + 1)
    cells = rows * columns
    if in_spans:
        rest = _SPAN_CELL_BYTES * min(rows, SPAN) * columns
    else:
        prepared = (_sample(limits, rows) or rows) * columns
        rest = min(PREPARED_BYTES, _PREPARED_CELL_BYTES * prepared)
    return _PROGRAM_BYTES + rows * each_row + cells * each_cell + rest


def _sample(limits: Limits, rows: int) -> int:
    """The least sample's rows; 0 if the plain search is used."""
    scheduled = sampling.is_large(limits, rows) and not limits.narrower
    return min(sampling.sample_sizes(limits, rows), default=0) if scheduled else 0


def _matrices(limits: Limits) -> int:
    return {False: 0, True: 1, "robust": 2}[limits.settings.standard_errors]


def _slots(values: float) -> int:
    return math.ceil(values / sampling.BLOCK) * sampling.BLOCK
