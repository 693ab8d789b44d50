"""The protocols of this release.

Each name here has a module in this package, in `protocols.declarations` and in `runs.methods`.
"""

from importlib import import_module
from importlib.util import find_spec

from packfed.job.support import Support

# A job that names no protocol gets the first that fits its partition and model.
_NAMES = ("direct", "arbiter", "caesar", "secureboost", "split", "loped", "fedavg")

PROTOCOLS: dict[str, Support] = {
    name: import_module(f"{__name__}.{name}").SUPPORT
    for name in _NAMES
    if find_spec(f"{__name__}.{name}")
}
