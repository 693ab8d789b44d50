"""`packfed bench`: the figures go to standard output, a line as soon as it is measured."""

import math
import os
import re
from collections.abc import Sequence

from packfed._core import __version__, threads
from packfed.errors import InputError
from packfed.he import MatVec
from packfed.he.measure import SHAPES, Shape, Trial, operands, processor
from packfed.report.wording import size

_PACKINGS = ("auto", "packvfl")
_SECONDS = 0.25
_MEMORY_LIMIT = 2**31
_COLUMNS = ("prepare", "encrypt", "apply", "decrypt", "wire", "keys", "error")


def bench(shapes: list[str] | None, packings: list[str] | None) -> None:
    # Everything is planned first, so that a mistake is refused before any waiting.
    plans = [
        (shape, packing, _plan(shape, packing))
        for shape in (map(_shape, shapes) if shapes else SHAPES)
        for packing in packings or _PACKINGS
    ]
    kernel, count = threads.kernel(), threads.count()
    print(f"packfed    {__version__}\nprocessor  {processor()}")
    print(f"kernel     {kernel}\nthreads    {count}\n")

    labels = [("{}x{}".format(*shape), _title(packing, plan)) for shape, packing, plan in plans]
    heading = ("shape", "packing")
    widths = [max(map(len, column)) for column in zip(heading, *labels, strict=True)]

    def show(label: Sequence[str], cells: Sequence[str]) -> None:
        left = map(str.ljust, label, widths)
        print(*left, *(cell.rjust(8) for cell in cells), sep="  ", flush=True)

    show(heading, _COLUMNS)
    for label, (shape, _, plan) in zip(labels, plans, strict=True):
        found = Trial(plan, *operands(shape), memory_limit=_MEMORY_LIMIT).measure(_SECONDS)
        times = [f"{1e3 * time:,.2f}" for time in (found.prepare_seconds, *found.seconds.values())]
        show(label, [*times, size(found.wire_bytes), size(found.key_bytes), f"{found.error:.0e}"])
    print("\nTimes are in ms. wire is the request and the reply; keys are sent once.")
    print("error is the largest difference from NumPy's product, on operands within 1.")


def _shape(text: str) -> Shape:
    found = re.fullmatch(r"\s*(\d{1,18})\s*[xX\N{MULTIPLICATION SIGN}]\s*(\d{1,18})\s*", text)
    if found is None:
        raise InputError(f"--shape is {text!r}", "give outputs by inputs, as in --shape 100x4096")
    return int(found[1]), int(found[2])


def _title(packing: str, plan: MatVec) -> str:
    choice = str(plan.explain()["packing"])
    return choice if choice.startswith(packing) else f"{packing}: {choice}"


def _plan(shape: Shape, packing: str) -> MatVec:
    plan = MatVec(shape, packing)
    facts = plan.explain()

    def count(*names: str) -> float:
        return sum(float(facts.get(f"{name}_bytes", 0)) for name in names)

    # The matrix is held as doubles and as integers; keys and messages are about thrice their
    # wire size once unpacked.
    needed = 12 * math.prod(shape) + min(count("prepared"), _MEMORY_LIMIT)
    needed += 3 * count("public_key", "request", "reply")
    if needed > _memory():
        raise InputError(
            f"{packing} at {shape[0]}x{shape[1]} needs about {size(needed)} of memory, "
            f"and this machine has {size(_memory())}",
            "use a smaller --shape, or another --packing",
        )
    return plan


def _memory() -> float:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):  # not every system says
        return math.inf
