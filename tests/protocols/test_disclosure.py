"""The declaration. Run this file to print SECURITY.md's table."""

from pathlib import Path

import pytest

from packfed.job import Settings
from packfed.job.support import PROTOCOLS
from packfed.protocols.disclosure import AMONG_MANY, DECLARATIONS, Stage, declared

SECURITY = Path(__file__).parents[2] / "SECURITY.md"
EVERY = [*DECLARATIONS.values(), *AMONG_MANY.values()]


def table(declaration):
    rows = [
        f"| {each.stage} | `{each.name}` | {' and '.join(each.to)} | {each.what} |"
        for each in declaration.disclosures
    ]
    head = ["| stage | name in the audit log | who | learns |", "|---|---|---|---|"]
    return "\n".join([*head, *rows, "", *(f"- {caveat}" for caveat in declaration.caveats)])


def stages(*, predicting=False, **settings):
    job = Settings.model_validate({"model": "linear", **settings})
    return {each.stage for each in declared(job, predicting=predicting).disclosures}


def test_every_protocol_has_a_declaration():
    assert set(DECLARATIONS) == set(PROTOCOLS)
    assert set(AMONG_MANY) == {name for name, s in PROTOCOLS.items() if s.data_parties[1] > 2}


def test_a_job_declares_the_stages_that_it_runs():
    assert stages() == {Stage.MATCHING, Stage.TRAINING}
    assert stages(holdout=0.2, l2=0, standard_errors=True) == set(Stage)
    assert stages(predicting=True, l2=0, standard_errors=True) == {Stage.MATCHING, Stage.SCORING}


@pytest.mark.parametrize("declaration", EVERY)
def test_the_security_notes_hold_the_declaration(declaration):
    assert table(declaration) in SECURITY.read_text(encoding="utf-8")


if __name__ == "__main__":
    print(*map(table, EVERY), sep="\n\n")
