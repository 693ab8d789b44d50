"""Three real sites with one open port: the telco and the shop talk through the bank."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from end_to_end.harness import PATIENCE, stopped_at
from end_to_end.test_training import ALL, logistic, pooled
from packfed.api import calls
from packfed.api.console import Console
from packfed.cli.check import check
from packfed.errors import PeerError
from packfed.net import keygen

PARTIES = ("bank", "shop", "telco")


def test_check_train_resume_and_predict(desk, capsys):
    bank, telco = desk.tables["bank"], desk.tables["telco"]
    desk.save("telco.csv", telco[["subscriber", "calls"]])
    desk.save("shop.csv", telco[["subscriber", "ratio"]][40:][::-1])
    keygen("shop", desk.folder)
    with (desk.folder / "job.toml").open("a") as job:
        job.write('[parties.shop]\nid = "subscriber"\ncertificate = "shop.crt"\n')

    desk.here(lambda call: check(call, call.party, Console()), PARTIES)
    assert capsys.readouterr().out.count("bank and shop must not collude") == 3

    folder = desk.folder / "run"
    desk.party("telco", "train --out run", **stopped_at("gradient:4"))
    for stopped in desk.in_threads(lambda call: calls.train(call, folder, print), PARTIES[:2]):
        with pytest.raises(PeerError, match="lost telco"):
            stopped.result(PATIENCE)
    desk.here(lambda call: calls.train(call, folder, print, resume=True), PARTIES)
    scored, *_ = desk.here(
        lambda call: calls.predict(call, folder, None, print, force=False, wanted=True), PARTIES
    )

    training, held_out = pooled(bank, telco[40:])
    scaler, fit = model = logistic(training, ALL)
    found = {}
    for party in PARTIES:
        found |= desk.json(f"run/{party}/model.json")["coefficients"]
        run = desk.json(f"run/{party}/run.json")
        assert (run["rows"], run["resumed"]) == (len(training), True)
        logged = {(r["disclosure"], r["what"]) for r in desk.audit(f"run/{party}/audit.jsonl")}
        assert logged == {(each["name"], each["what"]) for each in run["disclosures"]}
        assert "bank and shop must not" in (desk.folder / f"run/{party}/report.html").read_text()
    standardised = np.array([found[name] for name in ALL]) * scaler.scale_
    assert standardised == pytest.approx(fit.coef_[0], abs=2e-3)

    expected = model.predict_proba(held_out[ALL])[:, 1]
    auc = desk.json("run/bank/run.json")["metrics"]["auc"]
    assert auc == pytest.approx(roc_auc_score(held_out["default"], expected), abs=1e-3)
    scores = pd.DataFrame(scored.to_dicts()).set_index("customer")
    assert (scores["status"] == "joint").sum() == len(training) + len(held_out)
    assert scores["prediction"][held_out["customer"]].to_numpy() == pytest.approx(
        expected, abs=1e-3
    )
