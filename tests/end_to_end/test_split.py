"""`split` as its users meet it. The parties are threads where they can be: PyTorch loads slowly."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import expit
from scipy.stats import ortho_group

import packfed
from end_to_end.harness import PARTIES, PATIENCE, succeed
from packfed.models.tensors import restored
from packfed.protocols.split import layer
from packfed.runs.folder import RunFolder
from packfed.runs.methods.split import METHOD
from sites import in_background
from split_pair import joined

SMALL = "width = 8\nhidden = [16]\nepochs = {epochs}\nbatch = 64\nlearning_rate = 0.02"
STORED = Path(__file__).parents[1] / "formats" / "1" / "split"


def start(desk, function, network=None, data=None, **options):
    """Futures of `packfed.train` or `packfed.predict` at both sites."""
    folder, futures = desk.folder, []
    for party in PARTIES:
        own = {"party": party, "key": folder / f"{party}.key", "wait": PATIENCE} | options
        own |= {"data": (data or desk.tables)[party], "network": (network or {}).get(party)}
        if function is packfed.predict and party != "bank":
            own.pop("out", None)
        futures.append(in_background(lambda own=own: function(folder / "job.toml", **own)))
    return futures


def train(desk, **options):
    futures = start(desk, packfed.train, out=desk.folder / "run", **options)
    return [f.result(PATIENCE)[party] for party, f in zip(PARTIES, futures, strict=True)]


def predict(desk, model=None, **options):
    bank, telco = start(desk, packfed.predict, model=model or desk.folder / "run", **options)
    assert telco.result(PATIENCE) is None
    return bank.result(PATIENCE)


def by_hand(desk, ids):
    """The default networks' output for these rows, from the saved numbers and NumPy alone."""
    models = [desk.json(f"run/{party}/model.json") for party in PARTIES]
    saved = [METHOD.decode_model(json.dumps(model).encode(), Path()) for model in models]

    def inputs(party, model):
        frame = desk.tables[party]
        frame = frame.set_index(frame.columns[0]).loc[ids]
        own, columns = model.network.inputs, []
        for name, mean in zip(own.names, own.means, strict=True):
            column, _, level = name.partition("=")
            cells = frame[column]
            is_level = cells.isna() if level == "(missing)" else cells == level
            columns.append(is_level if level else cells.fillna(mean))
        return (np.array(columns, float).T - own.means) / own.deviations

    def silu(x):
        return x * expit(x)

    def perceptron(model, prefix, x):
        p = restored(model.network.parameters)
        x = silu(x @ p[f"{prefix}0.weight"].T + p[f"{prefix}0.bias"])
        return x @ p[f"{prefix}2.weight"].T + p[f"{prefix}2.bias"]

    bank, telco = saved
    activations = np.rint(np.tanh(perceptron(telco, "", inputs("telco", telco))) * 4096) / 4096
    outputs = activations @ joined(*(model.layer.weights() for model in saved))
    own = perceptron(bank, "bottom.", inputs("bank", bank))
    return perceptron(bank, "top.", silu(own + outputs))


def test_a_binary_label_is_trained_reported_and_scored(desk):
    desk.write_job(model="network", settings=SMALL.format(epochs=4))
    bank, telco = train(desk)
    assert (bank.run["passes"], len(bank.run["losses"])) == (4, 4)
    assert {"auc", "alone", "training_loss"} <= bank.run["metrics"].keys()
    assert any("takes only 28 steps" in warning for warning in bank.run["warnings"])
    assert not {"metrics", "losses"} & telco.run.keys()
    assert not {"target", "alone", "positive"} & telco.model.keys()
    for party in PARTIES:
        logged = {line["disclosure"] for line in desk.audit(f"run/{party}/audit.jsonl")}
        assert logged == {each["name"] for each in bank.run["disclosures"]}
        page = (desk.folder / f"run/{party}/report.html").read_text()
        assert "8 \N{MULTIPLICATION SIGN} 8 weights" in page
        assert "weaker than the others" in page
        assert "<script>" not in page

    scores = predict(desk)
    assert list(scores["status"]) == ["alone"] * 50 + ["joint"] * 600
    expected = expit(by_hand(desk, scores["customer"][50:].to_list())[:, 0])
    assert scores["prediction"][50:].to_numpy() == pytest.approx(expected, abs=1e-3)
    few = predict(desk, data=desk.tables | {"bank": desk.tables["bank"][3::97]})
    assert few["prediction"].to_numpy() == pytest.approx(scores["prediction"][3::97], abs=1e-3)


class Top(torch.nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.BatchNorm1d(12), torch.nn.Linear(12, outputs))

    def forward(self, columns, joined):
        return self.layers(torch.cat([columns, joined], dim=1))


