"""The parts of the benchmarks that need no peer."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])


def test_rewriting_a_block_leaves_the_rest_of_the_page(tmp_path):
    from benchmarks.page import rewrite

    page = tmp_path / "page.md"
    page.write_text("top\n<!-- a -->\nold\n<!-- end -->\nmiddle\n<!-- b -->\nkept\n<!-- end -->\n")
    for text in ("first", "new"):
        rewrite(page, {"a": text})
    words = re.sub("<!--.*-->", "", page.read_text()).split()
    assert words == ["top", "new", "middle", "kept"]


def test_a_missed_target_is_marked():
    from benchmarks.page import against

    ratios = [against(top, 2, least=3, most=5) for top in (5.9, 6, 10, 10.1)]
    assert ["missed" in text for text in ratios] == [True, False, False, True]


def test_the_plot_is_logarithmic():
    from benchmarks.plot import dots

    svg = dots({"a < b": [("x", 0.002, True), ("y", 0.02, False)], "c": [("x", 2, True)]})
    x = [float(dot.get("cx")) for dot in ElementTree.fromstring(svg).iterfind("{*}circle")]
    assert x[2] - x[1] == pytest.approx(2 * (x[1] - x[0]), abs=0.5)
    assert x[1] > x[0]


def test_a_worker_runs_on_the_kernel_asked_for_whatever_the_caller_has_set(monkeypatch):
    from benchmarks.processes import ours

    best = ours("kernel")
    monkeypatch.setenv("PACKFED_SIMD", "portable")
    assert ours("kernel") == best
    assert ours("kernel", kernel="portable") == "portable"


@pytest.mark.parametrize(
    ("line", "cause"),
    [("speed", "no section 'speed'"), ("jobs", "needs --data"), ("--data nowhere", "no file")],
)
def test_a_mistake_is_refused_before_any_measuring(capsys, line, cause):
    from benchmarks.__main__ import parse

    with pytest.raises(SystemExit):
        parse(line.split())
    assert cause in capsys.readouterr().err
