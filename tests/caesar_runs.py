"""A simulated run of `caesar` on one of `regressions`' tables."""

import random

from packfed.errors import InputError
from packfed.job import Privacy, Settings
from packfed.protocols import caesar
from simulator import attempt, is_echo
from twin import Twin

PARTIES = ("holder", "partner")


class Repeatable(Twin):
    """A twin with the same masks in every run. Rounding follows them, and so can the passes."""

    def __init__(self, party, **sizes):
        super().__init__(**sizes)
        self._draws = random.Random(party)

    def rowwise(self, terms):
        return self._seeded(super().rowwise(terms))

    def product(self, outputs, inputs, row_norm):
        return self._seeded(super().product(outputs, inputs, row_norm))

    def _seeded(self, plan):
        share = plan.share
        plan.share = lambda public, product, _: share(public, product, self._draws.randbytes(32))
        return plan


def settings_of(**keys):
    return Settings.model_validate({"model": "logistic", "protocol": "caesar", **keys})


def attempt_caesar(table, *, engine=Repeatable, privacy=None, hooks=None, **keys):
    """`hooks` has further ones for each party. `engine(party)` is its scheme; None, the job's."""
    terms = settings_of(**keys), privacy or Privacy()
    audits, warnings = ({party: [] for party in PARTIES} for _ in range(2))

    def hooks_of(party):
        given = {"scheme": engine and engine(party), **(hooks or {}).get(party, {})}
        return caesar.Hooks(audits[party].append, warnings[party].append, **given)

    run = attempt(
        holder=lambda link: caesar.train_as_label_holder(
            link.peer("partner"), table.holder, table.outcome, *terms, hooks_of("holder")
        ),
        partner=lambda link: caesar.train_as_partner(
            link.peer("holder"), table.partner, *terms, hooks_of("partner")
        ),
    )
    run.audits, run.warnings = audits, warnings
    run.fits = [run.results.get(party) for party in PARTIES]
    return run


def first_passes(table, count, **options):
    """A run that the label holder gives up after `count` passes, with their `lengths`."""
    lengths = []

    def note(progress):
        lengths.append(progress.length)
        if len(lengths) == count:
            raise InputError("enough")

    run = attempt_caesar(table, hooks={"holder": {"on_pass": note}}, **options)
    assert run.errors["holder"].message == "enough"
    run.lengths = lengths
    return run


def run_caesar(table, **options):
    run = attempt_caesar(table, **options)
    if run.errors:
        raise min(run.errors.values(), key=is_echo)
    return run
