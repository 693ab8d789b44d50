"""Measures Paillier beside its peers, on one thread, and rewrites the performance page's tables.

The peers are installed from PyPI into environments of their own, once. They need Linux on x86-64
and Python 3.11.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from packfed._core import paillier

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs" / "performance-paillier.md"
PEERS = {"heu": "sf-heu==0.5.2b0", "fate": "fate-utils==0.1.0"}
KERNELS = {"ifma": "AVX-512 IFMA", "avx512": "AVX-512", "avx2": "AVX2", "portable": "portable"}
POOLS = (
    "PACKFED_THREADS",
    "YACL_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
)
TIMES = "\N{MULTIPLICATION SIGN}"


def installed(folder, requirement):
    python, done = folder / "bin" / "python", folder / requirement
    if not done.exists():
        print(f"installing {requirement}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", requirement, "numpy"], check=True)
        done.touch()
    return python


def worker(python, script, task, kernel=""):
    print(f"timing {task} {kernel}", file=sys.stderr)
    environment = os.environ | dict.fromkeys(POOLS, "1") | {"PACKFED_SIMD": kernel}
    command = [python, HERE / script, task]
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(next(line for line in output.stdout.splitlines() if line.startswith("{")))


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def ms(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def ratio(slow, fast):
    return f"{slow / fast:,.0f}{TIMES}" if slow >= 100 * fast else f"{slow / fast:.1f}{TIMES}"


def values_table(ours, peers):
    heu = [figures for name, figures in peers.items() if name.startswith("HEU")]
    steps = ("encrypt", "decrypt")
    rows = [
        [
            name,
            *(ms(figures[step]) for step in ("encrypt", "encrypt_secret", "decrypt")),
            *(ratio(min(peer[step] for peer in heu), figures[step]) for step in steps),
        ]
        for name, figures in ours.items()
    ]
    rows += [[name, ms(f["encrypt"]), "", ms(f["decrypt"]), "", ""] for name, f in peers.items()]
    header = ["ms a value", "encrypt", "by the key holder", "decrypt"]
    return table([*header, "encrypt against HEU", "decrypt against HEU"], rows)


def steps_row(name, figures):
    return [name, *map(ms, figures["product"]), ms(sum(figures["product"]))]


def product_table(ours, peers):
    best = min(sum(figures["product"]) for figures in peers.values())
    rows = [[*steps_row(name, f), ratio(best, sum(f["product"]))] for name, f in ours.items()]
    rows += [[*steps_row(name, figures), ""] for name, figures in peers.items()]
    return table(["ms", "encrypt", "apply", "decrypt", "all", "against the fastest peer"], rows)


def processor():
    found = re.findall(
        r"^(?:model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M
    )
    return "{2} (family {0}, model {1})".format(*found) if len(found) > 2 else platform.machine()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE / ".peers", help="their environments")
    folder = parser.parse_args().peers
    pythons = {name: installed(folder / name, requirement) for name, requirement in PEERS.items()}
    peers = {}
    for name, python in pythons.items():
        peers |= worker(python, "peers.py", name)
    ours = {
        f"packfed, {KERNELS[kernel]}": worker(sys.executable, "ours.py", "speed", kernel)
        for kernel in reversed(paillier.kernels())
    }
    once = worker(sys.executable, "ours.py", "once")
    sections = {
        "processor": f"The processor was {processor()}.",
        "values": values_table(ours, peers),
        "product": product_table(ours, peers),
        "traffic": table(
            ["bytes, both ways", "one value a ciphertext", "batched", "saving"],
            [[name, f"{a:,}", f"{b:,}", ratio(a, b)] for name, (a, b) in once["traffic"].items()],
        ),
        "rewrites": table(
            ["rewrite", "program", "ms without", "ms with", "saving"],
            [
                [f"`{name}`", text, ms(a), ms(b), ratio(a, b)]
                for name, text, a, b in once["rewrites"]
            ],
        ),
        "schemes": table(
            ["packing", "encrypt, ms", "apply", "decrypt", "all", "bytes, both ways"],
            [
                [*steps_row(f"`{name}`", f), f"{f['bytes']:,}"]
                for name, f in once["packings"].items()
            ],
        ),
    }
    page = PAGE.read_text(encoding="utf-8")
    for name, text in sections.items():
        print(text, end="\n\n")
        start, end = f"<!-- {name} -->", "<!-- end -->"
        before, rest = page.split(start)
        page = f"{before}{start}\n{text}\n{rest[rest.index(end) :]}"
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
