"""A table that is read a column at a time is the table that is read whole."""

import numpy as np
import polars as pl
import pytest

from packfed.errors import InputError
from packfed.job import load_job
from packfed.runs.outsize import read_outsize
from packfed.tables import fit_encoding, read_training

ROWS = 1000


@pytest.fixture(autouse=True)
def _short_spans(monkeypatch):
    for module in "models.spans", "runs.outsize.features":
        monkeypatch.setattr(f"packfed.{module}.SPAN", 256)


def job_of(l2=0.0, **keys):
    bank = {"id": "id", "label": "y", "weight": "w", "categorical": ["code"]} | keys
    parties = {"bank": bank, "telco": {"id": "id"}}
    return load_job({"job": {"model": "logistic", "l2": l2}, "parties": parties})


def awkward():
    rng = np.random.default_rng(0)
    a, b, flag = *rng.normal(size=(2, ROWS)), rng.random(ROWS) < 0.3
    return pl.DataFrame(
        {
            "a": a,
            "id": [f"c{n}" for n in range(ROWS)],
            " B ": np.where(rng.random(ROWS) < 0.1, np.nan, b),
            "twice": 2 * a + 1,
            "y": rng.random(ROWS) < 0.4,
            "w": rng.integers(0, 4, ROWS),
            "code": np.minimum(rng.zipf(1.7, ROWS), 40),
            "town": rng.choice(["Ely", "ely", "Rye", ""], ROWS),
            "flag": flag,
            "near": flag ^ (np.arange(ROWS) % 300 == 0),
            "comma": [f"{value:.1f}".replace(".", ",") for value in b * a],
            "thousands": [f"{n}.{n + 100}" for n in rng.integers(1, 99, ROWS)],
            "constant": 1,
            "row_id": np.arange(ROWS),
        }
    )


def saved(frame, path):
    if path.suffix == ".csv":  # where the other columns' points would leave it ambiguous
        frame.drop("thousands").write_csv(path)
    else:
        frame.write_parquet(path)
    return path


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
@pytest.mark.parametrize("keys", [{}, {"exclude": ["a"]}, {"features": ["b", "code"]}])
def test_it_gives_the_same_encoding_messages_and_cells(tmp_path, name, keys):
    path, job = saved(awkward(), tmp_path / name), job_of(**keys)
    whole, outsize = read_training(path, job, "bank"), read_outsize(path, job, "bank", None)
    assert outsize.features.read_whole == (name == "t.csv")
    assert outsize.digest() == whole.digest()
    assert (list(outsize.roles.items()), outsize.notes, outsize.warnings) == (
        list(whole.roles.items()),
        whole.notes,
        whole.warnings,
    )
    rows = np.random.default_rng(1).permutation(ROWS)[:900]
    fitted = fit_encoding(whole, rows, job)
    assert fit_encoding(outsize, rows, job) == fitted
    assert keys or (fitted.warnings and "other columns determine" in " ".join(fitted.notes))
    spans = outsize.encoded(fitted.encoding, rows)
    assert len(spans.cuts) == 4
    np.testing.assert_array_equal(spans.head(900).T, fitted.encoding.apply(whole, rows))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame.with_columns(frame["a"].scatter(700, np.inf)),
        lambda frame: frame.with_columns(frame["id"].scatter(700, "c1")),
        lambda frame: frame.with_columns(frame["comma"].scatter(700, "many")),
        lambda frame: frame.with_columns(pl.concat_list("a").alias("a")),
        lambda frame: frame.with_columns(frame["a"].alias("a ")),
        lambda frame: frame.rename({"y": "why"}),
        lambda frame: frame.clear(),
    ],
)
def test_it_is_refused_in_the_same_words(tmp_path, spoil):
    path, messages = saved(spoil(awkward()), tmp_path / "t.parquet"), []
    for read in read_training, lambda *arguments: read_outsize(*arguments, None):
        with pytest.raises(InputError) as caught:
            read(path, job_of(), "bank")
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda path: saved(awkward().with_columns(a=0.5 * pl.col("a")), path),
            '"a" of .* changed',
        ),
        (lambda path: path.unlink(), "cannot read .*t.parquet"),
    ],
)
def test_a_file_that_changes_during_the_run_is_refused(tmp_path, change, words):
    path = saved(awkward(), tmp_path / "t.parquet")
    table = read_outsize(path, job_of(), "bank", None)
    change(path)
    with pytest.raises(InputError, match=words):
        fit_encoding(table, None, job_of())


def test_a_scratch_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    table = read_outsize(awkward().lazy(), job_of(), "bank", None)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(InputError, match=r"cannot write .*absent"):
        fit_encoding(table, None, job_of())
