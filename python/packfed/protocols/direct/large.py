"""The passes that `models.schedule` asks for, under encryption or from a checkpoint."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from packfed.errors import MalformedError, PackfedError
from packfed.models import samples, schedule
from packfed.models.arrays import Vector
from packfed.models.basis import sigmoidal
from packfed.models.design import Design
from packfed.models.lbfgs import Search
from packfed.models.links import SIGMOID_ERROR, Link, Quantity
from packfed.models.schedule import ROUGH_ERROR, Halt, Reached
from packfed.models.spans import SPAN
from packfed.net import Peer
from packfed.protocols.declarations.direct import SAMPLE_GRADIENT, SAMPLE_SIZE, SKETCH, STEP
from packfed.protocols.direct import sampling
from packfed.protocols.direct.checkpoint import (
    Checkpoint,
    OnPass,
    Pass,
    Progress,
    damaged,
    numbered,
)
from packfed.protocols.direct.guards import weighty
from packfed.protocols.direct.link import (
    Scores,
    SharedLoss,
    agree_scores,
    close_bounds_on,
    share_loss,
    share_residual,
)
from packfed.protocols.direct.side import Side, add_numbers, rounded
from packfed.protocols.disclosure import GRADIENT, PRODUCTS, Disclosure
from packfed.protocols.limits import Limits
from packfed.protocols.shares import Opener, Session

_NEAR = 0.125  # how far a small step from the sample's fit may move a score


@dataclass(frozen=True)
class Plan:
    """What a party knows before the first pass, besides its `Side`."""

    start: Callable[[Peer, Design, int], Session]
    other_size: int
    limits: Limits
    rows: int  # that carry weight
    choose_sample: Callable[[list[int]], int] | None = None  # the label holder's


@dataclass(frozen=True)
class _Table:
    """A small table with its own keys."""

    small: samples.Small
    side: Side
    matrix: Opener


class Schedule:
    """Every step's result is kept in `steps`. A resumed run reads the `saved` ones in its place."""

    _sketch: _Table
    _sample: _Table

    def __init__(
        self, peer: Peer, side: Side, plan: Plan, saved: list[Pass], on_pass: OnPass | None
    ) -> None:
        self._peer, self._side, self._plan = peer, side, plan
        self._saved, self._on_pass = saved, on_pass
        self._reached = Reached(np.zeros(side.design.size))
        self._taken: Counter[Disclosure] = Counter()
        self._most = {SAMPLE_GRADIENT: schedule.SAMPLE_PASSES, GRADIENT: schedule.FULL_PASSES}
        self._reported = 0
        self.steps: list[Pass] = []
        self.loss: SharedLoss | None = None  # at the last pass's point, if that pass shared it

    @property
    def history(self) -> list[float]:
        return self._reached.history

    @property
    def passes(self) -> int:
        return self._taken.total()

    @property
    def small_passes(self) -> int:
        return self.passes - self._taken[GRADIENT]

    def run(self, search: Search) -> None:
        """Take `search` as far as the schedule can, which on a small table is nowhere."""
        plan, design = self._plan, self._side.design
        rows = sampling.sketch_rows(plan.limits, plan.rows)
        begun_without = self._saved and not self._saved[0].scheduled  # by an earlier release
        if begun_without or not (rows and sampling.is_large(plan.limits, plan.rows)):
            return
        try:
            with np.errstate(all="ignore" if self._saved else None):
                self._most[SKETCH] = min(schedule.SKETCH_PASSES, plan.limits.budget(rows))
                self._sketch = self._table("sketch", samples.sketch(design, rows))
                apart = schedule.separation(self, self._sketch.small, search.size)
                del self._sketch
                if apart and (sample := self._draw_sample()):
                    self._sample, side = self._table("sample", sample), self._side
                    own = design, side.link, side.outcome, sample
                    schedule.approach(self, *own, search.size, apart, self._reached)
                    del self._sample
        except ValueError as error:  # a solver met an overflow
            if self._saved and not isinstance(error, PackfedError):
                raise damaged() from None
            raise
        reached = self._reached
        search.take_over(reached.point, apart, reached.flattest, converged=reached.converged)
        self._report()

    def total(self, products: Vector) -> Vector:
        return self._total(PRODUCTS, products) if len(products) else products

    def total_step(self, largest: float) -> float:
        total = float(self._total(STEP, np.array([largest]))[0])
        with self._peer.blamed():
            if total < largest:
                raise MalformedError("a step's length is negative")
        return total

    def on_sketch(self, parameters: Vector) -> Vector:
        small = self._sketch.small
        with self._peer.blamed():
            if not parameters @ parameters <= 1.01:  # It is this party's part of a unit vector.
                raise MalformedError("a squared length is negative")

        def compute(peer: Peer, side: Side) -> Vector:
            # Each party's scores have a root mean square of at most 1, so no bound need be told.
            worth = 2 / side.unit(side.design.unit) ** 2
            shares = side.session.as_shares(rounded(small.scores(parameters) / worth))
            return side.open_means(peer, SKETCH, self._sketch.matrix, shares, worth) @ small.turn

        if (product := self._pass(SKETCH, self._sketch.side, compute)) is None:
            raise damaged()
        return product

    def on_sample(self, point: Vector, centre: Vector | None = None) -> Vector | None:
        small = self._sample.small

        def compute(peer: Peer, side: Side) -> Vector | None:
            own = side.with_offsets(small.scores(point))
            covered = own
            if centre is not None:
                near = side.with_offsets(small.scores(centre))
                covered = np.concatenate([own, near - _NEAR, near + _NEAR])
            if (
                scores := agree_scores(peer, side, own, lambda _: close_bounds_on(covered))
            ) is None:
                return None
            residual, worth, _ = share_residual(peer.scope("link"), side, scores)
            means = side.open_means(peer, SAMPLE_GRADIENT, self._sample.matrix, residual, worth)
            return means @ small.turn + side.design.penalty_gradient(point)

        return self._pass(SAMPLE_GRADIENT, self._sample.side, compute)

    def on_all(self, point: Vector, error: float, *, likely_last: bool) -> Vector | None:
        def compute(peer: Peer, side: Side) -> Vector | None:
            own = side.with_offsets(side.design.scores(point))
            if (scores := agree_scores(peer, side, own, close_bounds_on)) is None:
                return None
            if likely_last and side.link.binary and error == SIGMOID_ERROR:
                assert isinstance(scores, Scores)
                self.loss, residual = share_loss(
                    peer.scope("link"), side, scores, with_residual=True
                )
                worth = 1 / side.unit(side.design.unit) ** 2
            else:
                residual, worth, _ = share_residual(peer.scope("link"), side, scores)
            matrix = side.opener(prepared=False)  # which so few passes would not repay
            means = side.open_means(peer, GRADIENT, matrix, residual, worth)
            return means + side.design.penalty_gradient(point)

        self.loss = None
        return self._pass(
            GRADIENT, replace(self._side, link=_within(self._side.link, error)), compute
        )

    def _draw_sample(self) -> samples.Small | None:
        """The first rows. Their order is a hash's, so they are as good as drawn at random."""
        peer, side, plan = self._peer, self._side, self._plan
        if not (sizes := sampling.sample_sizes(plan.limits, side.design.rows)):
            return None
        SAMPLE_SIZE.report(side.audit, 1)
        if plan.choose_sample:
            rows = plan.choose_sample(sizes)
            peer.send_array(SAMPLE_SIZE.name, np.array([rows], np.int64))
        else:
            rows = int(peer.receive_array(SAMPLE_SIZE.name, np.int64, (1,))[0])
            with peer.blamed():
                if rows and rows not in sizes:
                    raise MalformedError("the sample's size is none that the limits allow")
        if not rows:
            return None
        counted = weighty(side.outcome.weights)[:rows] if side.outcome else np.ones(rows, np.bool_)
        return samples.sample(side.design, counted, sampling.leverage(plan.limits))

    def _table(self, name: str, small: samples.Small) -> _Table:
        side, rows = self._side, small.design.rows
        session = self._plan.start(self._peer.scope(name), small.design, self._plan.other_size)
        link, outcome = _within(side.link, ROUGH_ERROR), side.outcome
        if outcome:
            weights = outcome.weights[:rows]
            # Scales assume weights of a root mean square within 1, which a sample's may pass.
            weights = weights / max(1.0, float(np.sqrt(np.mean(weights**2))))
            first = {"labels": outcome.labels[:rows], "offsets": outcome.offsets[:rows]}
            outcome = replace(outcome, weights=weights, **first)  # type: ignore[arg-type]
        side = replace(side, session=session, link=link, design=small.design, outcome=outcome)
        room = self._side.design.spans.in_memory or rows < SPAN
        return _Table(small, side, side.opener(prepared=room))

    def _pass(
        self, kind: Disclosure, side: Side, compute: Callable[[Peer, Side], Vector | None]
    ) -> Vector | None:
        if self._taken[kind] >= self._most[kind]:
            raise Halt
        self._taken[kind] += 1
        if (step := self._replayed((side.design.size, 0), (0, 0))) is None:
            self._report()
            now = replace(side, audit=numbered(side.audit, self.passes))
            found = compute(self._peer.scope(self.passes), now)
            step = Pass(gradient=() if found is None else tuple(found), scheduled=True)
        self.steps.append(step)
        return np.array(step.gradient) if step.gradient else None

    def _total(self, disclosure: Disclosure, own: Vector) -> Vector:
        if (step := self._replayed((0, len(own)))) is None:
            audit = numbered(self._side.audit, self.passes)
            totals = add_numbers(self._peer.scope(self.passes), audit, disclosure, own)
            step = Pass(totals=tuple(totals), scheduled=True)
        self.steps.append(step)
        return np.array(step.totals)

    def _replayed(self, *sizes: tuple[int, int]) -> Pass | None:
        if len(self.steps) >= len(self._saved):
            return None
        self._saved[len(self.steps)].check_scheduled(*sizes)
        return self._saved[len(self.steps)]

    def _report(self) -> None:
        """Before the first and after each pass over all rows. A small pass is soon repeated."""
        stage = self._taken[GRADIENT] + len(self.history)
        if self._on_pass and (stage > self._reported or self._reached.converged):
            self._reported, passes = stage, len(self.history)
            done = 1.0 if self._reached.converged else (passes + 0.5) / (passes + 2)
            norm = self.history[-1] if passes else 0.0
            self._on_pass(Progress(passes, norm, done, Checkpoint(passes=tuple(self.steps))))


def _within(link: Link, error: float) -> Link:
    """The link with its residual approximated to this error."""
    if not link.binary:
        return link
    assert isinstance(link.residual, Quantity)
    return replace(link, residual=replace(link.residual, basis=partial(sigmoidal, error=error)))
