import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from packfed.tables import Encoding, holdout, scores_frame, write_scores
from tables.helpers import read, refusal, score


def ids(*cells):
    return score(pl.DataFrame({"id": cells}), Encoding(columns=())).ids


def test_ids_are_text(save):
    given = ["007", "7", "7.0", "9007199254740993", "9007199254740992", "NA", "李", "a b", "A b"]
    assert read(save("id\n" + "\n".join(given))).ids.keys.to_list() == given


def test_padding_and_composition_do_not_count():
    found = ids(" a\xa0", "e\u0301", "\u200b", "", None)
    assert found.keys.to_list() == ["a", "é", None, None, None]
    assert found.given["id"][0] == " a\xa0"


def test_typed_ids_never_pass_through_a_float():
    big = 2**63 - 1
    frame = pd.DataFrame({"id": pd.array([big, None], dtype="Int64")})
    assert read(frame).ids.keys.to_list() == [str(big), None]
    assert read(pd.DataFrame({"id": [1e15, None]})).ids.keys.to_list() == [str(10**15), None]
    for cells in ([2.0**53], [1.5], pl.Series([2.0**24], dtype=pl.Float32)):
        assert "an id held as a float" in refusal(read, pl.DataFrame({"id": cells}))


def test_parts_are_compared_one_by_one(save):
    table = read(save("a,b,x\n1,23,0\n12,3,0\n1,,0\n1,,0\n"), id=["a", "b"])
    assert table.ids.keys.to_list() == ["1\x1f23", "12\x1f3", None, None]
    assert table.ids.blank == 2
    assert table.warnings == ["a blank id never matches (2 rows)"]
    assert "U+001F" in refusal(read, pl.DataFrame({"a": ["1\x1f2"], "b": ["3"]}), id=["a", "b"])


def test_a_repeat_is_refused_in_training_only(save):
    path = save("id,x\n0041877,1\n5,2\n\n0041877 ,3\n")
    message = refusal(read, path, secret="0041877")
    assert 'row 5: id "0041877" appears twice (first in row 2)' in message
    assert score(path, Encoding(columns=())).height == 3


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["7", "41877"], "no leading zeros"),
        (["007", "123"], "have leading zeros"),
        (["123.0"], 'end in ".0"'),
        (["1.23457E+18"], "scientific notation"),
        (["1234567890123450000", "1234567890123456768"], "seem rounded"),
        (["ab1", "AB2"], "mixed case"),
        (["1,234"], "thousands marks"),
        (['="007"'], "wrapped"),
        (["MÃ¼ller"], "garbled"),
        (["", "-"], "blank id"),
    ],
)
def test_hints(cells, expected):
    hints = " ".join(ids(*cells).hints())
    assert expected in hints
    assert expected not in " ".join(ids("李", "1234567890123456789").hints())


def splitmix(state):
    z = (state + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def test_holdout_is_the_documented_hash():
    assert splitmix(0) == 0xE220A8397B1DCDAF  # SplitMix64's first output from seed 0
    keys = ["李", "a\x1fb", "x" * 300, *map(str, range(17_000))]
    hashes = [
        splitmix(sum(splitmix(256 * i + byte) for i, byte in enumerate(key.encode())))
        for key in keys
    ]
    expected = [(h >> 11) / 2**53 < 0.3 for h in hashes]
    assert holdout(pl.Series([None, *keys]), 0.3).tolist() == [False, *expected]


def test_holdout_is_even_over_serial_ids():
    held = holdout(pl.int_range(100_000, eager=True).cast(pl.String), 0.2).reshape(-1, 10)
    assert abs(held.mean(axis=0) - 0.2).max() < 0.016  # four deviations
    assert abs(np.corrcoef(held.T) - np.eye(10)).max() < 0.04
    assert not holdout(pl.Series(["a"]), 0.0).any()


def written(found):
    count = found.keys.len()
    frame = scores_frame(found, np.full(count, 1 / 3), np.arange(count) == 0)
    write_scores(frame, out := io.BytesIO())
    return list(csv.reader(io.StringIO(out.getvalue().decode(), newline="")))


def test_scores_keep_ordinary_ids():
    given = ["007", "-12", "+447700900123", "+1 (555) 010-0199", 'a,"b"\n', " x", "a=b", "", "007"]
    header, *rows = written(ids(*given))
    assert header == ["id", "prediction", "status"]
    assert [row[0] for row in rows] == given
    assert [row[2] for row in rows] == ["joint"] + ["alone"] * 8
    assert {float(row[1]) for row in rows} == {1 / 3}


def test_scores_hold_no_formula():
    given = ["=1+1", "+1+1", "-2-3", "-A1", "@SUM(1)", " =1", "\t=1", "+cmd|'x'!A0", "-1\n=2"]
    assert [row[0] for row in written(ids(*given))[1:]] == ["'" + cell for cell in given]
    table = read(pl.DataFrame({"=a": [1], "status": [2.0]}), id=["=a", "status"])
    assert written(table.ids) == [
        ["'=a", "status (id)", "prediction", "status"],
        ["1", "2", str(1 / 3), "joint"],
    ]
