"""Prints each unit's cells, its parts included, from the netlist that synthesis.ys writes."""

import json
import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path

ENGINE = "engines[0].engine"
INNER = f"{ENGINE}/inner_product"
PAIR = f"{ENGINE}/pack/pack_two"
NTT = f"{INNER}/forward/prime[0].ntt"
WIDE_NTT = f"{INNER}/forward/prime[2].ntt"
MULTIPLIER = "poly[0].lane[0].butterfly/cooley_tukey.multiply"
UNITS = {
    "multiplier, 35 bits": f"{NTT}/{MULTIPLIER}",
    "multiplier, 39 bits": f"{WIDE_NTT}/{MULTIPLIER}",
    "NTT, 35 bits": NTT,
    "NTT, 39 bits": WIDE_NTT,
    "two inverse NTTs on one ROM, 35 bits": f"{INNER}/inverse/prime[0].ntt",
    "MultPoly, with the vector": f"{INNER}/multpoly",
    "MultPoly, with the keys": f"{PAIR}/keyswitch/multpoly",
    "accumulator": f"{INNER}/accumulate",
    "Rescale": f"{INNER}/rescale",
    "ExtractLWEs": f"{ENGINE}/extract",
    "MultMono or Automorph": f"{PAIR}/automorph",
    "KeySwitch": f"{PAIR}/keyswitch",
    "InnerProduct": INNER,
    "PackLWEs": f"{ENGINE}/pack",
    "loader": f"{ENGINE}/loader",
    "registers": f"{ENGINE}/control",
    "one engine": ENGINE,
    "the accelerator": "",
}
# Each kind of cell, with its column and weight. Any other, such as a latch, is an error.
CELLS = {
    r"LUT\d|INV|SRLC?(16|32)E": ("LUT", 1),
    r"FD[RS]E": ("FF", 1),
    r"DSP48E2": ("DSP", 1),
    r"RAMB36E2": ("BRAM", 1),
    r"RAMB18E2": ("BRAM", 0.5),
    r"URAM288": ("URAM", 1),
    r"CARRY[48]|MUXF\d": ("in a LUT's slice", 1),
}
COLUMNS = ("LUT", "FF", "DSP", "BRAM", "URAM")
PAPERS_NTT_LUTS = 3324


def areas(netlist):
    modules = json.loads(netlist.read_text(encoding="utf-8"))["modules"]

    @cache
    def area(kind):
        if "safe_" in kind:
            return sum((area(cell["type"]) for cell in modules[kind]["cells"].values()), Counter())
        for pattern, (column, weight) in CELLS.items():
            if re.fullmatch(pattern, kind):
                return Counter({column: weight})
        sys.exit(f"error: the netlist has a cell of the unexpected kind {kind}")

    def kind_at(path):
        kind = "safe_top"
        for instance in filter(None, path.split("/")):
            kind = modules[kind]["cells"][instance]["type"]
        return kind

    return {name: area(kind_at(path)) for name, path in UNITS.items()}


def main():
    found = areas(Path(sys.argv[1]))
    rows = [[name, *(f"{area[column]:,g}" for column in COLUMNS)] for name, area in found.items()]
    for row in [["unit", *COLUMNS], ["---"] * (1 + len(COLUMNS)), *rows]:
        print(f"| {' | '.join(row)} |")
    if (luts := found["NTT, 39 bits"]["LUT"]) > PAPERS_NTT_LUTS:
        sys.exit(f"error: the widest NTT takes {luts} LUTs, and the paper's {PAPERS_NTT_LUTS}")


if __name__ == "__main__":
    main()
