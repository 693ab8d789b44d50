"""Networks under `fedavg`, against the same averaging in cleartext."""

import copy
import json
import threading
from pathlib import Path

import numpy as np
import pytest

from hospitals import Federation, design, hospitals, job_for, pooled
from packfed.errors import InputError, JointError, PeerError
from packfed.job import load_job
from packfed.job.protocols.fedavg import Averaging
from packfed.protocols.declarations import declared
from packfed.runs.events import Stage
from packfed.runs.methods.fedavg import METHOD
from packfed.runs.requests import Resources

torch = pytest.importorskip("torch")

KEYS = {"weight": "w", "exclude": ["exposure"]}


@pytest.fixture(autouse=True)
def seeded_in_turn(monkeypatch):
    """Here the owners are threads, and share PyTorch's generator."""
    from packfed.runs import averaged_network

    lock, build = threading.Lock(), averaged_network._module

    def locked(*arguments):
        with lock:
            return build(*arguments)

    monkeypatch.setattr(averaged_network, "_module", locked)


def module(normalised=True):
    torch.manual_seed(0)
    norm = torch.nn.BatchNorm1d(8) if normalised else torch.nn.Identity()
    return torch.nn.Sequential(torch.nn.Linear(6, 8), norm, torch.nn.Tanh(), torch.nn.Linear(8, 1))


def federation(frames, network=None, keys=KEYS, **settings):
    job = job_for(frames, "network", keys, **{"rounds": 3} | settings)
    return Federation(frames, job, {owner: copy.deepcopy(network) for owner in frames})


def parameters(model):
    return {name: array.array() for name, array in model.network.parameters.items()}


def standardised(frames, model):
    x = design(pooled(frames), model.network.inputs.names)
    return (x - x.mean(axis=0)) / x.std(axis=0)


def scores(model, frame, job, network=None):
    model = METHOD.decode_model(json.dumps(model.document()).encode(), Path("model.json"))
    table = METHOD.read_for_scoring(frame, load_job(job), "site00", model)
    return METHOD.predict_locally(table, model, Resources(network=network))


def test_a_network_follows_its_cleartext_average():
    from packfed.models.learner import Learner

    frames, start = hospitals(), module()
    run = federation(frames, start, rounds=5, epochs=2).train()
    model, found = run.results["site02"]
    frame, x, options = pooled(frames), standardised(frames, model), Averaging(epochs=2)
    labels, weights = frame["y"].to_numpy(float), (frame["w"] / frame["w"].sum()).to_numpy()
    sites = [
        Learner(
            start, model.target, x[r], labels[r], weights[r], 1 / frame["w"].sum(), options, name
        )
        for name, r in zip(frames, np.split(np.arange(690), [500, 650]), strict=True)
    ]
    first = common = sites[0].arrays()
    for number in range(5):
        trained = []
        for site in sites:
            site.load(common)
            site.train(number)
            trained.append(site.arrays())
        shares = [site.weights.sum() for site in sites]
        common = {name: np.average([t[name] for t in trained], 0, shares) for name in common}
        common["1.num_batches_tracked"] = np.rint(common["1.num_batches_tracked"])
    for name, array in parameters(model).items():
        assert array.dtype == first[name].dtype
        np.testing.assert_allclose(array, common[name], rtol=0, atol=1e-4)
    assert np.abs(common["0.weight"] - first["0.weight"]).max() > 0.1
    assert run.results["site00"][0].network.parameters == model.network.parameters
    assert found["losses"][-1] < found["losses"][0]


