"""Train one model across organisations that may not pool their data."""

from packfed._core import __version__
from packfed.errors import InputError, PackfedError, PeerError

__all__ = ["InputError", "PackfedError", "PeerError", "__version__"]
