"""The job file: what the parties agree to do, and which columns each brings."""

from packfed.job.load import JobSource, load_job
from packfed.job.schema import Job, Party, Privacy, Settings, check_party_name
from packfed.job.template import TEMPLATE

__all__ = [
    "TEMPLATE",
    "Job",
    "JobSource",
    "Party",
    "Privacy",
    "Settings",
    "check_party_name",
    "load_job",
]
