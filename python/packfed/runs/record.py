"""The keys that the records of training and of scoring share."""

from collections import Counter
from typing import Any

from packfed._core import __version__
from packfed.job import Job
from packfed.protocols.disclosure import Role, declared
from packfed.runs.audit import now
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


def who_learns_what(job: Job, logged: Counter[str], *, predicting: bool = False) -> dict[str, Any]:
    """The protocol's declaration with parties for roles, and the lines that each entry logged."""
    declaration = declared(job.settings, predicting=predicting)
    parties = {Role.LABEL_HOLDER: [job.label_holder], Role.PARTNER: list(job.partners)}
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
            [party for role in group for party in parties[role]]
            for group in declaration.must_not_collude
        ],
        "caveats": list(declaration.caveats),
        "lowered_limits": [
            {"name": name, "value": value, "default": default}
            for name, (value, default) in job.privacy.below_defaults().items()
        ],
    }
