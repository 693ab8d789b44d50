"""A simulated run of `caesar` on one of `regressions`' tables."""

from packfed.job import Privacy, Settings
from packfed.protocols import caesar
from simulator import attempt, is_echo
from twin import Twin

PARTIES = ("holder", "partner")


def settings_of(**keys):
    return Settings.model_validate({"model": "logistic", "protocol": "caesar", **keys})


def attempt_caesar(table, *, engine=Twin, privacy=None, hooks=None, **keys):
    """`hooks` has further ones for each party. `engine=None` is the job's scheme."""
    terms = settings_of(**keys), privacy or Privacy()
    audits, warnings = ({party: [] for party in PARTIES} for _ in range(2))

    def hooks_of(party):
        given = {"scheme": engine and engine(), **(hooks or {}).get(party, {})}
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


def run_caesar(table, **options):
    run = attempt_caesar(table, **options)
    if run.errors:
        raise min(run.errors.values(), key=is_echo)
    return run
