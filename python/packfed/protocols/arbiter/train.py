"""The three roles: agree on the shapes, then pass over the rows until the optimiser stops.

The Taylor sigmoid makes the logistic residual `(z - (4y - 2)) / 4`. So both models are least
squares: logistic is that of `4y - 2`, with four times the penalty.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from packfed.errors import MalformedError
from packfed.he.blocks import length
from packfed.job import Privacy, Settings
from packfed.models.arrays import Matrix, Vector, power_of_two_above, root_mean_square
from packfed.models.descent import Descent
from packfed.models.design import Design, whiten
from packfed.models.fit import Fit, finish, fit_alone, with_outcome
from packfed.models.lbfgs import Stop
from packfed.models.links import LINKS, Outcome
from packfed.net import Peer, Record
from packfed.protocols.arbiter import batches
from packfed.protocols.arbiter.checkpoint import Checkpoint, Pass
from packfed.protocols.arbiter.gradient import Columns, KeyHolder, plans
from packfed.protocols.declarations.arbiter import (
    BOUNDS,
    GRADIENT,
    LOSS,
    PASSES,
    PRODUCTS,
    SCALES,
    SIZES,
    TAYLOR,
    UNITS,
)
from packfed.protocols.direct.side import receive_numbers
from packfed.protocols.disclosure import SHAPE, Audit
from packfed.protocols.limits import Limits

_LINEAR = LINKS["linear"]
_ALONE = "the partner has no usable column, so it adds nothing to the model"


class _Sizes(Record):
    rows: Annotated[int, Field(ge=1, le=1 << 32)]
    columns: Annotated[int, Field(ge=0, le=1 << 16)]


class _Shape(_Sizes):
    saved: Annotated[int, Field(ge=0)]


class _Units(Record):
    score: Annotated[float, Field(gt=0)]


class _Scales(Record):
    reach: Annotated[float, Field(gt=0, le=2.0**32)]
    curvature: Annotated[float, Field(gt=0, le=2.0**64)]


@dataclass(frozen=True)
class Party:
    """A party with data: its encoded, unstandardised training rows, in the agreed order.

    `audit` hears of each disclosure before it happens, and `on_pass` of the passes so far.
    `resume` is the last checkpoint that `on_pass` was given, for the same job and data.
    """

    other: Peer
    arbiter: Peer
    columns: Matrix
    names: Sequence[str]
    settings: Settings
    privacy: Privacy
    audit: Audit
    on_pass: Callable[[Checkpoint, Descent], None] = lambda checkpoint, search: None
    resume: Checkpoint | None = None


def train_as_label_holder(party: Party, outcome: Outcome) -> Fit:
    width, saved = _agree_shapes(party)
    limits = Limits(party.settings, party.privacy, len(party.names), width)
    squares, taylor = _least_squares(party.settings), party.settings.model == "logistic"
    targets = replace(outcome, labels=4 * outcome.labels - 2) if taylor else outcome
    scaled = targets.scaled(_LINEAR)
    UNITS.report(party.audit, 1)
    _check_limits(party, limits, outcome)
    party.other.send_record(UNITS.name, _Units(score=scaled.score_unit))
    _tell_arbiter(party)

    if width == 0:
        fit = replace(fit_alone(party.columns, targets, squares), cautions=(_ALONE,))
    else:
        design = whiten(party.columns, _LINEAR, squares.l2, intercept=True)
        search = _minimise(party, design, scaled.offsets, width, limits, saved)
        own = design.scores(search.point) + scaled.offsets
        LOSS.report(party.audit, 1)
        loss = float(np.mean(own**2) + receive_numbers(party.other, LOSS.name, (1,))[0]) / 2
        fit = with_outcome(_finish(squares, design, search, scaled.score_unit), scaled, loss)
    assert fit.loss is not None
    if taylor:
        fit = replace(fit, loss=math.log(2) - 0.5 + fit.loss / 4, cautions=(TAYLOR, *fit.cautions))
    return fit


def train_as_partner(party: Party) -> Fit:
    width, saved = _agree_shapes(party)
    limits = Limits(party.settings, party.privacy, width, len(party.names))
    UNITS.report(party.audit, 1)
    units = party.other.receive_record(UNITS.name, _Units)
    _check_limits(party, limits, None)
    _tell_arbiter(party)
    if not party.names:  # the label holder fits alone
        return Fit(np.empty(0), 0.0, Stop.PROVED, (), cautions=(_ALONE,))

    squares = _least_squares(party.settings)
    design = whiten(party.columns, _LINEAR, squares.l2, intercept=False)
    search = _minimise(party, design, np.zeros(design.rows), width + 1, limits, saved)
    # For scores u here and a residual d, mean(d^2) - mean((d - u)^2) = 2 mean(u d) - mean(u^2).
    added = 2 * search.radial_slope - np.mean(design.scores(search.point) ** 2)
    LOSS.report(party.audit, 1)
    party.other.send_array(LOSS.name, np.array([added]))
    fit = _finish(squares, design, search, units.score)
    return replace(fit, cautions=(TAYLOR,) if party.settings.model == "logistic" else ())


def serve(holder: Peer, partner: Peer, settings: Settings, audit: Audit) -> int:
    """The arbiter's part: make the keys, and open masked sums. Returns how many passes."""
    parties = holder, partner
    SIZES.report(audit, 2 * len(_Sizes.model_fields))
    first, second = (party.receive_record(SIZES.name, _Sizes) for party in parties)
    _check_rows(partner, second.rows, first.rows)
    if second.columns == 0:
        return 0
    steps = batches.count(first.rows, settings)
    sizes = first.columns + 1, second.columns
    keys = KeyHolder(parties, plans(settings, sizes, math.ceil(first.rows / steps)))
    passes = 0
    while True:
        PASSES.report(audit, 1)
        if not holder.receive_array(PASSES.name, np.bool_, (1,))[0]:
            return passes
        for _ in range(steps):
            keys.open(parties)
        passes += 1


