"""Jobs and small files for the tests of tables."""

import pytest

from packfed.errors import InputError
from packfed.job import load_job
from packfed.tables import fit_encoding, read_scoring, read_training


def job(model="logistic", l2=1.0, min_cell=10, **bank):
    """Its bank has a label only if `bank` names one."""
    other = {"id": "id"} if "label" in bank else {"id": "id", "label": "y"}
    return load_job(
        {
            "job": {"model": model, "l2": l2},
            "privacy": {"min_cell": min_cell},
            "parties": {"bank": {"id": "id", **bank}, "other": other},
        }
    )


def read(source, **settings):
    return read_training(source, job(**settings), "bank")


def fit(source, rows=None, **settings):
    table = read(source, **settings)
    return table, fit_encoding(table, rows, job(**settings))


def score(source, encoding, **settings):
    return read_scoring(source, job(**settings), "bank", [encoding])


def values(table):
    return {name: cells.to_list() for name, cells in table.features.items()}


def refusal(call, *args, secret=None, **settings):
    """The error's text, once what a peer would be told is known to hold no `secret`."""
    with pytest.raises(InputError) as caught:
        call(*args, **settings)
    error = caught.value
    assert "\n" not in error.message
    assert error.public_cause
    assert "data.csv" not in error.public_cause
    if secret:
        assert secret in error.message
        assert secret not in error.public_cause
    return str(error)
