"""The jobs that `caesar` runs."""

from pydantic import Field

from packfed.job import support
from packfed.job.protocols import direct

WIDEST_BOUND = 512  # a pass then has 588 terms for each row


class Options(support.Options):
    score_bound: float = Field(16.0, ge=1, le=WIDEST_BOUND)
    level_reduction: bool = False


SUPPORT = support.Support("vertical", ("logistic",), direct.SUPPORT.packings, options=Options)
