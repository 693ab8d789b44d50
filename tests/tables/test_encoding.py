import json

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from packfed.tables import Encoding, limits
from tables.helpers import fit, refusal, score


def frame(**columns):
    return pl.DataFrame(columns).with_row_index("id")


def repeat(**counts):
    return [level for level, count in counts.items() for _ in range(count)]


def encoded(data, **settings):
    table, fitted = fit(data, **settings)
    return dict(zip(fitted.encoding.names, fitted.encoding.apply(table).T.tolist(), strict=True))


def test_levels_reference_other_and_missing():
    cells = repeat(b=12, a=10, z=20, rare=6, rarer=4) + [None] * 10
    assert encoded(frame(c=cells)) == {
        "c=(missing)": [cell is None for cell in cells],
        "c=a": [cell == "a" for cell in cells],
        "c=b": [cell == "b" for cell in cells],
        "c=(other)": [cell in ("rare", "rarer") for cell in cells],
    }


def test_too_few_rare_rows_join_the_reference():
    cells = [*repeat(b=10, a=10, rare=8), None]
    assert encoded(frame(c=cells)) == {"c=b": [cell == "b" for cell in cells]}


def test_a_level_called_other_is_pooled():
    cells = repeat(a=20, rare=1, **{"(other)": 10})
    assert encoded(frame(c=cells)) == {"c=(other)": [cell != "a" for cell in cells]}


def test_missing_numbers_take_the_training_mean():
    data = frame(x=[*range(21), *[None] * 10, 1000])
    rows = np.arange(31)
    table, fitted = fit(data, rows)
    assert fitted.encoding.names == ["x", "x=(missing)"]
    assert fitted.encoding.apply(table, np.array([31, 25, 3])).tolist() == [
        [1000, 0],
        [10, 1],
        [3, 0],
    ]
    assert fit(data, np.arange(32) < 31)[1].encoding == fitted.encoding
    assert fit(data, rows[:-1])[1].encoding.names == ["x"]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ([None] * 50, []),
        ([3.0] * 50, []),
        ([0.3, 0.1 + 0.2] * 25, []),
        (["a"] * 50, []),
        ([1] + [0] * 49, []),
        ([0] * 9 + [1] * 41, []),
        ([0] * 10 + [1] * 40, ["x"]),
        ([*range(9), *[99] * 41], []),
        ([1] * 3 + [0] * 27 + [None] * 20, ["x=(missing)"]),
        ([*range(9), *[None] * 41], []),
        (["b"] + ["a"] * 49, []),
        ([f"name {i % 10}" for i in range(50)], []),
        ([1e12 + i for i in range(50)], ["x"]),
        ([1e-30 * i for i in range(50)], ["x"]),
    ],
)
def test_columns_that_say_nothing_or_too_much(cells, names):
    _, fitted = fit(frame(x=cells))
    assert fitted.encoding.names == names
    assert ['"x" was left out' in note for note in fitted.notes] == ([] if names else [True])


def test_no_columns_own_sums_single_out_few_rows():
    rng, kept = np.random.default_rng(0), 0
    draws = {
        f"x{i}": rng.choice(choices, 60, p=rng.dirichlet([0.4] * 4)).tolist()
        for i, choices in enumerate([[0.0, 1.0, 2.5, None], ["a", "b", "c", None]] * 40)
    }
    rows = rng.permutation(60)[:45]
    table, fitted = fit(frame(**draws), rows)
    for column in fitted.encoding.columns:
        matrix = Encoding(columns=(column,)).apply(table, rows)
        for values in [*matrix.T, *([matrix.sum(axis=1)] if column.kind == "category" else [])]:
            assert 45 - np.unique(values, return_counts=True)[1].max() >= 10
            kept += 1
    assert kept > 40


def test_flags_that_differ_in_few_rows_are_named():
    data = frame(a=[1] * 20 + [0] * 30, b=repeat(no=22, yes=28), c=[0, 1] * 25)
    (warning,) = fit(data)[1].warnings
    assert '"a" and "b=no" together set 2 rows apart' in warning


def test_determined_columns_go_without_a_penalty():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1e9, 1e6, 300), rng.normal(0, 0.1, 300)
    line = rng.choice(["none", "dsl", "fibre"], 300, p=[0.2, 0.3, 0.5])
    backup = np.where(line == "none", "no line", rng.choice(["yes", "no"], 300, p=[0.3, 0.7]))
    near = b + rng.normal(0, 1e-4, 300)
    data = frame(a=a, b=b, total=a / 1e6 + 7 * b + 1, near=near, line=line, backup=backup)
    assert len(fit(data)[1].encoding.names) == 8
    table, fitted = fit(data, l2=0)
    assert fitted.encoding.names == ["a", "b", "near", "line=dsl", "line=none", "backup=yes"]
    assert [note.split('"')[1] for note in fitted.notes] == ["total", "backup=no line"]
    matrix = fitted.encoding.apply(table)
    assert np.linalg.matrix_rank((matrix - matrix.mean(0)) / matrix.std(0)) == 6
    assert score(data.drop("total"), fitted.encoding).warnings == []


