"""A stand-in for the part of CuPy that the driver uses. It runs the kernels' own source."""

import ctypes
import re
import subprocess
import tempfile
from collections import Counter
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

_FENCE = np.full(1024, 0xA5A5A5A5A5A5A5A5, np.uint64)


def kernels_in(code):
    return re.findall(r"^KERNEL (\w+)\(", code, re.MULTILINE)


@cache
def _library(code, options):
    exports = "".join(f"EXPORT({name})\n" for name in kernels_in(code))
    shim = Path(__file__).with_name("shim.h")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernels.so")
        command = ["c++", "-O2", "-shared", "-fPIC", "-fno-strict-aliasing", "-include", shim]
        command += [*options, "-o", path, "-x", "c++", "-"]
        subprocess.run(command, input=(code + exports).encode(), check=True)
        return ctypes.CDLL(path)


class _Array:
    """Between two fences, which a stray write breaks."""

    def __init__(self, owner, words):
        self._owner, self._all = owner, np.concatenate([_FENCE, words, _FENCE])
        self._words = self._all[len(_FENCE) : -len(_FENCE)]
        self.set = partial(np.copyto, self._words)
        self.data = SimpleNamespace(ptr=self._all.ctypes.data + _FENCE.nbytes)
        self.get, self.fill = self._words.copy, self._words.fill
        owner.sizes[id(self)] = words.nbytes
        if owner.free() < 0:
            raise MemoryError("out of memory")

    def __del__(self):
        del self._owner.sizes[id(self)]
        fences = np.r_[self._all[: len(_FENCE)], self._all[-len(_FENCE) :]]
        self._owner.stray_writes += int((fences != _FENCE[0]).any())


class _NullStream(nullcontext):
    def synchronize(self):
        """Every call here has ended when it returns."""


class Emulator:
    def __init__(self, memory=4 << 30, edit=lambda code: code):
        self.memory, self._edit = memory, edit
        self.sizes, self.stray_writes, self.launches = {}, 0, Counter()
        runtime = SimpleNamespace(memGetInfo=lambda: (self.free(), memory))
        self.cuda = SimpleNamespace(
            runtime=runtime, Device=nullcontext, Stream=SimpleNamespace(null=_NullStream())
        )

    def free(self):
        return self.memory - sum(self.sizes.copy().values())

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0)

    def zeros(self, count, dtype):
        return _Array(self, np.zeros(count, dtype))

    def RawModule(self, code, options):
        library = _library(self._edit(code), options)

        def launch(name, grid, block, arguments):
            self.launches[name] += 1
            run, values = library[f"run_{name}"], np.array(arguments, np.uint64)
            run.restype = ctypes.c_bool
            assert run(
                *grid, *block, ctypes.c_void_p(values.ctypes.data), ctypes.c_size_t(len(values))
            )

        return SimpleNamespace(get_function=lambda name: lambda *call: launch(name, *call))
