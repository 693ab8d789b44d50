"""What owners with the same columns agree before training, through encrypted sums."""

from packfed.protocols.horizontal.circle import Circle, serve
from packfed.protocols.horizontal.columns import Pooled, agree_columns

__all__ = ["Circle", "Pooled", "agree_columns", "serve"]
