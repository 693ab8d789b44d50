"""Installs peers, and runs each measurement in a fresh process that prints JSON."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = HERE / ".peers"
KERNELS = {"ifma": "AVX-512 IFMA", "avx512": "AVX-512", "avx2": "AVX2", "portable": "portable"}

_POOLS = (
    "GOMAXPROCS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PACKFED_THREADS",
    "RAYON_NUM_THREADS",
    "YACL_NUM_THREADS",
)
# These would hold us, or NumPy, to a slower kernel than the processor's best.
_CAPS = ("PACKFED_SIMD", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def say(text):
    print(text, file=sys.stderr, flush=True)


def tool(name, source):
    if shutil.which(name) is None:
        raise SystemExit(f"error: this section needs `{name}`\nhint: install it from {source}")
    return name


def installed(folder, requirement):
    """The Python of an environment that has `requirement` and NumPy, made at the first call."""
    python, done = folder / "bin" / "python", folder / requirement
    if not done.exists():
        say(f"installing {requirement}")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", requirement, "numpy"], check=True)
        done.touch()
    return python


def output(command, kernel="", threads=1):
    """What a command prints. With `threads=None`, each library picks its own number."""
    environment = {name: value for name, value in os.environ.items() if name not in _CAPS + _POOLS}
    environment |= dict.fromkeys(_POOLS if threads else (), str(threads)) | {"PACKFED_SIMD": kernel}
    return subprocess.run(
        command, env=environment, cwd=HERE.parent, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def ours(task, *arguments, kernel="", threads=1):
    """What the function `task` of worker.py returns."""
    command = [sys.executable, "-m", "benchmarks.worker", task, json.dumps(arguments)]
    return json.loads(output(command, kernel, threads))


def kernels():
    """Those that this processor runs, fastest first."""
    return [name for name in KERNELS if ours("kernel", kernel=name) == name]


def total(figures):
    return sum(figures["seconds"].values())


def fastest(contestants, rounds):
    """Each contestant's best figures. They take turns, so a busy spell falls on all alike."""
    runs = [{name: run() for name, run in contestants.items()} for _ in range(rounds)]
    return {name: min((run[name] for run in runs), key=total) for name in contestants}
