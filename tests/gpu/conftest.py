import gc
import sys
from functools import cache

import pytest

from gpu.emulator import Emulator
from packfed import devices
from packfed.devices import cuda
from packfed.errors import InputError


@cache
def has_gpu():
    try:
        cuda.open_driver()
    except InputError:
        return False
    return True


def pytest_terminal_summary(terminalreporter):
    how = "on a real GPU" if has_gpu() else "on the host, under emulation, as there is no GPU"
    terminalreporter.write_line(f"The CUDA kernels ran {how}.")


@pytest.fixture
def emulate(monkeypatch):
    """Makes "cuda" a new emulator with these arguments."""
    made = []

    def start(**arguments):
        has_gpu()
        made.append(Emulator(**arguments))
        monkeypatch.setitem(sys.modules, "cupy", made[-1])
        devices._cuda.cache_clear()
        return made[-1]

    yield start
    devices._cuda.cache_clear()
    gc.collect()
    assert not any(emulator.stray_writes for emulator in made)


@pytest.fixture
def gpu(emulate, monkeypatch):
    """Makes "cuda" the real GPU if there is one, and gives the kernels launched since its check."""
    if not has_gpu():
        emulate()
    devices.find("cuda")
    launched, launch = set(), cuda.Driver.launch

    def counted(self, file, limbs, name, *rest):
        launched.add(name)
        launch(self, file, limbs, name, *rest)

    monkeypatch.setattr(cuda.Driver, "launch", counted)
    return launched
