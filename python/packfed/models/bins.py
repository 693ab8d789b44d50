"""One party's training columns as one-byte codes, and the splits that it can offer on them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from packfed._core import trees
from packfed._core.trees import MISSING
from packfed.models.arrays import Vector
from packfed.models.trees import Column, Split

Rows = NDArray[np.uint32]  # positions among the training rows
Integers = NDArray[np.int64]
_Offer = tuple[int, int, Split]  # the first and last code that go left


@dataclass(frozen=True)
class Binned:
    """A candidate is a line of `codes`, and the first and last code that it sends left.

    Codes count round from `MISSING` to 0, so missing values go left if `MISSING` is the first.
    """

    codes: NDArray[np.uint8]
    candidates: Integers
    splits: list[Split]  # what each candidate means

    def left_sums(self, rows: Rows, pairs: Integers) -> Integers:
        """For each candidate, over those of `rows` that it sends left. `pairs` are theirs."""
        return trees.left_sums((self.codes, self.candidates, rows), pairs)

    def left_counts(self, rows: Rows) -> Integers:
        return trees.left_counts((self.codes, self.candidates, rows))

    def sends_left(self, candidate: int, rows: Rows) -> NDArray[np.bool_]:
        line, first, last = self.candidates[candidate].tolist()
        left: NDArray[np.bool_] = self.codes[line][rows] - np.uint8(first) <= (last - first) % 256
        return left


def allowed(left_counts: Integers, rows: int, min_cell: int) -> NDArray[np.bool_]:
    return np.greater_equal(np.minimum(left_counts, rows - left_counts), min_cell)


def binned(columns: Iterable[Column], rows: int, bins: int, min_cell: int) -> Binned:
    """Candidates that would set apart fewer than `min_cell` of all the rows are left out."""
    lines: list[NDArray[np.uint8]] = []
    candidates, splits = [], []
    every_row = np.arange(rows, dtype=np.uint32)
    for column in columns:
        cut = _by_threshold if column.levels is None else _by_level
        for codes, offers in cut(column, min(bins, MISSING)):
            ranges = np.array([(0, first, last) for first, last, _ in offers], np.int64)
            counts = trees.left_counts((codes[None], ranges.reshape(-1, 3), every_row))
            kept = [offers[index] for index in np.flatnonzero(allowed(counts, rows, min_cell))]
            candidates += [(len(lines), first, last) for first, last, _ in kept]
            splits += [split for _, _, split in kept]
            if kept:
                lines.append(codes)
    table = np.array(lines, np.uint8).reshape(len(lines), rows)
    return Binned(table, np.array(candidates, np.int64).reshape(-1, 3), splits)


def quantile_edges(values: Vector, bins: int) -> Vector:
    """The lowest value of each bin but the first.

    Bins take equal shares of the rows, except that a value counts for one share at most: however
    common it is, it leaves the other bins to the other values.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= bins:
        return distinct[1:]
    # The share is what is left for each bin once the values above it have taken one each.
    commonest = np.sort(np.partition(counts, -bins)[-bins:])[::-1]
    left = counts.sum() - commonest.cumsum() + commonest
    share = (left / np.arange(bins, 0, -1)).min()
    capped = np.minimum(counts, share)
    starts = np.searchsorted(capped.cumsum() - capped / 2, share * np.arange(1, bins))
    edges: Vector = distinct[np.unique(starts.clip(1, len(distinct) - 1))]
    return edges


def _by_threshold(column: Column, bins: int) -> Iterator[tuple[NDArray[np.uint8], list[_Offer]]]:
    edges = quantile_edges(column.values, bins) if column.by_value else np.empty(0)
    name, thresholds = column.name, list(enumerate(edges.tolist()))
    offers = [(0, last, Split(column=name, below=edge)) for last, edge in thresholds]
    if column.by_absence and np.isnan(column.values).any():
        offers.append((MISSING, MISSING, Split(column=name, missing=True)))
        for last, edge in thresholds:
            offers.append((MISSING, last, Split(column=name, below=edge, missing=True)))
    yield trees.codes(np.ascontiguousarray(column.values), edges), offers


def _by_level(column: Column, bins: int) -> Iterator[tuple[NDArray[np.uint8], list[_Offer]]]:
    """Each level against the rest. More levels than `bins` take several lines."""
    assert column.levels is not None
    offered = column.levels[:1] if len(column.levels) == 2 else column.levels
    for start in range(0, len(offered), bins):
        levels, places = offered[start : start + bins], column.values - start
        codes = np.where((places >= 0) & (places < len(levels)), places, MISSING).astype(np.uint8)
        yield codes, [(k, k, Split(column=column.name, level=v)) for k, v in enumerate(levels)]
