"""What a party keeps after each pass, so that a run can be resumed with fresh keys."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from packfed.errors import InputError
from packfed.models.lbfgs import Search
from packfed.protocols.disclosure import Audit

_ABSURD = 1e100  # no fit comes near it, and its square is still a double


class Pass(BaseModel):
    """What a pass opened to this party. With no gradient, its scores were out of range."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    gradient: tuple[float, ...] = ()
    totals: tuple[float, ...] = ()
    noise: float = 0.0
    scheduled: bool = False  # one step of the schedule for large tables, whose steps come first

    def apply(self, search: Search) -> None:
        sizes = len(self.gradient), len(self.totals)
        fits = sizes in ((0, 0), (len(search.point), search.product_count))
        if search.stop or self.scheduled or not fits:
            raise _foreign()
        if self.gradient:
            search.advance(np.array(self.gradient), np.array(self.totals), self.noise)
        else:
            search.retreat()

    def replay(self, search: Search) -> None:
        """As `apply`, for a pass from a file, whose numbers may be any finite ones."""
        try:
            with np.errstate(all="ignore"):
                self.apply(search)
            sound = bool((abs(search.point) < _ABSURD).all())
        except InputError:
            raise
        except ValueError:  # SciPy's solver met an overflow
            sound = False
        if not sound:
            raise damaged()

    def check_scheduled(self, *sizes: tuple[int, int]) -> None:
        """For a step from a file, which should have one of these sizes of gradient and totals."""
        if not self.scheduled or (len(self.gradient), len(self.totals)) not in sizes:
            raise _foreign()
        if any(abs(number) > _ABSURD for number in self.gradient + self.totals):
            raise damaged()


def _foreign() -> InputError:
    return InputError(
        "the checkpoint does not belong to this job and table",
        "train again without --resume",
        public_cause="its checkpoint does not fit",
    )


def damaged() -> InputError:
    return InputError(
        "the checkpoint is damaged: its numbers overflow",
        "train again without --resume",
        public_cause="its checkpoint is damaged",
    )


class Checkpoint(BaseModel):
    """Save with `model_dump_json`, and load with `model_validate_json`. It holds no key or row.

    It lists every pass so far, which the optimiser replays. Parties that are some passes apart
    thus go on from the earlier one, and each needs only its latest checkpoint. A repeated pass
    opens the same sums (among three or more parties, up to their rounding), so it takes nothing
    from the budget.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    passes: tuple[Pass, ...] = ()


@dataclass(frozen=True)
class Progress:
    """Given to the caller after each pass."""

    passes: int  # over all rows; 0 while a large table's sample is fitted
    gradient_norm: float
    done: float  # an estimate, from 0 to 1
    checkpoint: Checkpoint


OnPass = Callable[[Progress], None]


def minimise(
    search: Search,
    passes: list[Pass],
    one_pass: Callable[[int, Audit], Pass],
    audit: Audit,
    on_pass: OnPass | None,
    before: int = 0,
) -> None:
    """Replay the saved `passes`, and add to them until the search stops.

    `before` counts the passes that came before this search.
    """
    for saved in passes:
        saved.replay(search)
    while not search.stop:
        number = before + len(passes) + 1
        passes.append(one_pass(number, numbered(audit, number)))
        passes[-1].apply(search)
        if on_pass and search.history:
            checkpoint = Checkpoint(passes=tuple(passes))
            on_pass(Progress(len(search.history), search.history[-1], search.progress, checkpoint))


def numbered(audit: Audit, number: int) -> Audit:
    return lambda record: audit({**record, "pass": number})
