"""A pass or a tree on the credit pair, beside FATE's at 2048 bits.

Run as `python -m benchmarks.beside_fate --data FOLDER`. FATE is timed on two parts of the table,
and the line through those times is followed to the whole.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.choices import PAGE, rehearse, tables
from benchmarks.jobs import FILES, pair
from benchmarks.page import against, ms, rewrite, table
from benchmarks.processes import HERE, PEERS, say, tool
from packfed.he.measure import processor

DEPTH = 3  # FATE's default
# Ours on each setting, and the least ratio that is aimed for.
CASES = {
    "arbiter": [({}, 500)],
    "caesar": [({"score_bound": 32}, 500)],
    "secureboost": [
        ({"trees": 5}, 500),
        ({"trees": 1, "packing": "genibatch"}, 20),
        ({"trees": 1, "packing": "paillier"}, 20),
    ],
}


def _fate_python():
    """FATE needs Python 3.10, and about 6 GB."""
    folder = PEERS / "fate"
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        say("installing FATE")
        create = [tool("micromamba", "mamba.readthedocs.io"), "create", "-qy", "-c", "conda-forge"]
        subprocess.run([*create, "-p", folder, "python=3.10", "pip"], check=True)
        install = [python, "-m", "pip", "install", "-q", "pyfate==2.2.0", "setuptools<80"]
        subprocess.run(install, check=True)
        done.touch()
    return python


def fate(protocol, case, rows):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for party, frame in tables(case, rows).items():
            frame.write_csv(folder / f"{party}.csv")
        parties = ["guest:9999", "host:10000", *["arbiter:10000"] * (protocol == "arbiter")]
        command = [_fate_python(), HERE / "fate_party.py", "--parties", *parties]
        settings = {"PROTOCOL": protocol, "TABLES": name, "DEPTH": str(DEPTH), "PYTHONPATH": ""}
        subprocess.run(
            [*command, "--data_dir", folder / "data", "--log_level", "ERROR"],
            env=os.environ | settings,
            cwd=folder,
            check=True,
        )
        return float((folder / "seconds").read_text())


def ours(protocol, case, settings):
    """Training time over its passes, so with a share of key generation and set-up."""
    model = {"model": "boost", "depth": DEPTH, "bins": 32} if "trees" in settings else {}
    run = rehearse(case, {"model": "logistic", "protocol": protocol} | model | settings)[
        "guest"
    ].run
    return run["seconds"]["train"] / run["passes"]


def block(protocol, case, parts):
    (few, many), rows = parts, len(case.labels)
    short, long = (fate(protocol, case, part) for part in parts)
    theirs = long + (long - short) * (rows - many) / (many - few)
    lines = []
    for settings, least in CASES[protocol]:
        seconds = ours(protocol, case, settings)
        packing = f"`{settings.get('packing', 'auto')}`"
        lines.append(
            [packing, ms(seconds), f"{theirs:,.0f}", against(theirs, seconds, least=least)]
        )
    return (
        table([f"`{protocol}` on", "packfed, ms", "FATE, s", "ratio"], lines)
        + f"\n\nFATE took {short:.1f} s on {few:,} rows and {long:.1f} s on {many:,}. "
        f"Processor: {processor()}."
    )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.beside_fate", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public tables")
    parser.add_argument("--protocol", choices=CASES, action="append", help="default: all")
    parser.add_argument("--rows", type=int, nargs=2, default=[500, 2500], help="FATE's two parts")
    options = parser.parse_args()
    case = pair("logistic", options.data, FILES["credit"])
    for protocol in options.protocol or CASES:
        text = block(protocol, case, options.rows)
        rewrite(PAGE, {f"fate-{protocol}": text})
        print(text, flush=True)


if __name__ == "__main__":
    main()
