"""Id matching between two processes, over TLS on loopback, beside OpenMined PSI."""

import os
import time
from functools import partial

import polars as pl

from benchmarks.page import against, table
from benchmarks.processes import HERE, PEERS, installed, output
from packfed.job import load_job
from packfed.protocols.matching import match_ids
from packfed.report.wording import size
from packfed.runs.method import meeting_for
from packfed.runs.processes import run_side_by_side
from packfed.runs.rehearsal import local_sites

IDS = 1_000_000
PART = 40_000  # for the two ways that take an exponentiation an id, and so linear time
_JOB = {"job": {"model": "linear"}, "parties": {"a": {"label": "y"}, "b": {}}}


def _party(site, count, thin, watch):
    os.environ["PACKFED_THIN_LINK"] = str(int(thin))
    first = count // 2 * (site.party == "b")
    numbers = pl.int_range(first, first + count, eager=True).shuffle(0)
    ids = "id-" + numbers.cast(pl.String).str.zfill(9)
    with meeting_for(site, "train", watch).link() as link:
        link.peers[0].exchange("ready", b"", 0)
        start = time.perf_counter()
        rows = match_ids(link.peers[0], ids).rows
        seconds = time.perf_counter() - start
        if sorted(numbers.gather(rows)) != list(range(count // 2, count)):
            raise SystemExit("error: matching found other ids")
        return seconds, link.bytes_sent


def _ours(count, thin):
    with local_sites(load_job(_JOB), 600) as sites:
        tasks = {name: partial(_party, site, count, thin) for name, site in sites.items()}
        seconds, sent = zip(*run_side_by_side(tasks, lambda *_: None).values(), strict=True)
    return max(seconds) * IDS / count, sum(sent) * IDS / count


def section(options):
    python = installed(PEERS / "openmined", "openmined-psi==2.0.6")
    peer = float(output([python, HERE / "openmined.py", str(PART)])) * IDS / PART
    fast = min(_ours(IDS, False) for _ in range(options.rounds))
    thin = _ours(PART, True)
    rows = [
        ["oblivious transfer", f"{fast[0]:.2f}", size(fast[1]), against(peer, fast[0], least=100)],
        ["Diffie-Hellman, scaled", f"{thin[0]:.1f}", size(thin[1]), against(peer, thin[0])],
        ["OpenMined PSI 2.0.6, scaled", f"{peer:.0f}", "", ""],
    ]
    return {"matching": table([f"{IDS:,} ids a side", "seconds", "traffic", "faster by"], rows)}
