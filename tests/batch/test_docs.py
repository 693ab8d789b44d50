import doctest
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "batch.md"


def test_the_examples_run_as_shown():
    text = PAGE.read_text(encoding="utf-8").replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, PAGE.name, str(PAGE), 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert tried > 0
    assert failed == 0
