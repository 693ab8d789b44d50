"""What a party keeps after each pass, and how two parties find a pass that both have kept.

A checkpoint holds shares, and no key, seed or mask of any message. One party's shares are uniform
numbers; both parties' together give the weights and the momentum after the last two passes. A
resumed run draws every mask afresh, so a repeated pass ends in other shares of the same weights.
Shares from two attempts must never meet, so each state names the attempt that made it.
"""

import secrets
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from packfed.errors import InputError
from packfed.models.lbfgs import MAX_PASSES
from packfed.net import Peer, Record
from packfed.protocols.declarations.caesar import ATTEMPTS
from packfed.protocols.disclosure import Audit

# A pass needs the other party's messages, which it sends only after it has saved the pass before.
# So neither is ever more than one pass ahead.
KEPT = 2

_Nonce = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
_Share = Annotated[str, Field(pattern="^[0-9a-f]{1,32}$")]  # hexadecimal: JSON has no wide integers
_Passes = Annotated[int, Field(ge=1, le=MAX_PASSES)]


class State(BaseModel):
    """This party's shares after a pass: for the label holder's weights, then for the partner's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    attempt: _Nonce
    lengths: tuple[Annotated[float, Field(ge=0)], ...] = Field(min_length=1, max_length=MAX_PASSES)
    weights: tuple[_Share, ...]
    momentum: tuple[_Share, ...]


class Checkpoint(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    states: tuple[State, ...] = Field(min_length=1, max_length=KEPT)  # the latest is last

    @property
    def passes(self) -> int:
        return len(self.states[-1].lengths)


@dataclass(frozen=True)
class Progress:
    """Given to the caller after each pass."""

    length: float  # of the gradient
    done: float  # an estimate, from 0 to 1
    checkpoint: Checkpoint


class _Attempts(Record):
    nonce: _Nonce
    saved: dict[_Passes, _Nonce] = Field(max_length=KEPT)


def agree_start(
    peer: Peer, resume: Checkpoint | None, size: int, audit: Audit
) -> tuple[str, State | None]:
    """A name for this attempt, and the latest state that both parties have."""
    states = resume.states if resume else ()
    if any(len(shares) != size for state in states for shares in (state.weights, state.momentum)):
        raise InputError(
            "the checkpoint does not belong to this job and table",
            "train again without --resume",
            public_cause="its checkpoint does not fit",
        )
    saved = {len(state.lengths): state.attempt for state in states}
    own = _Attempts(nonce=secrets.token_hex(16), saved=saved)
    ATTEMPTS.report(audit, len(_Attempts.model_fields))
    theirs = peer.exchange_record(ATTEMPTS.name, own)
    common = [state for state in states if theirs.saved.get(len(state.lengths)) == state.attempt]
    return min(own.nonce, theirs.nonce), common[-1] if common else None