def test_readings():
    data = frame(y=[0, 1] * 10, n=range(20), c=repeat(a=10, b=10), k=[1] * 20, skip=[1] * 20)
    _, fitted = fit(data, label="y", exclude="skip")
    assert [(c.name, c.kind, c.detail, c.encoded) for c in fitted.columns] == [
        ("id", "id", "text", ()),
        ("y", "label", 'positive is "1", in 10 rows', ()),
        ("n", "number", "from 0 to 19", ("n",)),
        ("c", "category", '2 levels; the reference is "a"', ("c=b",)),
        ("k", "left out", "it is constant", ()),
        ("skip", "excluded", "", ()),
    ]


def test_limits_and_clashes(monkeypatch):
    many = frame(c=[f"v{i}" for i in range(limits.INDICATORS + 2)])
    assert 'column "c", has 1,001 indicators' in refusal(fit, many, min_cell=1)
    clash = frame(**{"c": ["a", "b"], "c=b": [1, 2]})
    assert 'named "c=b"' in refusal(fit, clash, min_cell=1, secret="c=b")
    monkeypatch.setattr(limits, "COLUMNS", 5)
    assert "6 columns after encoding" in refusal(fit, many[:7], min_cell=1)


# Files in this form exist, so it must load and mean the same in every release.
SAVED = {
    "columns": [
        {"kind": "number", "name": "income", "mean": 2.5, "value": True, "missing": True},
        {
            "kind": "category",
            "name": "branch",
            "reference": "01",
            "levels": ["02", "x"],
            "other": ["03", "04"],
            "as_reference": [],
        },
    ],
    "offset": None,
    "csv": {"separator": ";", "decimal_mark": ","},
}
MODEL = Encoding.model_validate(SAVED)


def test_saved_form(save):
    branches = ["01"] * 4 + ["02", "02", "x", "x", "03", "04"]
    incomes = ["1,5", "3,5"] * 4 + ["", ""]
    rows = map(";".join, zip("abcdefghij", incomes, branches, strict=True))
    path = save("id;income;branch\n" + "\n".join(rows))
    encoding = fit(path, categorical="branch", min_cell=2)[1].encoding
    assert json.loads(encoding.model_dump_json()) == SAVED
    assert Encoding.model_validate_json(json.dumps(SAVED)) == encoding


@pytest.mark.parametrize(
    ("position", "change"),
    [
        (0, {"mean": float("nan")}),
        (0, {"kind": "spline"}),
        (0, {"name": "branch"}),
        (0, {"name": "branch=x"}),
        (1, {"levels": ["01"]}),
        (1, {"levels": "02"}),
        (1, {"levels": ["\ud800"]}),
    ],
)
def test_damaged_forms_do_not_load(position, change):
    columns = [c | change if i == position else c for i, c in enumerate(SAVED["columns"])]
    with pytest.raises(ValidationError):
        Encoding.model_validate({"columns": columns})


def test_a_row_has_the_same_values_in_any_batch(save):
    rows = {
        "02;1,234": [1.234, 0, 1, 0, 0],
        "2;1.234": [1234, 0, 1, 0, 0],
        "2,0;": [2.5, 1, 1, 0, 0],
        "x;7": [7, 0, 0, 1, 0],
        "4;NA": [2.5, 1, 0, 0, 1],
        "01;0,5": [0.5, 0, 0, 0, 0],
        "new;1": [1, 0, 0, 0, 0],
        ";1": [1, 0, 0, 0, 0],
    }
    for batch in [list(rows), *([row] for row in rows), []]:
        path = save("Branch;income;extra;id\n" + "".join(f"{row};z;1\n" for row in batch))
        matrix = MODEL.apply(score(path, MODEL))
        assert matrix.shape == (len(batch), 5)
        assert matrix.tolist() == [rows[row] for row in batch]


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Float32, pl.Decimal(5, 2), pl.String])
def test_a_csv_model_scores_typed_columns(tmp_path, dtype):
    data = frame(branch=[2, 1, 3], income=[4, None, 6]).cast({"branch": dtype, "income": dtype})
    data.write_parquet(tmp_path / "new.parquet")
    table = score(tmp_path / "new.parquet", MODEL)
    assert MODEL.apply(table).tolist() == [[4, 0, 1, 0, 0], [2.5, 1, 0, 0, 0], [6, 0, 0, 0, 1]]
    assert table.warnings == []


def test_codes_that_differ_only_as_text_stay_apart():
    data = frame(c=["1", "1", "01", "001"])
    encoding = fit(data, categorical="c", min_cell=1)[1].encoding
    table = score(frame(c=["01", "001", "0001"]), encoding)
    assert encoding.names == ["c=001", "c=01"]
    assert encoding.apply(table).tolist() == [[0, 1], [1, 0], [0, 0]]
    assert 'score as the reference: "0001" (1 row)' in table.warnings[0]


def test_scoring_refusals():
    message = refusal(score, frame(branch=["x"], incme=[1]), MODEL, secret="income")
    assert 'no column "income", which the model needs\nhint: did you mean "incme"?' in message
    assert "is not a number" in refusal(score, frame(branch=["x"], income=["high"]), MODEL)
    damaged = MODEL.model_copy(update={"offset": "branch"})
    assert "both as a number and as a category" in refusal(score, frame(a=[1]), damaged)
