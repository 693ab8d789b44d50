"""Train one model across organisations that may not pool their data."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from packfed._core import __version__
from packfed.api import predict, train
from packfed.errors import InputError, PackfedError, PeerError

__all__ = [
    "InputError",
    "PackfedError",
    "PeerError",
    "__version__",
    "batch",
    "he",
    "predict",
    "train",
]

if _TYPE_CHECKING:
    from packfed import batch, he
else:

    def __getattr__(name: str) -> object:
        # On first use: they load NumPy, which most commands' parent process never needs.
        if name in ("batch", "he"):
            return _import_module(f"packfed.{name}")
        raise AttributeError(f"module 'packfed' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
