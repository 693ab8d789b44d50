"""The driver that the engine calls: CuPy's memory, and the kernels compiled at their first use."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packfed.errors import InputError

BLOCK = 128  # threads; a Paillier thread holds a whole residue in registers
_ABSENT = "it has no GPU that it can use"


def source(file: str) -> str:
    return files("packfed.devices").joinpath("kernels", f"{file}.cu").read_text(encoding="utf-8")


def options(limbs: int) -> tuple[str, ...]:
    return "-std=c++17", f"-DLIMBS={limbs}"


@contextmanager
def _in_order(cupy: Any) -> Iterator[None]:
    """CuPy's current device and stream are each thread's own, and the engine calls from many."""
    with cupy.cuda.Device(0), cupy.cuda.Stream.null:
        yield


class Memory:
    def __init__(self, cupy: Any, words: Any) -> None:
        self._cupy, self.words = cupy, words
        self.address: int = words.data.ptr

    def __del__(self) -> None:
        with _in_order(self._cupy):
            self.words.fill(0)  # It may hold a prime, or a randomiser.


class Driver:
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self._module = cache(
            lambda file, limbs: cupy.RawModule(code=source(file), options=options(limbs))
        )

    def zeros(self, words: int) -> Memory:
        with _in_order(self._cupy):
            return Memory(self._cupy, self._cupy.zeros(words, np.uint64))

    def upload(self, words: NDArray[np.uint64]) -> Memory:
        memory = self.zeros(len(words))
        with _in_order(self._cupy):
            memory.words.set(words)  # `asarray` would leave a copy in CuPy's pinned pool.
            self._cupy.cuda.Stream.null.synchronize()  # The caller wipes `words` next.
        return memory

    def download(self, memory: Memory) -> Any:
        with _in_order(self._cupy):
            return memory.words.get()

    def launch(self, file: str, limbs: int, name: str, threads: int, arguments: list[int]) -> None:
        with _in_order(self._cupy):
            kernel = self._module(file, limbs).get_function(name)
            kernel((-(-threads // BLOCK),), (BLOCK,), tuple(map(np.uint64, (threads, *arguments))))

    def free_bytes(self) -> int:
        with _in_order(self._cupy):
            free, _ = self._cupy.cuda.runtime.memGetInfo()
            return int(free + self._cupy.get_default_memory_pool().free_bytes())


def open_driver() -> Driver:
    try:
        import cupy
    except ImportError:
        raise InputError(
            'the device "cuda" needs CuPy, which is not installed',
            'install the extra with `pip install ".[cuda]"`, or leave out the device',
            public_cause=_ABSENT,
        ) from None
    try:
        cupy.cuda.runtime.memGetInfo()
    except (RuntimeError, OSError) as error:
        raise InputError(
            f'the device "cuda" was asked for, and no GPU answers: {str(error).splitlines()[0]}',
            "see what `nvidia-smi` says, or leave out the device",
            public_cause=_ABSENT,
        ) from None
    return Driver(cupy)
