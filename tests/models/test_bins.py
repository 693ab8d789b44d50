import numpy as np
import pytest

from forests import left_sums
from packfed.models.bins import binned, quantile_edges
from packfed.models.trees import Column


def test_bins_hold_equal_shares_and_few_values_get_one_each():
    values = np.random.default_rng(0).lognormal(size=3200)
    sizes = np.bincount(np.searchsorted(quantile_edges(values, 32), values, "right"))
    assert sizes.tolist() == [100] * 32
    assert quantile_edges(np.array([3, 1, np.nan, 1, 1, 1, 2.0]), 3).tolist() == [2, 3]


@pytest.mark.parametrize("common", [-5.0, 0.0, 5.0])
def test_a_common_value_leaves_bins_for_the_others(common):
    values = np.r_[np.full(9700, common), np.linspace(-1, 1, 300)]
    edges = quantile_edges(values, 16)
    sizes = np.bincount(np.searchsorted(edges, values, "right"))
    assert len(edges) == 15
    assert sorted(sizes)[-1] <= 9710
    assert sorted(sizes)[-2] <= 30


def test_each_candidate_means_its_split_and_keeps_min_cell():
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random(3000) < 0.1, np.nan, rng.normal(size=3000))
    levels = tuple(f"level {k}" for k in range(300))
    columns = {
        "number": Column("number", numbers),
        "category": Column("category", rng.integers(0, 300, 3000).astype(float), levels),
        "constant": Column("constant", np.ones(3000)),
        "empty": Column("empty", np.full(3000, np.nan)),
    }
    own, rows = binned(columns.values(), 3000, 256, 8), np.arange(3000, dtype=np.uint32)
    assert {split.column for split in own.splits} == {"number", "category"}
    common = np.bincount(columns["category"].values.astype(int)) >= 8
    assert [s.level for s in own.splits if s.level] == np.array(levels)[common].tolist()
    for candidate, split in enumerate(own.splits):
        left = split.sends_left(columns)
        assert np.array_equal(own.sends_left(candidate, rows), left)
        assert 8 <= left.sum() <= 3000 - 8
    pairs, some = rng.integers(-1000, 1000, (500, 2)), rows[::6].copy()
    expected = left_sums(own.codes, own.candidates, some, pairs)
    assert np.array_equal(own.left_sums(some, pairs), expected)
