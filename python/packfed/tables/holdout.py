"""Which rows are held out: a function of the id alone, or of the row, fixed for ever."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed.tables.table import Table

_BLOCK = 1 << 14  # rows at a time, since each byte takes several 64-bit temporaries


def holdout(keys: pl.Series, share: float) -> NDArray[np.bool_]:
    """Whether each row is held out. A blank id never is, and a larger share keeps a smaller's rows.

    An id's hash is mix(sum of mix(256 * i + byte i)) over its UTF-8 bytes, modulo 2^64. The row is
    held out if the hash's top 53 bits, as a fraction, are below `share`.
    """
    held = np.zeros(keys.len(), dtype=np.bool_)
    if share > 0:
        present = (keys.str.len_bytes() > 0).arg_true()
        for start in range(0, present.len(), _BLOCK):
            rows = present[start : start + _BLOCK]
            held[rows.to_numpy()] = (_hash(keys.gather(rows)) >> 11) * 2.0**-53 < share
    return held


def holdout_rows(table: Table, share: float) -> NDArray[np.bool_]:
    """As `holdout`, by a hash of each row's features, in order of name, and its label.

    Equal rows are numbered, or a table of a few flags would lose whole combinations of them.
    """
    if share == 0:
        return np.zeros(table.height, dtype=np.bool_)
    state = np.zeros(table.height, np.uint64)
    for cells in (
        *map(table.features.__getitem__, sorted(table.features)),
        pl.Series(table.labels),
    ):
        if cells.dtype == pl.String:
            levels = cells.unique()
            words = cells.replace_strict(levels, _hash(levels)).to_numpy()
        else:
            words = (cells.fill_null(np.inf).to_numpy() + 0.0).view(np.uint64)
        state = _mix(state + words)
    rows = pl.DataFrame({"row": state})
    repeats = rows.select(pl.int_range(pl.len(), dtype=pl.UInt64).over("row")).to_series()
    return np.asarray((_mix(state + repeats.to_numpy()) >> 11) * 2.0**-53 < share)


def _hash(keys: pl.Series) -> NDArray[np.uint64]:
    text = np.frombuffer(keys.str.join("").item().encode(), dtype=np.uint8)
    lengths = keys.str.len_bytes().to_numpy().astype(np.int64)
    starts = np.cumsum(lengths) - lengths
    places = np.arange(text.size) - np.repeat(starts, lengths)
    return _mix(np.add.reduceat(_mix((256 * places + text).astype(np.uint64)), starts))


def _mix(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output for this state."""
    z = state + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    z ^= z >> 31
    return z
