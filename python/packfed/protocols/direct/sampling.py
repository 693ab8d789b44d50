"""The sizes of a large table's sample and sketch, which keep the privacy limits."""

import numpy as np

from packfed.models.lbfgs import MAX_PASSES
from packfed.models.links import Outcome
from packfed.models.schedule import FULL_PASSES, SAMPLE_PASSES, SKETCH_PASSES
from packfed.models.spans import SPAN
from packfed.protocols.direct.guards import count_events, weighty
from packfed.protocols.limits import Limits

LARGE = SPAN  # training rows
BLOCK = 8192  # a ciphertext's rows, of which the sample and the sketch have a multiple
_MARGIN = 10  # the sample passes the limits this many times over
_SHARE = 50  # a sample has one row in this many,
_ENOUGH = 1 << 17  # but no more than this for that reason alone
_LARGEST_SHARE = 4
_LEAST_CELL = 10  # a direction on fewer than `_MARGIN` times this many rows is too noisy to help


def is_large(limits: Limits, rows: int) -> bool:
    """Whether the schedule is tried. The budget must cover all of it, and a whole search after."""
    most = SKETCH_PASSES + SAMPLE_PASSES + FULL_PASSES + MAX_PASSES
    return rows >= LARGE and limits.budget(rows) >= most


def leverage(limits: Limits) -> float:
    return 1 / (_MARGIN * max(limits.privacy.min_cell, _LEAST_CELL))


def sketch_rows(limits: Limits, rows: int) -> int:
    """Several for each column, and each the sum of several rows; 0 if there is no such number."""
    size = BLOCK
    while size < 4 * (limits.holder_columns + limits.partner_columns):
        size *= 2
    return size if _LARGEST_SHARE * size <= rows else 0


def sample_sizes(limits: Limits, rows: int) -> list[int]:
    """Those that public counts allow, in order."""
    widest = 1 + max(limits.holder_columns, limits.partner_columns)
    # A row's leverage is on average the columns over the rows, which must stay well below the cap.
    least = max(2 * BLOCK, min(rows // _SHARE, _ENOUGH), int(2 * widest / leverage(limits)))
    size, sizes = -(-least // BLOCK) * BLOCK, []
    while _LARGEST_SHARE * size <= rows:
        sizes += [size] * _passes_limits(limits, size)
        size *= 2
    return sizes


def sample_rows(outcome: Outcome, limits: Limits, sizes: list[int]) -> int:
    """The label holder's choice: the first size with enough weighted rows and events, or 0."""
    weights = np.ones(len(outcome.labels)) if outcome.weights is None else outcome.weights
    counted = weighty(np.asarray(weights, float))
    for size in sizes:
        offsets = None if outcome.offsets is None else np.asarray(outcome.offsets)[:size]
        labels = np.asarray(outcome.labels)[:size]
        events = count_events(limits.settings, labels, offsets, counted[:size])
        if events >= _MARGIN * limits.events and _passes_limits(limits, int(counted[:size].sum())):
            return size
    return 0


def _passes_limits(limits: Limits, rows: int) -> bool:
    return rows >= _MARGIN * limits.rows and limits.budget(rows // _MARGIN) >= SAMPLE_PASSES
