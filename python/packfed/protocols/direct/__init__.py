"""`direct`: a regression with no helper, the true link and no row opened."""

from packfed.protocols.direct.checkpoint import Checkpoint, Progress
from packfed.protocols.direct.group_train import train_in_group
from packfed.protocols.direct.train import train_as_label_holder, train_as_partner

__all__ = ["Checkpoint", "Progress", "train_as_label_holder", "train_as_partner", "train_in_group"]
