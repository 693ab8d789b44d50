"""NVRTC compiles every kernel, with no GPU."""

import ctypes
import os
from importlib import metadata

import pytest

from gpu.emulator import kernels_in
from packfed.devices import cuda

# Turing, Ampere, Ada, Hopper, and Blackwell for servers and for desks.
ARCHITECTURES = (75, 80, 89, 90, 100, 120)
# Paillier's moduli are the squares of 2048-bit and 3072-bit keys, and of their primes.
MODULES = [("rlwe", 0), *(("paillier", limbs) for limbs in (64, 96, 128, 192))]


@pytest.fixture(scope="module")
def nvrtc():
    try:
        files = metadata.files("nvidia-cuda-nvrtc")
    except metadata.PackageNotFoundError:
        pytest.skip("NVRTC is published for Linux and Windows only")
    libraries = {file.name: file.locate() for file in files if ".so" in file.name}
    builtins = next(name for name in libraries if name.startswith("libnvrtc-builtins.so"))
    ctypes.CDLL(libraries[builtins])
    return ctypes.CDLL(libraries["libnvrtc.so.13"])


def compiled(nvrtc, code, options):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert (
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"k.cu", 0, None, None) == 0
    )
    flags = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    what = "ProgramLog" if nvrtc.nvrtcCompileProgram(program, len(options), flags) else "CUBIN"
    nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    result = ctypes.create_string_buffer(size.value)
    nvrtc[f"nvrtcGet{what}"](program, result)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert what == "CUBIN", result.value.decode()
    return result.raw


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("file", "limbs"), MODULES)
def test_every_kernel_compiles(nvrtc, file, limbs, architecture):
    if (architecture != 90 or limbs > 64) and not os.environ.get("ALL_ARCHITECTURES"):
        pytest.skip("slow; make test-gpu runs it")
    code = cuda.source(file)
    cubin = compiled(nvrtc, code, [*cuda.options(limbs), f"-arch=sm_{architecture}"])
    assert len(kernels_in(code)) >= 4
    assert all(f".text.{name}\0".encode() in cubin for name in kernels_in(code))
