"""What the parties tell each other before the first pass: their shapes, and the units."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from packfed.errors import InputError, MalformedError
from packfed.models.arrays import Matrix
from packfed.models.links import LINKS, Outcome, ScaledOutcome
from packfed.models.spans import Spans
from packfed.net import Peer, Record
from packfed.protocols.direct.checkpoint import Checkpoint, Pass
from packfed.protocols.direct.guards import Columns, Guarded, guard
from packfed.protocols.disclosure import SHAPE, UNITS, Audit
from packfed.protocols.limits import Limits

_MOST_COLUMNS = 1 << 16
_WIDEST_WEIGHT = 2.0**100  # the penalty and the covariance scale with it, and must stay in range


class _Shape(Record):
    rows: int
    columns: Annotated[int, Field(ge=0, le=_MOST_COLUMNS)]
    saved: Annotated[int, Field(ge=0)]


class Units(Record):
    weighted: bool
    counted_rows: Annotated[int, Field(ge=0)]
    weight: Annotated[float, Field(ge=1 / _WIDEST_WEIGHT, le=_WIDEST_WEIGHT)]
    score: Annotated[float, Field(gt=0)]


def agree_shapes(
    peers: Sequence[Peer], columns: Matrix | Spans, resume: Checkpoint | None, audit: Audit
) -> tuple[dict[str, int], list[Pass]]:
    """Each other party's number of columns, and the passes that all parties have saved."""
    saved = resume.passes if resume else ()
    rows, width = columns.shape
    SHAPE.report(audit, len(_Shape.model_fields) * len(peers))
    for peer in peers:
        peer.send_record(SHAPE.name, _Shape(rows=rows, columns=width, saved=len(saved)))
    widths = {}
    for peer in peers:
        theirs = peer.receive_record(SHAPE.name, _Shape)
        with peer.blamed():
            if theirs.rows != rows:
                raise MalformedError(f"it trains on {theirs.rows} rows, and this party on {rows}")
        widths[peer.name], saved = theirs.columns, saved[: theirs.saved]
    return widths, list(saved)


def publish_units(
    peers: Sequence[Peer], columns: Columns, outcome: Outcome, limits: Limits, audit: Audit
) -> tuple[Units, ScaledOutcome, Guarded[Columns]]:
    """The label holder checks the limits, and tells the partners."""
    UNITS.report(audit, len(Units.model_fields))
    guarded = guard(columns, outcome, limits)
    scaled = outcome.scaled(LINKS[limits.settings.model])
    if not 1 / _WIDEST_WEIGHT <= scaled.weight_unit <= _WIDEST_WEIGHT:
        raise InputError(
            f"the weights' size, about {scaled.weight_unit:.0e}, is out of range",
            "a weight counts its row that many times: scale the weights towards 1",
            public_cause="its weights are out of range",
        )
    units = Units(
        weighted=outcome.weights is not None,
        counted_rows=guarded.rows,
        weight=scaled.weight_unit,
        score=scaled.score_unit,
    )
    for peer in peers:
        peer.send_record(UNITS.name, units)
    return units, scaled, guarded


def receive_units(holder: Peer, rows: int, limits: Limits, audit: Audit) -> Units:
    UNITS.report(audit, len(Units.model_fields))
    units = holder.receive_record(UNITS.name, Units)
    limits.check_rows(rows := min(units.counted_rows, rows))
    return units.model_copy(update={"counted_rows": rows})
