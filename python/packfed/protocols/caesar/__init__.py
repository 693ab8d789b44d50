"""Logistic regression between two parties whose weights stay secret-shared until the end.

After Chen and others' CAESAR, as "PackVFL" describes it, with a Fourier sigmoid for the cubic.
"""

from packfed.protocols.caesar.checkpoint import Checkpoint, Progress
from packfed.protocols.caesar.train import (
    CaesarLimits,
    Hooks,
    train_as_label_holder,
    train_as_partner,
)

__all__ = [
    "CaesarLimits",
    "Checkpoint",
    "Hooks",
    "Progress",
    "train_as_label_holder",
    "train_as_partner",
]
