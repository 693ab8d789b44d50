import pytest

from packfed.report import plots
from packfed.report.wording import number


@pytest.mark.parametrize(
    "values",
    [
        [0, 1],
        [0.3],
        [0.0],
        [-3e7, 5.1e8],
        [1e-9, 3e-9],
        [2e5, 2e5 + 1],
        [0.1, 0.1 + 1e-17],
        [1e100],
    ],
)
def test_every_point_is_inside_the_frame_and_ticks_are_few_and_distinct(values):
    series = plots.Series("", "joint", values, values)
    passes = plots.Series("", "joint", range(1, len(values) + 1), values)
    for plot in [plots.against_diagonal("", "", [series], dots=True), plots.by_pass("", passes)]:
        for x, y in plot.points(plot.series[0]):
            assert plots.LEFT <= x <= plots.RIGHT
            assert plots.TOP <= y <= plots.BOTTOM
        for axis in (plot.x, plot.y):
            assert 2 <= len({tick.label for tick in axis.ticks}) == len(axis.ticks) <= 9


def test_numbers_keep_four_digits():
    values = [0.5, -1234567.8, 999.96, 1.23456e-7, None]
    assert list(map(number, values)) == ["0.5000", "-1,234,568", "1000", "1.235e-07", "n/a"]
