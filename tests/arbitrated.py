"""A simulated run of `arbiter` on a table of `regressions`."""

from packfed.job import Privacy, Settings
from packfed.protocols import arbiter
from simulator import attempt, is_echo

PARTIES = ("holder", "partner", "arbiter")


def attempt_with_arbiter(table, *, privacy=None, hooks=None, **keys):
    """`hooks` are further fields of a party's `Party`. Audit records are left in `audits`."""
    settings = Settings.model_validate({"model": table.model, "protocol": "arbiter", **keys})
    audits = {name: [] for name in PARTIES}

    def party(link, other, columns):
        names = [f"{link.me}{index}" for index in range(columns.shape[1])]
        terms = columns, names, settings, privacy or Privacy(), audits[link.me].append
        own = (hooks or {}).get(link.me, {})
        return arbiter.Party(link.peer(other), link.peer("arbiter"), *terms, **own)

    run = attempt(
        holder=lambda link: arbiter.train_as_label_holder(
            party(link, "partner", table.holder), table.outcome
        ),
        partner=lambda link: arbiter.train_as_partner(party(link, "holder", table.partner)),
        arbiter=lambda link: arbiter.serve(
            link.peer("holder"), link.peer("partner"), settings, audits["arbiter"].append
        ),
    )
    run.audits, run.fits = audits, [run.results.get(name) for name in PARTIES[:2]]
    return run


def run_with_arbiter(table, **options):
    run = attempt_with_arbiter(table, **options)
    if run.errors:
        raise min(run.errors.values(), key=is_echo)
    return run
