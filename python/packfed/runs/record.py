"""The keys that the records of training and of scoring share."""

from collections import Counter
from typing import Any

from packfed._core import __version__
from packfed.job import Job
from packfed.protocols.declarations import declared
from packfed.protocols.disclosure import Audit, Role
from packfed.runs.audit import AuditLog, now
from packfed.runs.requests import Site


def about(site: Site, started: str) -> dict[str, Any]:
    return {
        "version": __version__,
        "party": site.party,
        "rehearsal": site.rehearsal,
        "started": started,
        "finished": now(),
        "job": site.job.terms(),
    }


def as_declared(job: Job, log: AuditLog, *, predicting: bool = False) -> Audit:
    """Logs each disclosure in the words of this job's declaration."""
    declaration = declared(job.settings, len(job.data_parties), predicting=predicting)
    return declaration.in_its_words(log.record)


def who_learns_what(job: Job, logged: Counter[str], *, predicting: bool = False) -> dict[str, Any]:
    """The protocol's declaration with parties for roles, and the lines that each entry logged."""
    declaration = declared(job.settings, len(job.data_parties), predicting=predicting)
    parties = {
        Role.LABEL_HOLDER: [job.label_holder],
        Role.PARTNER: list(job.partners),
        Role.FIRST_PARTNER: list(job.partners[:1]),
        Role.OWNER: list(job.data_parties),
        Role.FIRST_OWNER: list(job.data_parties[:1]),
    }
    parties |= {Role(party.role): [name] for name, party in job.parties.items() if party.role}
    conspirators = parties | {Role.OWNER: ["any owner"]}
    return {
        "disclosures": [
            {
                "name": disclosure.name,
                "stage": disclosure.stage.value,
                "to": [party for role in disclosure.to for party in parties[role]],
                "what": disclosure.what,
                "times": logged[disclosure.name],
            }
            for disclosure in declaration.disclosures
        ],
        "must_not_collude": [
            [party for role in group for party in conspirators[role]]
            for group in declaration.must_not_collude
        ],
        "caveats": list(declaration.caveats),
        "lowered_limits": [
            {"name": name, "value": value, "default": default}
            for name, (value, default) in job.privacy.below_defaults().items()
        ],
    }
