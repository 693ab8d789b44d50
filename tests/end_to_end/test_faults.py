"""A run that is killed, interrupted or out of disk resumes to the same model."""

import os
import resource
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from end_to_end.harness import PARTIES, eventually, parameters, stopped_at, succeed

RESUME = "train --out run --resume"


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job ignores SIGINT, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def passes_logged(desk, party):
    lines = desk.audit(f"run/{party}/audit.jsonl")
    return [line["pass"] for line in lines if line["disclosure"] == "gradient"]


def assert_same_model(desk, trained):
    assert parameters(desk) == pytest.approx(parameters(trained), rel=1e-9)
    for party in PARTIES:
        left = sorted(path.name for path in (desk.folder / "run" / party).iterdir())
        assert left == ["audit.jsonl", "model.json", "report.html", "run.json"]


@pytest.mark.parametrize("victims", [PARTIES, PARTIES[::-1]], ids=["bank first", "telco first"])
def test_a_party_killed_at_each_stage_in_turn(desk, trained, victims):
    stages = ["checkpoint.json", "shared-ids", "gradient:4", "loss", "scores", "run.json"]
    for turn, stage in enumerate(stages):
        victim, other = victims[turn % 2], victims[1 - turn % 2]
        ended = dict(zip(PARTIES, desk.both(RESUME, **{victim: stopped_at(stage)}), strict=True))
        assert (ended[victim].status, ended[other].status) == (-signal.SIGKILL, 3), stage
        assert victim in ended[other].error
    killed = desk.both(RESUME, **{victims[0]: stopped_at("cleanup")})
    assert sorted(ended.status for ended in killed) == [-signal.SIGKILL, 0]
    succeed(*desk.both(RESUME))

    assert_same_model(desk, trained)
    passes = trained.json("run/bank/run.json")["passes"]
    assert passes <= len(passes_logged(desk, "bank")) <= passes + 2


def test_a_full_disk(desk, trained):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    bank, telco = desk.both("train --out run", telco={"preexec_fn": small_disk})
    assert (bank.status, telco.status) == (3, 2)
    assert telco.error.startswith("cannot write run/telco/")
    assert bank.error == "telco stopped: its disk is full"
    assert len(passes_logged(desk, "telco")) > 1

    succeed(desk.rehearse(RESUME).end())
    assert_same_model(desk, trained)
    assert passes_logged(desk, "telco").count(1) == 1


def test_an_interrupted_party_tells_its_peer_and_resumes_on_the_same_data_only(desk, trained):
    bank, telco = desk.both("train --out run", bank=stopped_at("gradient:3", "SIGINT"))
    assert (bank.status, telco.status) == (130, 3)
    assert telco.error == "bank stopped: it was interrupted"

    desk.save("changed.csv", desk.tables["telco"].assign(calls=lambda t: t["calls"] + 1))
    bank, telco = desk.both(RESUME, telco={"data": "changed.csv"})
    assert (bank.status, telco.status) == (3, 2)
    assert "the data has changed" in telco.error

    desk.save("changed.csv", desk.tables["telco"][["subscriber", "ratio", "calls"]])
    assert "in another order" in desk.rehearse(RESUME, telco="changed.csv").end().error

    succeed(*desk.both(RESUME))
    assert desk.json("run/bank/run.json")["resumed"] is True
    assert_same_model(desk, trained)


def living():
    """Each running process's parent."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(stat.parent.name)] = int(parent)
    return parents


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds children in Linux's /proc")
@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)],
    ids=["Ctrl-C", "terminated", "killed"],
)
def test_a_stopped_rehearsal_leaves_no_child(desk, number, status):
    os.mkfifo(desk.folder / "never.csv")  # telco blocks on reading it, and bank waits for telco
    parent = desk.rehearse("train --out run", telco="never.csv", start_new_session=True)
    parent.wait_for("waiting for telco")
    children = {pid for pid, above in living().items() if above == parent.pid}
    assert len(children) == 2
    os.killpg(parent.pid, number)  # A terminal signals the whole foreground group.
    assert parent.end().status == status
    eventually(lambda: children.isdisjoint(living()))
    if number != signal.SIGKILL:
        assert list(desk.folder.glob("packfed-*")) == []
