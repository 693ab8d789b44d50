"""Numbers keep every digit for a protocol that does not round."""

from decimal import Decimal
from fractions import Fraction

import polars as pl
import pytest

from packfed.errors import InputError
from packfed.job import load_job
from packfed.tables import read_training

PARTIES = {"a": {"label": "y"}, "b": {"label": "y"}}
PARTIES |= {"hub": {"role": "aggregator"}, "keys": {"role": "arbiter"}}
JOB = load_job({"job": {"model": "linear", "partition": "horizontal"}, "parties": PARTIES})
NINES = "9" * 30


def read(source):
    return [Fraction(cell) for cell in read_training(source, JOB, "a").written["x"]]


def in_file(tmp_path, *cells):
    (path := tmp_path / "a.csv").write_text("x;y\n" + "".join(f"{c};1\n" for c in cells), "utf-8")
    return path


@pytest.mark.parametrize(
    "cells",
    [
        {"0.1": "0.1", f"-9.{NINES}": f"-9.{NINES}", f"0.000{NINES}1": f"0.000{NINES}1"},
        {"5E+05": "5e5", "1.0000000000000000001e-7": "1.0000000000000000001e-7", "0e9": "0"},
        {"9007199254740993": "9007199254740993", "1" + "0" * 30: "1e30", "0." + "0" * 20: "0"},
        {"1,5": "1.5", "1.234.567.890.123.456.789,05": "1234567890123456789.05"},
        {"($12,345,678,901,234,567.01)": "-12345678901234567.01", "$3": "3"},
        {"12.345678901234567891%": "0.12345678901234567891", "7%": "0.07"},
        {"true": "1", "false": "0"},
    ],
)
def test_text_is_read_digit_for_digit(tmp_path, cells):
    assert read(in_file(tmp_path, *cells)) == list(map(Fraction, cells.values()))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pl.Series([0.1 + 0.2, 1e22, -1e-9]), ["0.30000000000000004", "1e22", "-1e-9"]),
        (pl.Series([0.1, 3e-9], dtype=pl.Float32), ["0.1", "3e-9"]),
        (pl.Series([2**63 - 1, 0]), [2**63 - 1, 0]),
        (pl.Series([Decimal("1.00000000000000000001"), Decimal(2)]), ["1.00000000000000000001", 2]),
        (pl.Series([True, False]), [1, 0]),
    ],
)
def test_a_typed_cell_has_its_shortest_spelling(column, expected):
    frame = pl.DataFrame({"x": column}).with_columns(y=1)
    assert read(frame) == list(map(Fraction, expected))


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        ("", "is a missing number"),
        ("NaN", "is a missing number"),
        ("1e-151", "has more than 150 decimals"),
        ("1e-400", "has more than 150 decimals"),
        ("1e300", "beyond the limit"),
    ],
)
def test_a_cell_that_cannot_be_summed_is_named(tmp_path, cell, fault):
    with pytest.raises(InputError, match=f'row 3, column "x": .*{fault}') as refusal:
        read(in_file(tmp_path, "1e-150", cell, "2"))
    assert fault in refusal.value.public_cause


def test_the_last_digit_changes_the_tables_hash(tmp_path):
    tables = (read_training(in_file(tmp_path, f"0.{NINES}{d}", 2), JOB, "a") for d in "12")
    assert len({table.digest() for table in tables}) == 2
