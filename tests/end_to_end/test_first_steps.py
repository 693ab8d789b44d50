"""The demo, the example, and Python as a party."""

import os
import pty
import re
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import packfed
from end_to_end.harness import parameters, succeed

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("options", ["", "--rows 1000"])
def test_the_demo_finds_the_pooled_model(desk, options):
    ended = desk.run(f"demo {options}")
    succeed(ended)
    lines = [re.search(rf"{name} .*", ended.out)[0] for name in ["alone", "joint,", "pooled,"]]
    alone, joint, pooled = (float(line.split()[-1]) for line in lines)
    assert alone > joint == pytest.approx(pooled, rel=1e-2)
    assert float(re.search(r"at most (\S+)\.\n", ended.out)[1]) < 1e-3
    assert Path(ended.out.split("Open ")[1].strip()).is_file()


def test_the_example_runs_without_a_main_guard(desk):
    ended = desk.run("", program=[str(EXAMPLES / "credit_risk.py")])
    succeed(ended)
    alone, joint = map(float, re.search(r"AUC (\S+) alone, (\S+) joint", ended.out).groups())
    assert joint > alone + 0.02


def test_python_and_the_command_train_and_score_together(desk, trained, monkeypatch):
    monkeypatch.chdir(desk.folder)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    telco = {"party": "telco", "data": pl.read_csv("telco.csv"), "key": "telco.key", "wait": 60}

    bank = desk.party("bank", "train --out run")
    result = packfed.train("job.toml", out="run", **telco)
    succeed(bank.end())
    assert list(result) == ["telco"]
    assert result["telco"].model == desk.json("run/telco/model.json")
    assert result["telco"].run == desk.json("run/telco/run.json")
    assert parameters(desk) == pytest.approx(parameters(trained), rel=1e-9)

    bank = desk.party("bank", "predict --model run --out scores.csv")
    assert packfed.predict("job.toml", model="run", **telco) is None
    succeed(bank.end())


def test_a_terminal_gets_a_bar(desk):
    screen, terminal = pty.openpty()
    process = desk.rehearse("train --out run", stderr=terminal, environment={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", 0) as stream:
        while data := stream.read(1 << 16):
            shown += data
    assert process.wait() == 0
    assert "━" in shown.decode()
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # The cursor is shown again.