def test_a_round_of_whole_batches_is_a_step_on_the_pooled_table():
    frames, network = hospitals(), module(normalised=False)
    training = federation(frames, network, rounds=1, batch=1000, learning_rate=0.5, l2=100.0)
    run = training.train()
    (model, found), frame = run.results["site00"], pooled(frames)
    x = torch.tensor(standardised(frames, model)).float()
    y, w = (torch.tensor(frame[name].to_numpy()).float() for name in "yw")

    def loss():
        return torch.nn.functional.binary_cross_entropy_with_logits(
            network(x)[:, 0], y, w / w.mean()
        )

    squares = sum((p**2).sum() for p in network.parameters() if p.ndim > 1)
    (loss() + 50 * squares / w.sum()).backward()
    with torch.no_grad():
        for name, parameter in network.named_parameters():
            parameter -= 0.5 * parameter.grad
            np.testing.assert_allclose(parameters(model)[name], parameter.numpy(), atol=5e-6)
        assert found["metrics"]["training_loss"] == pytest.approx(float(loss()), abs=1e-5)
        wanted = torch.sigmoid(network(x))[:, 0]
    predicted = scores(model, frame, training.job, module(normalised=False))["prediction"]
    np.testing.assert_allclose(predicted, wanted, atol=1e-5)
    with pytest.raises(InputError, match="trained with a module of yours"):
        scores(model, frame, training.job)

    names = {each.name for each in declared(load_job(training.job).settings).disclosures}
    assert {record["disclosure"] for record in training.logs["site01"]} == names
    assert {m.name for m in run.transcript} - names == {"key", "order", "start", "upload"}


def test_classes_are_united_though_each_site_lacks_some():
    frames = hospitals(sizes=(150, 150, 60))
    for frame in frames.values():
        frame["y"] = frame["ward"].str.upper()
    frames["site02"] = frames["site02"].query("ward != 'east'")
    training = federation(frames, rounds=8, hidden=[16], learning_rate=0.1, holdout=0.2)
    model, found = training.train().results["site00"]
    assert model.target.classes == ("<I>SOUTH</I>", "EAST", "NORTH", "WEST")
    assert found["metrics"]["accuracy"] > 0.9
    predicted = scores(model, frames["site01"], training.job)["prediction"].to_numpy()
    assert np.mean(predicted == frames["site01"]["y"]) > 0.9

    frames["site01"].loc[:, "y"] = ["odd"] * 9 + ["EAST"] * 141
    with pytest.raises(JointError, match="9 training rows have a class with under"):
        federation(frames).train()


def test_a_quantity_is_predicted_in_its_own_units():
    frames = hospitals("linear")
    training = federation(frames, rounds=4, hidden=[])
    model, _ = training.train().results["site01"]
    frame = pooled(frames)
    assert model.target.mean == pytest.approx(frame["y"].mean())
    errors = scores(model, frame, training.job)["prediction"].to_numpy() - frame["y"]
    assert np.mean(errors**2) < 0.9 * frame["y"].var()


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "holds NaN or an infinity"), (1e3, "is past its bound")]
)
def test_a_bad_update_is_named_and_never_reaches_the_network(value, cause):
    frames = hospitals()
    training, batches = federation(frames, module(), batch=1000), []

    def spoil(network, _):
        batches.append(None)
        if len(batches) == 2:
            network[1].running_mean[3] = value

    training.networks["site01"].register_forward_pre_hook(spoil)
    errors = training.attempt().errors
    assert "in round 2 at site01, the change in 1.running_mean[3]" in errors.pop("site01").message
    assert len(errors) == 3
    for error in errors.values():
        assert isinstance(error, PeerError)
        assert f"site01 stopped: its update {cause}" in error.message
    assert all(len(state["losses"]) == 1 for state in training.saved.values())

    training.networks["site01"] = module()
    whole = federation(frames, module(), batch=1000).train()
    assert training.train().results["site02"][0] == whole.results["site02"][0]


def test_a_resumed_run_takes_only_the_rounds_that_are_left():
    def drop(party, event):
        if party == "site00" and isinstance(event, Stage) and event.detail.startswith("round 2"):
            raise KeyboardInterrupt

    frames = hospitals()
    training = federation(frames, module())
    training.watch = drop
    assert training.attempt().errors
    training.watch = lambda party, event: None
    training.logs.clear()
    model, found = training.train().results["site01"]
    assert {record["pass"] for record in training.logs["site01"] if "pass" in record} == {3}
    whole, expected = federation(frames, module()).train().results["site01"]
    assert (model, found["losses"]) == (whole, expected["losses"])


def test_what_does_not_fit_a_network_is_refused():
    frames = hospitals()
    training = federation(frames, module())
    training.networks["site02"] = module(normalised=False)
    with pytest.raises(JointError, match="site02's network has other layers than site00's"):
        training.train()
    with pytest.raises(InputError, match="offset is not supported"):
        federation(frames, keys=None).train()
    with pytest.raises(InputError, match="hidden shapes the built-in perceptron"):
        federation(frames, module(), hidden=[4]).train()
