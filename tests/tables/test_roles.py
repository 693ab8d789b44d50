"""Labels, weights, offsets, the choice of features, and warnings about them."""

import numpy as np
import polars as pl
import pytest

from tables.helpers import fit, read, refusal, score


def frame(**columns):
    return pl.DataFrame(columns).with_row_index("id")


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([1, 0, 1], None),
        ([1.0, -1.0, 1.0], None),
        ([True, False, True], None),
        (["1.00", "0", "+1"], None),
        (["TRUE", "False", "true"], None),
        (["Yes", "no ", "YES"], None),
        (["bad", "good", "Bad"], "bad"),
        ([2.0, 1.0, 2.0], 2),
        (["1", "2", "1"], "1"),
        ([0, 1, 0], 0),
        (["false", "true", "false"], False),
    ],
)
def test_two_valued_labels(labels, positive):
    assert read(frame(y=labels), label="y", positive=positive).labels.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("labels", "settings", "expected", "secret"),
    [
        ([1, 2], {}, 'hint: set positive = "2" or "1"', "2"),
        (["good", "bad"], {}, "does not say which is positive", "bad"),
        (["good", "bad"], {"positive": "poor"}, 'the job has positive = "poor"', "good"),
        (["a", "a", "b", "b", "odd"], {}, 'the rarest, "odd", is in row 5', "odd"),
        ([1, None, 0], {}, 'row 2, column "y": the cell is a missing label', None),
        (["yes", "no", "NA"], {}, "is a missing label", "NA"),
        (["yes", "yes"], {}, 'is "yes" in every row', "yes"),
        ([1.5, float("nan")], {"model": "linear"}, "is a missing label", None),
        (["low", "high"], {"model": "linear"}, "is not a number", "low"),
        ([7, 7], {"model": "linear"}, "is 7 in every row", "7"),
    ],
)
def test_label_refusals(labels, settings, expected, secret):
    assert expected in refusal(read, frame(y=labels), label="y", secret=secret, **settings)


def test_weights_and_offsets(save):
    path = save("id;y;w;o;x\n1;1,5;2;-0,5;1\n2;3;0;0;2\n")
    settings = {"model": "linear", "label": "y", "weight": "w", "offset": "o", "min_cell": 1}
    table, fitted = fit(path, **settings)
    assert np.array_equal(
        [table.labels, table.weights, table.offsets], [[1.5, 3], [2, 0], [-0.5, 0]]
    )
    assert fitted.encoding.names == ["x"]
    assert "weight 0 (1 row)" in table.warnings[0]
    assert score(save("x;o;id\n1;0,25;9\n"), fitted.encoding).offsets.tolist() == [0.25]
    assert 'no column "o"' in refusal(score, save("x;id\n1;9\n"), fitted.encoding)


@pytest.mark.parametrize(
    ("role", "cells", "expected"),
    [
        ("weight", [1, -1], 'row 2, column "w": "-1" is a negative weight'),
        ("weight", [1, None], "is a missing weight"),
        ("weight", [0, 0], "is 0 in every row"),
        ("offset", [0, None], "is a missing offset"),
        ("offset", [0.0, -np.inf], "is infinite"),
    ],
)
def test_weight_and_offset_refusals(role, cells, expected):
    assert expected in refusal(read, frame(y=[0, 1], w=cells), label="y", **{role: "w"})


def test_the_job_chooses_the_features():
    data = frame(a=[1, 2], b=[3, 4], c=[[1], [2]])
    assert list(read(data, exclude="c").features) == ["a", "b"]
    assert read(data, features="b", categorical="b").features["b"].to_list() == ["3", "4"]
    assert 'no column "d"' in refusal(read, data, exclude=["c", "d"])
    assert "two roles" in refusal(read, data.rename({"id": "Id"}), features=["Id"], id="Id ")


def test_suspect_columns_are_named():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 200)
    sound = {
        "income": rng.integers(10_000, 900_000, 200),
        "strong": y + rng.normal(0, 0.3, 200),
        "region": rng.choice(["north", "south"], 200),
        "year": rng.integers(1990, 2020, 200),
    }
    suspects = {
        "line": (rng.permutation(200), "an id"),
        "account": (rng.integers(10**9, 9 * 10**9, 200), "an id"),
        "email": ([f"{i}@example.org" for i in range(200)], "an id"),
        "opened": (rng.choice(["2024-01-02", "3/4/2021", "02JAN2020"], 200), "a date"),
        "closed": (rng.choice([20240102, 20231231], 200), "a date"),
        "due_date": (rng.integers(45_000, 45_400, 200), "a date"),
        "seen": (np.datetime64("2024-01-01") + np.arange(200), "a date"),
        "loss": (5 - 3 * y, "a copy of the label"),
        "outcome": (np.array(["paid", "lost"])[y], "a copy of the label"),
        "sex": (rng.choice(["male", "Male", "female"], 200), 'both "Male" and "male"'),
    }
    data = frame(y=y, **sound, **{name: cells for name, (cells, _) in suspects.items()})
    warnings = read(data, label="y").warnings
    for warning, (name, (_, expected)) in zip(warnings, suspects.items(), strict=True):
        assert warning.startswith(f'column "{name}"')
        assert expected in warning


def test_a_count_is_not_negative_and_its_offset_is_a_logarithm():
    settings = {"model": "poisson", "label": "y", "offset": "days"}
    data = frame(y=[0, 3, -71], days=[1, 30, 365])
    assert "is a negative count" in refusal(read, data, secret="-71", **settings)
    data = data.with_columns(pl.col("y").abs())
    assert "log(exposure)" in read(data, **settings).warnings[0]
    assert not read(data.with_columns(pl.col("days").log()), **settings).warnings
