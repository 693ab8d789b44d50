"""Training, for each role: agree on shapes and units, descend on shares, open and check the model.

Both entry points take this party's encoded, unstandardised training rows in the agreed order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from packfed.errors import MalformedError
from packfed.he.blocks import PREPARED_BYTES
from packfed.he.scheme import Scheme
from packfed.he.schemes import SCHEMES
from packfed.job import Privacy, Settings
from packfed.job.protocols.caesar import Options
from packfed.models.arrays import Matrix, power_of_two_above
from packfed.models.design import Design, whiten
from packfed.models.fit import Fit, fit_alone, with_outcome
from packfed.models.lbfgs import Stop
from packfed.models.links import LINKS, Outcome, ScaledOutcome
from packfed.models.momentum import TOLERANCE, Schedule
from packfed.models.waves import Waves
from packfed.net import Peer
from packfed.protocols.caesar.arithmetic import Arithmetic
from packfed.protocols.caesar.checkpoint import Checkpoint, Progress
from packfed.protocols.caesar.closing import CELLS_AT_ONCE, check_bound, open_loss
from packfed.protocols.caesar.descent import descend
from packfed.protocols.caesar.scores import Scorer
from packfed.protocols.caesar.side import Side
from packfed.protocols.declarations.caesar import HEAVIEST
from packfed.protocols.direct.opening import Units, agree_shapes, publish_units, receive_units
from packfed.protocols.direct.side import receive_numbers
from packfed.protocols.disclosure import Audit
from packfed.protocols.limits import Limits
from packfed.protocols.shares import Session

_LINK = LINKS["logistic"]
_NO_PARTNER = "the partner has no usable column, so it adds nothing to the model"
_ROUNDING = 2.0**-15  # a few times the rounding error of a row's residual
_WILD = 4  # a row this many bounds from the mean passes the bound under a coefficient of 1/4


@dataclass(frozen=True)
class Hooks:
    audit: Audit  # hears of each disclosure before it happens
    warn: Callable[[str], None]  # hears before the first pass that the bound looks too low
    on_pass: Callable[[Progress], None] | None = None
    resume: Checkpoint | None = None  # the last that `on_pass` was given, for the same job and data
    scheme: Scheme | None = None  # replaces the job's, for tests


class CaesarLimits(Limits):
    def _ledgers(self) -> list[tuple[int, int, int]]:
        """A pass opens one number. The final weights are as good as one gradient, which is zero."""
        holder, partner = self.holder_columns + 1, max(self.partner_columns, 1)
        return [(1, holder + 1, partner), (1, partner, holder)]


def train_as_label_holder(
    peer: Peer,
    columns: Matrix,
    outcome: Outcome,
    settings: Settings,
    privacy: Privacy,
    hooks: Hooks,
) -> Fit:
    partner_size = agree_shapes([peer], columns, None, hooks.audit)[0][peer.name]
    limits = CaesarLimits(settings, privacy, columns.shape[1], partner_size)
    units, scaled, guarded = publish_units([peer], columns, outcome, limits, hooks.audit)
    alone = fit_alone(guarded.columns, outcome, settings)
    if partner_size == 0:
        return replace(alone, cautions=(_NO_PARTNER,))
    offsets = 0.0 if outcome.offsets is None else outcome.offsets
    reach = np.abs(guarded.columns @ alone.coefficients + alone.intercept + offsets).max()
    if reach > settings.options(Options).score_bound:
        hooks.warn(_too_low(settings, f"this party's columns alone give a score of {reach:.3g}"))

    # The rate is fixed, so no row may weigh more than 1.
    heaviest = power_of_two_above(max(1.0, scaled.weights.max()))
    HEAVIEST.report(hooks.audit, 1)
    peer.send_array(HEAVIEST.name, np.array([heaviest]))
    scaled = replace(scaled, weights=scaled.weights / heaviest)
    design = whiten(guarded.columns, _LINK, settings.l2 / units.weight / heaviest, intercept=True)
    schedule = _schedule(limits, units, heaviest)
    fit, loss = _fit(peer, design, partner_size, scaled, settings, schedule, hooks)
    assert loss is not None
    return replace(with_outcome(fit, scaled, loss), cautions=guarded.warnings)


def train_as_partner(
    peer: Peer, columns: Matrix, settings: Settings, privacy: Privacy, hooks: Hooks
) -> Fit:
    holder_columns = agree_shapes([peer], columns, None, hooks.audit)[0][peer.name]
    limits = CaesarLimits(settings, privacy, holder_columns, columns.shape[1])
    units = receive_units(peer, len(columns), limits, hooks.audit)
    if columns.shape[1] == 0:  # the label holder fits alone
        return Fit(np.empty(0), 0.0, Stop.PROVED, (), cautions=(_NO_PARTNER,))

    HEAVIEST.report(hooks.audit, 1)
    heaviest = float(receive_numbers(peer, HEAVIEST.name, (1,))[0])
    with peer.blamed():
        if not 1 <= heaviest <= 2 * math.sqrt(len(columns)):  # their root mean square is at most 1
            raise MalformedError("the heaviest row's weight is out of range")
    design = whiten(columns, _LINK, settings.l2 / units.weight / heaviest, intercept=False)
    furthest = np.abs(design.columns).max() / design.unit
    if furthest > _WILD * settings.options(Options).score_bound:
        hooks.warn(_too_low(settings, f"a row here is {furthest:.0f} deviations from the mean"))
    schedule = _schedule(limits, units, heaviest)
    return _fit(peer, design, holder_columns + 1, None, settings, schedule, hooks)[0]


def _schedule(limits: Limits, units: Units, heaviest: float) -> Schedule:
    size, rows = limits.holder_columns + 1 + limits.partner_columns, units.counted_rows
    return Schedule(TOLERANCE / heaviest, _ROUNDING * math.sqrt(size / rows), limits.passes(rows))


def _fit(
    peer: Peer,
    design: Design,
    other_size: int,
    outcome: ScaledOutcome | None,
    settings: Settings,
    schedule: Schedule,
    hooks: Hooks,
) -> tuple[Fit, float | None]:
    """This party's part of the model, and for the label holder the mean loss."""
    scheme = hooks.scheme or SCHEMES[settings.scheme](settings.packing)
    side = _start(peer, scheme, design, other_size, outcome, settings.options(Options))
    size = design.size + other_size
    weights = descend(peer, side, size, schedule, hooks.audit, hooks.on_pass, hooks.resume)

    peer = peer.scope("final")
    scores = design.scores(weights) + (outcome.offsets if outcome else 0.0)
    reach = check_bound(peer, side, scores, hooks.audit)
    loss = open_loss(peer, side, scores, reach, hooks.audit)
    assert schedule.stop
    return Fit(*design.original(weights), schedule.stop, tuple(schedule.history)), loss


