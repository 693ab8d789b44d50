"""Figures as Markdown, and the marked blocks of a page that they replace."""

from packfed.files import write_atomically

TIMES = "\N{MULTIPLICATION SIGN}"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def ms(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:#.3g}".rstrip(".")


def ratio(slow, fast):
    value = slow / fast
    return f"{value:,.{0 if value >= 100 else 1 if value >= 3 else 2}f}{TIMES}"


def against(top, bottom, *, least=0, most=float("inf")):
    """A ratio, marked if it misses its target."""
    return ratio(top, bottom) + ("" if least <= top / bottom <= most else " (missed)")


def named(shape):
    return f"{shape[0]:,} {TIMES} {shape[1]:,}"


def rewrite(path, blocks):
    """Replace what lies between `<!-- name -->` and the next `<!-- end -->`, for each name."""
    page = path.read_text(encoding="utf-8")
    for name, text in blocks.items():
        start = f"<!-- {name} -->"
        before, rest = page.split(start)
        # Without the blank lines, some renderers take a table and its markers for one block.
        page = f"{before}{start}\n\n{text}\n\n{rest[rest.index('<!-- end -->') :]}"
    write_atomically(path, page)
