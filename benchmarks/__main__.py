"""Run as `python -m benchmarks`, from the repository's root."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import benchmarks
from benchmarks import engine, jobs, matching, products
from benchmarks.page import rewrite
from benchmarks.processes import HERE, say
from packfed.he.measure import processor

# Each returns its blocks of the page. The one that has its name is followed by the processor's.
SECTIONS = {
    "products": products.section,
    "large": engine.large,
    "planner": engine.planner,
    "threads": engine.threads,
    "ntt": engine.ntt,
    "matching": matching.section,
    "jobs": jobs.section,
}
PAGE = HERE.parent / "docs" / "performance.md"


def parse(arguments):
    parser = argparse.ArgumentParser("python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--data", type=Path, help="the folder of public tables that jobs needs")
    parser.add_argument("--rounds", type=int, default=2, help="more are steadier; default: 2")
    parser.add_argument("--page", type=Path, default=PAGE, help="a copy of the page to rewrite")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; use {', '.join(SECTIONS)}")
    if options.rounds < 1:
        parser.error("--rounds is 1 or more")
    if "jobs" in options.sections and options.data is None:
        parser.error("jobs needs --data")
    options.sections = options.sections or [n for n in SECTIONS if n != "jobs" or options.data]
    tables = [options.data / n for names in jobs.FILES.values() for n in names if options.data]
    if missing := [path for path in (options.page, *tables) if not path.is_file()]:
        parser.error(f"there is no file {missing[0]}")
    if sys.platform != "linux":
        parser.error("these benchmarks need Linux; `packfed bench` runs anywhere")
    return options


def main():
    options = parse(sys.argv[1:])
    for name in options.sections:
        say(f"measuring {name}")
        start = time.monotonic()
        try:
            blocks = SECTIONS[name](options)
        except subprocess.CalledProcessError as error:
            sys.exit(f"error: {name} stopped, as `{' '.join(map(str, error.cmd))}` failed")
        blocks[name] += f"\n\nProcessor: {processor()}."
        rewrite(options.page, blocks)
        print(*blocks.values(), sep="\n\n", end="\n\n", flush=True)
        say(f"{name} took {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
