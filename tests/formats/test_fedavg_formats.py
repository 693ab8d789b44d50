"""Files that an earlier release's `fedavg` wrote. Never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import packfed
from hospitals import Federation, hospitals, job_for

FOLDER = Path(__file__).parent / "1" / "fedavg"
JOBS = {
    "logistic": {"l2": 0, "standard_errors": True},
    "network": {"keys": {"exclude": ["w", "exposure"]}, "hidden": [3], "rounds": 3},
}


@pytest.fixture(params=JOBS)
def kind(request):
    if request.param == "network":
        pytest.importorskip("torch")
    return request.param


def job(kind):
    return job_for(["site00", "site01"], kind, **JOBS[kind])


def test_a_saved_model_scores_as_it_did(kind):
    rows = pd.read_csv(FOLDER / "scores.csv")
    scores = packfed.predict(job(kind), party="site00", data=rows, model=FOLDER / kind)
    np.testing.assert_allclose(scores["prediction"], rows[kind], rtol=1e-12)


def test_a_saved_checkpoint_goes_on_to_the_saved_model(kind):
    saved = json.loads((FOLDER / kind / "states.json").read_text())
    training = Federation(hospitals(sizes=(120, 80)), job(kind), saved=saved)
    model, found = training.train().results["site00"]
    assert any(note.startswith("resuming, with 2") for note in found["notes"])
    document = json.loads((FOLDER / kind / "site00" / "model.json").read_text())
    if kind == "logistic":
        assert model.coefficients == pytest.approx(document["coefficients"])
        return
    for name, array in model.network.parameters.items():
        wanted = type(array)(**document["network"]["parameters"][name])
        np.testing.assert_allclose(array.array(), wanted.array(), atol=1e-4)
