"""The commands that need no peer, and the calls that are refused before any is sought."""

import subprocess
import sys

import pytest

import packfed
from end_to_end.harness import Desk
from packfed import cli
from packfed.job import load_job
from packfed.net.identity import load_certificate

BANK = "job.toml --as bank --data bank.csv"
BOTH = "job.toml --data bank=bank.csv --data telco=telco.csv"


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Desk(tmp_path) as desk:
        yield desk


@pytest.fixture
def run(desk, capsys):
    return lambda line: (cli.run(line.split()), *capsys.readouterr())


def test_keygen_prints_the_fingerprint_and_never_overwrites(run, desk):
    status, out, _ = run("keygen shop")
    certificate = load_certificate("shop", desk.folder / "shop.crt")
    assert status == 0
    assert certificate.fingerprint in out
    assert str(certificate.expires.date()) in out
    key = (desk.folder / "shop.key").read_bytes()
    assert run("keygen shop")[0] == 2
    assert (desk.folder / "shop.key").read_bytes() == key


def test_init_writes_a_job_that_loads_and_keeps_an_existing_one(run, desk):
    assert run("init")[0] == 2
    assert load_job("job.toml").settings.holdout == 0.25
    (desk.folder / "job.toml").unlink()
    assert run("init")[0] == 0
    assert load_job("job.toml").label_holder == "bank"


def test_check_shows_columns_needs_lowered_limits_and_disclosures(run, desk):
    with (desk.folder / "job.toml").open("a") as job:
        job.write("[privacy]\nmin_cell = 5\n")
    status, out, _ = run(f"check {BANK}")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert "bank.csv: 650 rows; 4 columns after encoding" in lines
    assert 'region category 3 levels; the reference is "north"' in lines
    assert "1 405 80 405 2 met" in lines  # 20 passes open 101 sums, under a quarter of the cells
    assert "100 2,000 2,000 1,601 200 not met" in lines
    assert "privacy.min_cell = 5 is below its default of 10." in lines
    assert {"Each party learns", "bank learns", "telco learns"} <= set(lines)


def test_check_says_that_paillier_is_slow_and_weaker(run, desk):
    job = desk.folder / "job.toml"
    assert "Paillier" not in run(f"check {BANK}")[1]
    job.write_text(job.read_text().replace("[job]", '[job]\nscheme = "paillier"'))
    status, out, _ = run(f"check {BANK}")
    assert status == 0
    assert "Paillier is slow" in out
    assert "2048-bit keys have 112-bit strength" in out


def test_check_refuses_a_table_that_no_partner_could_make_enough(run, desk):
    desk.save("bank.csv", desk.tables["bank"][:60])
    status, _, err = run(f"check {BANK}")
    assert status == 2
    assert "error: bank.csv has too few rows or events" in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian", "No such command"),
        (f"train {BOTH}", "Missing option '--out'"),
        (f"train {BOTH} --out run --wait soon", "--wait"),
        (f"train {BOTH} --out run --wait nan", "--wait is nan"),
        (f"train {BOTH} --out run --key bank.key", "--key is for one party"),
        (f"train {BOTH} --out run --data shop=x.csv", "no party 'shop'"),
        (f"train {BOTH} --out run --data bank=x.csv", "names bank twice"),
        (f"train {BOTH} --out run --as bank", "its own table alone"),
        ("train job.toml --data bank.csv --out run", "a rehearsal needs each party's table"),
        ("train job.toml --data bank=bank.csv --out run", "no table for telco"),
        ("train absent.toml --data bank=bank.csv --out run", "cannot read absent.toml"),
        (f"train {BANK} --out run", "needs its key"),
        (f"train {BANK} --out run --key telco.key", "does not match bank's certificate"),
        (f"train {BANK} --out bank.csv --key bank.key --wait 0", "cannot write bank.csv/bank"),
        ("check job.toml --as shop --data bank.csv", 'no party "shop"'),
        (f"predict {BANK} --key bank.key --model run --out s --wait 0", "run/bank/model.json"),
        ("keygen ../bank", "cannot name a party"),
        ("demo --rows 3", "--rows is 3"),
    ],
)
def test_a_wrong_call_gets_a_cause_and_a_hint(run, line, cause):
    status, out, err = run(line)
    error, hint = err.splitlines()[-2:]
    assert (status, out) == (2, "")
    assert error.startswith("error: ")
    assert cause in error
    assert hint.startswith("hint: ")


def test_a_fault_of_our_own_leaves_its_trace_in_a_file(run, desk, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(desk.folder))
    monkeypatch.setattr("packfed.job.check_party_name", lambda name: {}[name])
    status, _, err = run("keygen shop")
    (log,) = desk.folder.glob("packfed-*.log")
    assert status == 1
    assert err.startswith("error: KeyError: 'shop'\nhint: ")
    assert str(log) in err
    assert "Traceback" in log.read_text()


def test_python_refuses_what_is_no_table(desk):
    with pytest.raises(packfed.InputError, match="telco's data should be a path or a frame"):
        packfed.train("job.toml", data={"bank": "bank.csv", "telco": [1, 2]}, out="run")


def test_starting_loads_no_heavy_library_and_he_loads_on_use():
    script = """
import sys, packfed, packfed.cli, packfed.api.calls
assert not {"numpy", "polars", "scipy", "sklearn", "grpc", "jinja2"} & set(sys.modules)
assert packfed.he is sys.modules["packfed.he"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
