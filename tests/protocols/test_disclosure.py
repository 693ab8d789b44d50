"""The declarations. Run this file to write their tables into SECURITY.md."""

from importlib import import_module
from pathlib import Path

from packfed.job import Settings
from packfed.job.protocols import PROTOCOLS
from packfed.protocols.declarations import declared
from packfed.protocols.disclosure import Stage

SECURITY = Path(__file__).parents[2] / "SECURITY.md"
MARK = "<!-- declarations -->"


def section(title, declaration):
    rows = [
        f"| {each.stage} | `{each.name}` | {' and '.join(each.to)} | {each.what} |"
        for each in declaration.disclosures
    ]
    head = ["| stage | name in the audit log | who | learns |", "|---|---|---|---|"]
    apart = [f"**Must not collude: {' and '.join(g)}.**" for g in declaration.must_not_collude]
    caveats = [f"- {caveat}" for caveat in (*apart, *declaration.caveats)]
    return "\n".join([f"### {title}", "", *head, *rows, "", *caveats])


def security_notes():
    modules = [import_module(f"packfed.protocols.declarations.{name}") for name in PROTOCOLS]
    sections = [section(*table) for module in modules for table in module.TABLES.items()]
    before, _, after = SECURITY.read_text(encoding="utf-8").split(MARK)
    return "\n\n".join([before + MARK, *sections, MARK + after])


def stages(*, predicting=False, **settings):
    job = Settings.model_validate({"model": "linear", **settings})
    return {each.stage for each in declared(job, predicting=predicting).disclosures}


def test_a_job_declares_the_stages_that_it_runs():
    assert stages() == {Stage.MATCHING, Stage.TRAINING}
    assert stages(holdout=0.2, l2=0, standard_errors=True) == set(Stage)
    assert stages(predicting=True, l2=0, standard_errors=True) == {Stage.MATCHING, Stage.SCORING}


def test_the_security_notes_hold_every_declaration():
    assert SECURITY.read_text(encoding="utf-8") == security_notes()


if __name__ == "__main__":
    SECURITY.write_text(security_notes(), encoding="utf-8")