def test_own_modules_learn_classes_that_only_the_partner_can_tell(desk, monkeypatch):
    # With a fixed start, and all rows in one batch, no secret draw bears on the accuracy.
    monkeypatch.setattr(layer, "_orthogonal", lambda width: ortho_group.rvs(width, random_state=1))
    bank, telco = (desk.tables[party] for party in PARTIES)
    calls = bank["customer"].map(telco.set_index("subscriber")["calls"]).fillna(40)
    labels = np.array(["=low", "middle", "top"])[np.digitize(calls, [36, 44])]
    desk.tables["bank"] = bank.assign(default=labels)
    desk.tables["telco"] = telco.assign(blank_pixel=0)
    settings = "width = 8\nepochs = 24\nbatch = 1024\nlearning_rate = 0.05"
    desk.write_job(model="network", settings=settings)
    torch.manual_seed(0)
    modules = {"bank": Top(3), "telco": torch.nn.Linear(4, 8)}
    before = modules["telco"].weight.clone()

    bank, telco = train(desk, network=modules)
    assert torch.equal(modules["telco"].weight, before)
    names = telco.model["network"]["inputs"]["names"]
    assert names == ["calls", "ratio", "ratio=(missing)", "blank_pixel"]
    assert bank.run["metrics"]["accuracy"] > 0.55 > bank.run["metrics"]["alone"]["accuracy"]

    scores = predict(desk, network=modules, out=desk.folder / "scores.csv")
    written = pl.read_csv(desk.folder / "scores.csv")
    assert set(written["prediction"]) <= {"'=low", "middle", "top"}
    assert written["probability"].to_numpy() == pytest.approx(scores["probability"])
    assert list(scores.columns) == ["customer", "prediction", "status", "probability"]
    assert np.mean(scores["prediction"].to_numpy()[50:] == labels[50:]) > 0.55
    assert scores["probability"].min() >= 1 / 3

    for network, cause in [
        (None, "trained with its own module"),
        (torch.nn.Linear(4, 9), "the saved weights do not fit the network"),
    ]:
        given = modules | {"telco": network}
        bank, telco = start(desk, packfed.predict, given, model=desk.folder / "run")
        assert cause in str(telco.exception(PATIENCE))
        assert isinstance(bank.exception(PATIENCE), packfed.PeerError)


def test_a_quantity_resumes_from_the_last_epoch_that_both_saved(desk, monkeypatch):
    desk.write_job(model="network", label="income", settings=SMALL.format(epochs=3))
    save = RunFolder.save_checkpoint

    def failing(folder, origin, state):
        if folder.path.name == "telco" and state and len(state["epochs"]) == 2:
            raise packfed.InputError("the disk is full")
        save(folder, origin, state)

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save_checkpoint", failing)
        futures = start(desk, packfed.train, out=desk.folder / "run")
        assert all(future.exception(PATIENCE) for future in futures)
    first = desk.json("run/bank/checkpoint.json")["state"]["epochs"][0]["losses"]

    bank, _ = train(desk, resume=True)
    assert "resuming after epoch 1" in bank.run["notes"]
    assert (bank.run["losses"][:1], len(bank.run["losses"])) == (first, 3)
    scores, target = predict(desk), bank.model["target"]
    expected = by_hand(desk, scores["customer"][50:].to_list())[:, 0]
    found = (scores["prediction"][50:].to_numpy() - target["mean"]) / target["deviation"]
    assert found == pytest.approx(expected, abs=1e-2)
    assert target["mean"] == pytest.approx(5e4, rel=0.05)


def test_check_tells_the_cost_and_the_weakness_or_that_pytorch_is_absent(desk):
    desk.write_job(model="network")
    line = "check job.toml --as bank --data bank.csv"
    program = "import sys; sys.modules['torch'] = None; from packfed.cli import main; main()"
    present, absent = desk.start(line), desk.start(line, program=("-c", program))
    present, absent = present.end(), absent.end()
    succeed(present)
    assert "Assume that the partner learns the labels" in present.out
    assert "MB of traffic" in present.out
    assert (absent.status, '".[torch]"' in absent.err) == (2, True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"settings": "width = 129"}, "width"),
        ({"settings": 'scheme = "paillier"'}, "job.scheme"),
        ({"bank": 'offset = "income"'}, "offset is not supported"),
    ],
)
def test_settings_that_it_lacks_are_refused(desk, keys, cause):
    desk.write_job(model="network", **keys)
    with pytest.raises(packfed.InputError, match=cause):
        packfed.train(desk.folder / "job.toml", desk.tables, out=desk.folder / "run")


def test_a_gpu_is_refused(desk):
    desk.write_job(model="network")
    with pytest.raises(packfed.InputError, match="`device` is not supported by protocol split"):
        packfed.train(desk.folder / "job.toml", desk.tables, out=desk.folder / "run", device="cuda")


def test_a_stored_model_scores_as_it_did_and_a_stored_checkpoint_resumes(desk):
    desk.write_job(model="network", settings="width = 2\nhidden = []\nepochs = 2\nbatch = 256")
    data = {party: STORED.parent / f"{party}.csv" for party in PARTIES}
    scores, stored = predict(desk, STORED / "run", data=data), pl.read_csv(STORED / "scores.csv")
    assert scores["status"].equals(stored["status"])
    assert scores["prediction"].to_numpy() == pytest.approx(stored["prediction"], abs=1e-9)

    shutil.copytree(STORED / "stopped", desk.folder / "run")
    assert "resuming after epoch 1" in train(desk, data=data, resume=True)[0].run["notes"]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("layer", "width"), 3),
        (("layer", "share", "data"), "f" * 84 + "fw=="),
        (("layer", "share", "data"), "not base64"),
        (("network", "inputs", "means"), []),
        (("alone",), None),
    ],
)
def test_a_damaged_model_is_refused(path, value):
    node = model = json.loads((STORED / "run/bank/model.json").read_text())
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    with pytest.raises(packfed.InputError, match=r"model\.json is damaged"):
        METHOD.decode_model(json.dumps(model).encode(), Path("model.json"))
