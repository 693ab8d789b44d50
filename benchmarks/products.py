"""The product at four shapes: ours on each kernel, beside Lattigo and TenSEAL."""

from functools import partial

from benchmarks import peers, plot
from benchmarks.page import TIMES, against, ms, named, table
from benchmarks.processes import KERNELS, fastest, kernels, ours, say, total
from packfed._core import matvec
from packfed.files import write_atomically
from packfed.he.measure import SHAPES
from packfed.report.wording import size

SECONDS = 0.1
MAIN = ("auto", "packvfl", "gala")
PEERS = {
    "totals": "Lattigo, best for totals",
    "lazy": "Lattigo, best lazy",
    "flooding": "Lattigo, packvfl at our moduli",
    "smallest": "Lattigo, packvfl at its smallest",
    "tenseal": "TenSEAL",
}
# Ours, what it is held against, and the target.
SPEEDUPS = [
    ("auto", "totals", 5),
    ("auto", "lazy", 5),
    ("auto", "tenseal", 1000),
    ("packvfl", "flooding", 3),
    ("packvfl", "smallest", 3),
    ("packvfl", "gala", 1.5),
]


def _packings(shape):
    return [*MAIN, *(name for name in matvec.packings() if name not in MAIN and shape == SHAPES[0])]


def _measure(shape, settings, available, rounds):
    """Figures by name and kernel. A peer's kernel is None."""
    runs = {}
    for name in PEERS:
        if name in settings:
            runs[name, None] = partial(peers.lattigo, shape, settings[name], SECONDS)
        elif shape == SHAPES[0]:
            runs[name, None] = partial(peers.tenseal, shape)
    for kernel in available:
        for packing in _packings(shape):
            runs[packing, kernel] = partial(ours, "product", shape, packing, SECONDS, kernel=kernel)
    return fastest(runs, rounds)


def _label(name):
    return PEERS.get(name, f"`{name}`")


def _of(figures, name, kernel):
    return figures.get((name, None if name in PEERS else kernel))


def _ratios(results, available):
    rows = []
    for name, other, target in SPEEDUPS:
        for kernel in available:
            pairs = [(_of(f, other, kernel), _of(f, name, kernel)) for f in results.values()]
            cells = [against(total(a), total(b), least=target) if a else "" for a, b in pairs]
            title = [f"`{name}` against {_label(other)}", f"{target:,}{TIMES}"]
            rows.append([*(title if kernel == available[0] else ["", ""]), KERNELS[kernel], *cells])
    for other in ("totals", "lazy"):
        pairs = [(f["auto", available[0]], f[other, None]) for f in results.values()]
        cells = [against(a["wire_bytes"], b["wire_bytes"], most=5) for a, b in pairs]
        rows.append([f"`auto`'s bytes over {_label(other)}", f"at most 5{TIMES}", "any", *cells])
    return table(["speed-up", "target", "kernel", *map(named, results)], rows)


def _times(results, available):
    rows = [
        [
            _label(name),
            KERNELS.get(kernel, ""),
            *(ms(total(f[name, kernel])) if (name, kernel) in f else "" for f in results.values()),
        ]
        for name in (*_packings(SHAPES[0]), *PEERS)
        for kernel in ([None] if name in PEERS else available)
    ]
    return table(["ms", "kernel", *map(named, results)], rows)


def _details(results, kernel):
    rows = [
        [
            named(shape),
            _label(name),
            ms(found["prepare_seconds"]) if "prepare_seconds" in found else "",
            *(ms(found["seconds"][step]) for step in ("encrypt", "apply", "decrypt")),
            *(
                size(found[k]) if k in found else ""
                for k in ("wire_bytes", "key_bytes", "peak_bytes")
            ),
            f"{found['error']:.0e}",
        ]
        for shape, figures in results.items()
        for name in (*_packings(shape), *PEERS)
        if (found := _of(figures, name, kernel))
    ]
    steps = ["prepare, ms", "encrypt", "apply", "decrypt"]
    return table(["shape", "", *steps, "wire", "keys", "peak memory", "error"], rows)


def _settings(chosen):
    def describe(settings):
        ring = f"{2 ** settings['LogN']}{' real' * settings['Real']}"
        primes = "+".join(map(str, settings["LogQ"] + settings["LogP"]))
        return f"{ring}; {primes}; {settings['BabySteps'] or 'all'}"

    names = chosen[SHAPES[0]]
    rows = [[PEERS[name], *(describe(found[name]) for found in chosen.values())] for name in names]
    return table(["degree; primes' bits; baby steps", *map(named, chosen)], rows)


def _plot(results, kernel):
    return plot.dots(
        {
            named(shape): [
                (PEERS.get(name, f"packfed, {name}"), total(found), name in MAIN)
                for name in (*MAIN, *PEERS)
                if (found := _of(figures, name, kernel))
            ]
            for shape, figures in results.items()
        }
    )


def section(options):
    available, chosen, results = kernels(), {}, {}
    for shape in SHAPES:
        say(f"  {named(shape)}")
        chosen[shape] = peers.lattigo_settings(shape)
        results[shape] = _measure(shape, chosen[shape], available, options.rounds)
    write_atomically(options.page.with_suffix(".svg"), _plot(results, available[0]))
    return {
        "products": _ratios(results, available),
        "times": _times(results, available),
        "details": _details(results, available[0]),
        "lattigo": _settings(chosen),
    }
