"""Measures Paillier beside its peers, on one thread, and rewrites the performance page's tables.

The peers are installed from PyPI into environments of their own, once. They need Linux on x86-64
and Python 3.11.
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.page import ms, ratio, rewrite, table
from benchmarks.processes import KERNELS, installed, output, say
from packfed._core import paillier
from packfed.he.measure import processor

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs" / "performance-paillier.md"
PEERS = {"heu": "sf-heu==0.5.2b0", "fate": "fate-utils==0.1.0"}


def worker(python, script, task, kernel=""):
    say(f"timing {task} {kernel}")
    lines = output([python, HERE / script, task], kernel).splitlines()
    return json.loads(next(line for line in lines if line.startswith("{")))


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
    print(*sections.values(), sep="\n\n")
    rewrite(PAGE, sections)


if __name__ == "__main__":
    main()
