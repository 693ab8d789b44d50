"""`arbiter`: vertical regression in which a third party holds the keys.

This is VFL-LinR as in "PackVFL: Efficient HE Packing for Vertical Federated Learning", Algorithm 1,
and with the Taylor sigmoid the HeteroLR that SAFE and GeniBatch accelerate.
"""

from packfed.protocols.arbiter.checkpoint import Checkpoint
from packfed.protocols.arbiter.train import Party, serve, train_as_label_holder, train_as_partner

__all__ = ["Checkpoint", "Party", "serve", "train_as_label_holder", "train_as_partner"]
