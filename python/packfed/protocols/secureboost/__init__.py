"""Gradient-boosted trees, after "SecureBoost: A Lossless Federated Learning Framework"."""

from packfed.protocols.secureboost.holder import Forest, Sample, train_as_label_holder
from packfed.protocols.secureboost.levels import Terms
from packfed.protocols.secureboost.partner import train_as_partner
from packfed.protocols.secureboost.scoring import Batch, score_as_label_holder, score_as_partner

__all__ = [
    "Batch",
    "Forest",
    "Sample",
    "Terms",
    "score_as_label_holder",
    "score_as_partner",
    "train_as_label_holder",
    "train_as_partner",
]