def _start(
    peer: Peer,
    scheme: Scheme,
    design: Design,
    other_size: int,
    outcome: ScaledOutcome | None,
    options: Options,
) -> Side:
    """The plans, and fresh keys for each."""
    partner, waves = outcome is None, Waves(options.score_bound)
    holder_size = other_size if partner else design.size
    # The intercept is never folded: its gradient is the residual's sum.
    folded = holder_size - 1 if options.level_reduction else 0
    outputs = (design.size, other_size - folded) if partner else (design.size - folded, other_size)
    session = Session(
        peer,
        scheme,
        rows=design.rows,
        outputs=outputs,
        row_norm=design.norm_bound,
        terms=max(2 * len(waves.harmonics) + 1, CELLS_AT_ONCE),
        partner=partner,
    )
    scorer = Scorer(peer.scope("scores"), scheme, design, other_size, 2 * waves.half_period)
    arithmetic = Arithmetic(peer.scope("arithmetic"), scheme, partner=partner)
    matrix = session.matrix(design.columns[: outputs[0]], PREPARED_BYTES)
    return Side(session, scorer, arithmetic, design, matrix, outcome, waves, folded)


def _too_low(settings: Settings, sign: str) -> str:
    return (
        f"score_bound = {settings.options(Options).score_bound:g} may be too low, since {sign}. "
        "If a joint score passes it, the model is refused after the last pass: to save that time, "
        "stop now, and raise score_bound or cap extreme values"
    )
