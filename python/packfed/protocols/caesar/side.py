"""One party in a run, as each step sees it."""

from dataclasses import dataclass

from packfed.he.blocks import BlockMatrix
from packfed.models.design import Design
from packfed.models.links import ScaledOutcome
from packfed.models.waves import Waves
from packfed.protocols.caesar.arithmetic import Arithmetic
from packfed.protocols.caesar.scores import Scorer
from packfed.protocols.shares import Session


@dataclass(frozen=True)
class Side:
    """Only the label holder has an outcome, in which no row's weight passes 1."""

    session: Session
    scorer: Scorer
    arithmetic: Arithmetic
    design: Design
    matrix: BlockMatrix  # the columns that multiply the shared residual
    outcome: ScaledOutcome | None
    waves: Waves
    folded: int  # the label holder's last columns, which take the sigmoid's factors instead
