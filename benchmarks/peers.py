"""Lattigo and TenSEAL: their installation, the search for Lattigo's best settings, and checks."""

import json
import math
import subprocess
from functools import cache
from itertools import product
from operator import itemgetter

import numpy as np

from benchmarks.processes import HERE, PEERS, installed, output, tool, total
from packfed.he import MatVec
from packfed.he.measure import operands

TENSEAL = "tenseal==0.3.18"
# What `MatVec` promises: the deviation of a result's error, over the root of the inputs.
PRECISION = 1e-5

# The log of the degree, the primes' bits, the special primes' bits, and the bits between the two
# scales that balance their errors. A line's members cost the same, so the first that is precise
# enough stands for it. All keep our 128-bit limits: 106 bits at N = 2^12, and 214 at 2^13.
_MODULI = [
    [(12, [50], [56], 3.5), (12, [51], [55], 5)],
    [(12, [34, 33], [39], 4)],
    [(13, [56], [61], 4), (13, [57], [61], 5)],
    [(13, [60], [36, 36], 3)],
]


@cache
def _lattigo_program():
    program = PEERS / "lattigo"
    build = [tool("go", "go.dev/dl"), "build", "-buildvcs=false", "-o", program, "."]
    subprocess.run(build, cwd=HERE / "lattigo", check=True)
    return program


@cache
def _workload(shape):
    """A file with the operands, and NumPy's product of them."""
    matrix, vector = operands(shape)
    PEERS.mkdir(exist_ok=True)
    path = PEERS / "operands-{}x{}".format(*shape)
    np.concatenate([matrix.ravel(), vector]).astype("<f8").tofile(path)
    return path, matrix @ vector


def _run(command, shape, settings):
    path, expected = _workload(shape)
    settings = {"Outputs": shape[0], "Inputs": shape[1], **settings}
    figures = json.loads(output([*command, path, json.dumps(settings)]).splitlines()[-1])
    errors = np.array(figures.pop("result")) - expected
    deviation = math.sqrt(np.mean(errors**2) / shape[1])
    return figures | {"error": np.abs(errors).max(), "deviation": deviation}


def _checked(name, figures):
    # Keys are fresh in each run, so settings that just met the precision may now just miss it.
    if not figures["deviation"] <= 4 * PRECISION:
        raise SystemExit(f"error: {name}'s product is off by {figures['error']}")
    return figures


def tenseal(shape):
    python = installed(PEERS / "tenseal", TENSEAL)
    return _checked("TenSEAL", _run([python, HERE / "tenseal_mm.py"], shape, {}))


def lattigo(shape, settings, seconds):
    return _checked("Lattigo", _run([_lattigo_program()], shape, settings | {"Seconds": seconds}))


def _diagonals(shape, settings):
    slots = 2 ** (settings["LogN"] - (not settings["Real"]))
    period, width = (2 ** math.ceil(math.log2(side)) for side in shape)
    return max(1, period * min(width, slots) // slots)


def _trial(shape, settings):
    return _run([_lattigo_program()], shape, settings)


def _best(shape, candidates):
    return min(candidates, key=lambda settings: total(_trial(shape, settings)))


def _best_ring(shape, totals):
    """The fastest ring that is precise enough, judged with about as many baby as giant steps."""
    found = []
    for real, line in product((True, False), _MODULI):
        for moduli in line:
            ring = dict(zip(("LogN", "LogQ", "LogP", "ScaleGap"), moduli, strict=True))
            ring |= {"Real": real, "Totals": totals, "FoldRadix": 8}
            ring["BabySteps"] = 2 ** math.ceil(math.log2(_diagonals(shape, ring)) / 2)
            figures = _trial(shape, ring)
            if figures["deviation"] <= PRECISION:
                found.append((total(figures), ring))
                break
    return _best(shape, [ring for _, ring in sorted(found, key=itemgetter(0))[:2]])


def _splits(shape, ring):
    count = _diagonals(shape, ring)
    steps = {min(count, max(1, int(ring["BabySteps"] * ratio))) for ratio in (0.5, 1, 2, 4)}
    return [ring | {"BabySteps": babies} for babies in sorted(steps)]


def _hoisted(shape, ring):
    """Lattigo has two routines that hoist every rotation. The first is wrong for one diagonal."""
    count = _diagonals(shape, ring)
    return [ring | {"BabySteps": babies} for babies in ((0, count) if count > 1 else (count,))]


def _flooding_ring(shape):
    """Our packvfl's degree and modulus, in as few primes as Lattigo can hold them."""
    plan = MatVec(shape, "packvfl").explain()
    count = math.ceil(plan["modulus_bits"] / 60)
    *base, special = ((plan["modulus_bits"] + index) // count for index in range(count))
    ring = {"LogN": int(math.log2(plan["degree"])), "LogQ": base, "LogP": [special]}
    return ring | {"Real": False, "Totals": False, "ScaleGap": 4}


def lattigo_settings(shape):
    """The fastest settings for each of the ways in which Lattigo is measured."""
    lazy, totals = (_best_ring(shape, totals) for totals in (False, True))
    totals = _best(shape, [totals | {"FoldRadix": radix} for radix in (4, 8)])
    return {
        "totals": _best(shape, _splits(shape, totals)),
        "lazy": _best(shape, _splits(shape, lazy)),
        "flooding": _best(shape, _hoisted(shape, _flooding_ring(shape))),
        "smallest": _best(shape, _hoisted(shape, lazy)),
    }
