"""The simulated accelerator's cycles and area, and the CPU's time for the same products.

Run as `python -m benchmarks.hardware`, from the repository's root. It rewrites docs/hardware.md.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.page import ms, named, rewrite, table
from benchmarks.processes import HERE, KERNELS, ours, output, say
from packfed.he.measure import processor

HARDWARE = HERE.parent / "hardware"
DRIVER = HERE.parent / "target" / "debug" / "packfed-hardware"
COUNTED = HARDWARE / "build" / "cycles.json"
PAGE = HERE.parent / "docs" / "hardware.md"

CLOCK = 300e6  # the paper's, and only assumed here
ENGINES = 2
SHAPES = [
    ("compressed", (64, 512)),
    ("compressed", (256, 512)),
    ("vanilla", (100, 4096)),
    ("concatenated", (32, 8192)),
]
# Long enough to fill the pipeline.
STEADY = [(ENGINES * 64, 4096), (ENGINES * 128, 4096)]


def make(target):
    subprocess.run(["make", "-C", HARDWARE, target], check=True, stdout=sys.stderr)


def count(shape):
    """The cycles of one product, which must be NumPy's."""
    say(f"  {named(shape)}")
    rng = np.random.default_rng(0)
    matrix, vector = (rng.integers(-(2**15), 2**15, size) for size in (shape, shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("matrix", "vector")]
        for path, array in zip(files, (matrix, vector), strict=True):
            np.savetxt(path, array, "%d")
        run = subprocess.run([DRIVER, *files], capture_output=True, text=True, check=False)
    if run.stdout.split() != list(map(str, matrix @ vector)):
        sys.exit(f"{run.stderr}error: the product of {named(shape)} is not NumPy's")
    return int(re.match(r"\d+", run.stderr)[0])


def cycles():
    make("model")
    COUNTED.write_text(json.dumps([count(shape) for _, shape in SHAPES]))
    short, long = map(count, STEADY)
    row = (long - short) * ENGINES / (STEADY[1][0] - STEADY[0][0])
    text = (
        f"On two engines, {named(STEADY[0])} takes {short:,} cycles and {named(STEADY[1])} takes "
        f"{long:,}. So **each further row takes an engine {row:,.0f} cycles**, packing included."
    )
    return {"steady": text}


def times():
    if not COUNTED.exists():
        sys.exit("error: no cycles have been counted\nhint: run the section `cycles` first")
    rows = []
    for (mode, shape), counted in zip(SHAPES, json.loads(COUNTED.read_text()), strict=True):
        cpu = [ours("product", shape, name, 0.1)["seconds"]["apply"] for name in ("safe", "auto")]
        rows.append([named(shape), mode, f"{counted:,}", ms(counted / CLOCK), *map(ms, cpu)])
    assumed = f"ms at an assumed {CLOCK / 1e6:.0f} MHz"
    header = ["shape", "mode", "cycles", assumed, "CPU, `safe`, ms", "CPU, `auto`, ms"]
    machine = f"Processor: {processor()}, one thread, {KERNELS[ours('kernel')]}."
    return {"times": f"{table(header, rows)}\n\n{machine}"}


def area():
    make("build/netlist.json")
    command = [sys.executable, HARDWARE / "area.py", HARDWARE / "build" / "netlist.json"]
    return {"area": output(command).strip()}


def main():
    sections = {section.__name__: section for section in (cycles, times, area)}
    parser = argparse.ArgumentParser("python -m benchmarks.hardware", description=__doc__)
    parser.add_argument("--only", choices=sections, help="one section; default: all")
    only = parser.parse_args().only
    for name in [only] if only else sections:
        blocks = sections[name]()
        rewrite(PAGE, blocks)
        print(*blocks.values(), sep="\n\n")


if __name__ == "__main__":
    main()
