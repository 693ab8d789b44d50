"""`packfed bench`."""

import pytest

from packfed import cli
from packfed._core import threads
from packfed.he import MatVec
from packfed.report.wording import size


def test_it_reports_each_shape_under_each_packing(capsys):
    shapes, packings = ["--shape=3x5", "--shape=1X700"], ["--packing=safe", "--packing=gala"]
    assert cli.run(["bench", *shapes, *packings]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert f"kernel     {threads.kernel()}" in lines
    assert f"threads    {threads.count()}" in lines
    rows = iter(line for line in lines if line[:1].isdigit())
    for m, n in ((3, 5), (1, 700)):
        for packing in ("safe", "gala"):
            plan, row = MatVec((m, n), packing), next(rows)
            facts = plan.explain()
            assert row.split()[:2] == [f"{m}x{n}", packing]
            assert size(facts["request_bytes"] + facts["reply_bytes"]) in row
            assert 0 < float(row.split()[-1]) <= plan.error_bound


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--shape 64", "--shape is '64'"),
        ("--shape 4x4 --shape 4x-4", "--shape is '4x-4'"),
        ("--shape 0x4", "each at least 1"),
        ("--shape 1000000x1000000", "of memory"),
        ("--shape 99999999999x99999999999", "at most 2^40 entries"),
        ("--packing fast", "there is no packing 'fast'"),
    ],
)
def test_a_mistake_is_refused_before_any_output(capsys, options, cause):
    assert cli.run(["bench", *options.split()]) == 2
    out, error = capsys.readouterr()
    assert out == ""
    assert cause in error
