import numpy as np
import pytest

from packfed.he.blocks import BlockMatrix, Seeds, cut, streamed
from twin import Twin


@pytest.mark.parametrize("rows", [1, 7, 8, 9, 17])
def test_blocks_cover_each_row_once(rows):
    assert [row for block in cut(rows, 8) for row in range(block.start, block.stop)] == [
        *range(rows)
    ]


def test_a_seed_depends_on_its_step_and_place_alone():
    step, other = Seeds(), Seeds()
    assert step.at(1, 2) == step.at(1, 2)
    seeds = {step.at(1, 2), step.at(12), step.at("1", 2), step.at(2, 1), other.at(1, 2)}
    assert [len(seed) for seed in seeds] == [32] * 5


def test_streaming_sends_ahead_but_not_everything():
    blocks, sent = cut(100, 1), []
    ahead = [
        len(sent) - index for index, _ in streamed(blocks, lambda index, _: sent.append(index))
    ]
    assert sent == [*range(100)]
    assert len(ahead) == 100
    assert 1 < ahead[0] == max(ahead) < 100


def test_blocks_are_prepared_once_and_only_until_the_memory_is_spent():
    twin, prepared = Twin(), []
    plan, matrix = twin.product(2, 40, 1000), np.arange(80, dtype=np.int32).reshape(2, 40)
    plan.prepare = lambda block: prepared.append(block) or block
    cached = BlockMatrix(plan, matrix, memory=2 * matrix[:, :10].nbytes)
    request = bytes(twin.modulus.encode(np.ones(10, np.int64)))
    for block in 2 * cut(40, 10):
        assert cached.times(block, request).centred().tolist() == matrix[:, block].sum(1).tolist()
    assert len(prepared) == 2
