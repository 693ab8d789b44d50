"""Where the engine's products run: on the processor, or on a GPU."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, TypeVar, cast

from packfed._core import device as core
from packfed.errors import InputError

EXPERIMENTAL = (
    "the GPU back end is experimental: its kernels are checked by compilation and emulation only"
)

Method = TypeVar("Method", bound=Callable[..., Any])

_lock = threading.Lock()
_users = 0


def find(name: str) -> core.Device | None:
    """None for "cpu". Refuses another name, or a GPU that is absent or gives wrong results."""
    if name not in ("cpu", "cuda"):
        raise InputError(f"there is no device {name!r}", 'choose "cpu" or "cuda"')
    return None if name == "cpu" else _cuda()


@cache
def _cuda() -> core.Device:
    from packfed.devices import cuda

    device = core.Device(cuda.open_driver())
    # The smallest products that reach every kernel, and each branch of the tree.
    if not all(device.agrees((3 * hoisted, 100), hoisted, 2, 40, 2**62) for hoisted in (1, 2)):
        raise InputError(
            "the GPU's results differ from the processor's",
            "update its driver and CuPy, or leave out the device",
            public_cause="its GPU is faulty",
        )
    return device


@contextmanager
def using(name: str) -> Iterator[None]:
    """A GPU then serves the whole process, until the last such block has ended."""
    global _users
    if (device := find(name)) is None:
        yield
        return
    with _lock:
        _users += 1
        core.choose(device)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                core.choose(None)


def checked(name: str) -> str:
    """For a public class's argument."""
    if find(name):
        warnings.warn(EXPERIMENTAL, stacklevel=3)
    return name


def on_its_device(method: Method) -> Method:
    """Runs a method on the device that its object's `_device` names."""

    @wraps(method)
    def there(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with using(self._device):
            return method(self, *arguments, **keywords)

    return cast(Method, there)