def _least_squares(settings: Settings) -> Settings:
    l2 = settings.l2 * (4 if settings.model == "logistic" else 1)
    return settings.model_copy(update={"model": "linear", "l2": l2})


def _agree_shapes(party: Party) -> tuple[int, list[Pass]]:
    """The other party's number of columns, and the passes that both have saved."""
    saved, (rows, width) = party.resume.passes if party.resume else (), party.columns.shape
    SHAPE.report(party.audit, len(_Shape.model_fields))
    shape = _Shape(rows=rows, columns=width, saved=len(saved))
    theirs = party.other.exchange_record(SHAPE.name, shape)
    _check_rows(party.other, theirs.rows, rows)
    return theirs.columns, list(saved[: theirs.saved])


def _check_rows(peer: Peer, its_rows: int, rows: int) -> None:
    with peer.blamed():
        if its_rows != rows:
            raise MalformedError(f"it trains on {its_rows} rows, where {rows} were expected")


def _check_limits(party: Party, limits: Limits, outcome: Outcome | None) -> None:
    if limits.partner_columns:  # or no sum is opened
        parts = batches.cut(len(party.columns), party.settings)
        batches.check_limits(parts, limits, outcome)
        batches.check_cells(parts, party.columns, party.names, party.privacy.min_cell)


def _tell_arbiter(party: Party) -> None:
    rows, width = party.columns.shape
    SIZES.report(party.audit, len(_Sizes.model_fields))
    party.arbiter.send_record(SIZES.name, _Sizes(rows=rows, columns=width))


def _minimise(
    party: Party, design: Design, offsets: Vector, others: int, limits: Limits, passes: list[Pass]
) -> Descent:
    """Its scores plus `offsets` are this party's part of the residual.

    `others` is the other party's number of parameters.
    """
    parts = batches.cut(design.rows, party.settings)
    both = plans(party.settings, (design.size, others), length(parts[-1]))
    columns = Columns(party.arbiter, both, design, parts)
    reach, curvature = _agree_scales(party, design, columns)
    rate = 1 / curvature if len(parts) > 1 else 0.0
    search = Descent(design, design.size + others, limits.passes(length(parts[0])), rate)
    for saved in passes:
        saved.replay(search)
    while True:
        # Saving first also drops a pass that the other party lacks, before it is taken again.
        party.on_pass(Checkpoint(passes=tuple(passes)), search)
        if design.intercept:
            PASSES.report(party.audit, 1)
            party.arbiter.send_array(PASSES.name, np.array([not search.stop]))
        if search.stop:
            return search
        passes.append(_one_pass(party, design, columns, offsets, search, reach))
        passes[-1].apply(search)


def _one_pass(
    party: Party, design: Design, columns: Columns, offsets: Vector, search: Descent, reach: float
) -> Pass:
    """Open each batch's gradient to its own party, and add up the optimiser's dot products."""
    number, count = len(search.norms) + 1, len(columns.batches)
    other, point, gradients, points = party.other.scope(number), search.point, [], []

    def audit(record: dict[str, object]) -> None:
        party.audit({**record, "pass": number})

    BOUNDS.report(audit, count)
    GRADIENT.report(audit, count * design.size)
    for index, batch in enumerate(columns.batches):
        part = np.einsum("j,ji", point / design.unit, design.columns[:, batch]) + offsets[batch]
        sums, error = columns.sums(other.scope(index), party.arbiter, index, part)
        gradients.append(sums * (count / design.rows) + design.penalty_gradient(point))
        point = point - search.rate * gradients[-1]
        points.append(point)

    gradient = np.mean(gradients, axis=0)
    products = np.array([gradient @ gradient]) if search.rate else search.products(gradient)
    PRODUCTS.report(audit, len(products))
    other.send_array(PRODUCTS.name, products)
    totals = tuple(products + receive_numbers(other, PRODUCTS.name, products.shape))
    if search.rate:
        return Pass(start=tuple(np.mean(points[count // 2 :], axis=0)), totals=totals)
    return Pass(gradient=tuple(gradient), totals=totals, noise=error * reach)


def _finish(squares: Settings, design: Design, search: Descent, unit: float) -> Fit:
    return replace(finish(squares, design, search, unit, False, None), history=tuple(search.norms))


def _agree_scales(party: Party, design: Design, columns: Columns) -> tuple[float, float]:
    """What an error in a product is multiplied by, and a bound on any batch's curvature."""
    curvature, count = 1.0, len(columns.batches)  # over all rows, the whitening makes it 1 at most
    if count > 1:
        penalty = np.array([design.penalty_gradient(axis) for axis in np.eye(design.size)])
        for batch in columns.batches:
            values = design.columns[:, batch] / design.unit
            hessian = values @ values.T * (count / design.rows) + penalty
            curvature = max(curvature, float(np.linalg.eigvalsh(hessian)[-1]))
    own = _Scales(
        reach=power_of_two_above(root_mean_square(columns.reaches)),
        curvature=power_of_two_above(curvature),
    )
    SCALES.report(party.audit, len(_Scales.model_fields))
    theirs = party.other.exchange_record(SCALES.name, own)
    return max(own.reach, theirs.reach), own.curvature + theirs.curvature
