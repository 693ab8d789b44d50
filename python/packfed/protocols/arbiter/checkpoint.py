"""What a party with data keeps after each pass. The arbiter keeps nothing: it makes fresh keys."""

import math

import numpy as np
from pydantic import BaseModel, ConfigDict

from packfed.errors import InputError
from packfed.models.descent import Descent
from packfed.models.lbfgs import Search
from packfed.protocols.direct import checkpoint


class Pass(checkpoint.Pass):
    start: tuple[float, ...] = ()  # in place of a gradient, after the pass with steps

    def apply(self, search: Search) -> None:
        stepping = isinstance(search, Descent) and search.rate
        if not stepping and self.gradient:
            super().apply(search)
        elif stepping and (len(self.start), len(self.totals)) == (len(search.point), 1):
            assert isinstance(search, Descent)
            search.start_from(np.array(self.start), math.sqrt(abs(self.totals[0])))
        else:
            raise InputError(
                "the checkpoint's passes do not fit job.batch and this table",
                "train again without --resume",
                public_cause="its checkpoint does not fit",
            )


class Checkpoint(BaseModel):
    """Every pass so far, for the optimiser to replay. It holds no key or row.

    A pass that is repeated opens the same sums, up to their rounding.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    passes: tuple[Pass, ...] = ()
