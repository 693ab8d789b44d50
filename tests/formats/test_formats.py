"""Files that an earlier release wrote must still open. Never regenerate a folder here: add one.

`1/` holds a job with its tables, keys that protect nothing, a finished run with the scores that it
gave, and the checkpoints of the same job stopped after three passes. `1/more/` holds a
Poisson and a three-party model of the same tables, with their scores.
"""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import packfed
from packfed.net.identity import load_certificate, load_identity
from packfed.runs.methods.direct import METHOD

STORED = Path(__file__).with_name("1")
DATA = {party: STORED / f"{party}.csv" for party in ("bank", "telco")}
MODEL = json.loads((STORED / "run/bank/model.json").read_text())


def test_a_stored_key_opens():
    certificate = load_certificate("bank", STORED / "bank.crt")
    identity = load_identity("bank", STORED / "bank.key", certificate)
    assert identity.certificate.fingerprint.startswith("A3:B6:80:58:9E:99:61:3C")


def test_a_stored_model_scores_as_it_did():
    scores = packfed.predict(STORED / "job.toml", DATA, model=STORED / "run")
    stored = pl.read_csv(STORED / "scores.csv")
    assert scores["status"].equals(stored["status"])
    assert set(scores["status"]) == {"joint", "alone"}
    assert scores["prediction"].to_numpy() == pytest.approx(stored["prediction"], rel=1e-12)


@pytest.mark.parametrize("name", ["poisson", "three"])
def test_stored_models_of_other_kinds_score_as_they_did(name):
    folder = STORED / "more" / name
    data = DATA | ({"shop": DATA["telco"]} if name == "three" else {})
    scores = packfed.predict(folder / "job.toml", data, model=folder)
    stored = pl.read_csv(folder / "scores.csv")
    assert scores["prediction"].to_numpy() == pytest.approx(stored["prediction"], rel=1e-9)


def test_a_stored_checkpoint_resumes(tmp_path):
    out = shutil.copytree(STORED / "stopped", tmp_path / "run")
    bank = packfed.train(STORED / "job.toml", DATA, out=out, resume=True)["bank"]
    assert bank.run["resumed"]
    for key in ("coefficients", "standard_errors"):
        assert bank.model[key] == pytest.approx(MODEL[key], rel=1e-3)


def decode(document):
    return METHOD.decode_model(json.dumps(document).encode(), Path("model.json"))


def test_later_keys_are_ignored_and_a_later_format_is_named():
    assert decode(MODEL | {"added": 1}) == decode(MODEL)
    with pytest.raises(packfed.InputError, match="in format 2, which this release cannot read"):
        decode({"format": 2})


@pytest.mark.parametrize(
    "change",
    [
        {"intercept": float("nan")},
        {"coefficients": {"income": 1.0}},
        {"alone": None},
        {"link": "probit"},
        {"run_id": "../x"},
    ],
)
def test_a_model_that_would_score_wrongly_is_refused(change):
    with pytest.raises(packfed.InputError, match=r"model\.json is damaged"):
        decode(MODEL | change)


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def test_any_damage_gives_a_model_or_a_one_line_refusal():
    rng, text = np.random.default_rng(0), json.dumps(MODEL).encode()
    damaged = [text[:cut] for cut in range(0, len(text), 50)] + [b"\xff", b"[" * 100_000]
    for _ in range(1000):
        document = copy.deepcopy(MODEL)
        every = list(places(document))
        node, key = every[rng.integers(len(every))]
        node[key] = [None, "", "a\nb", -1, 10**400, [], [[]], {"a\nb": {}}, True][rng.integers(9)]
        damaged.append(json.dumps(document).encode())
    refusals = []
    for data in damaged:
        try:
            METHOD.decode_model(data, Path("model.json"))
        except packfed.InputError as error:
            refusals.append(error.message)
    assert len(refusals) > 500
    assert [text for text in refusals if "\n" in text or not text.startswith("model.json")] == []
