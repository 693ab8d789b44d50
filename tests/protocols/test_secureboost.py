"""SecureBoost against its twin, against pooled boosting, and against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from forests import Problem, problem, score, train
from packfed.errors import JointError
from packfed.job import Settings
from packfed.models.trees import Column


def pooled_matrix(case):
    *numbers, plan = case.pooled().columns["bank"]
    return np.column_stack([*(c.values for c in numbers), plan.values[:, None] == range(3)])


def splits(run, party):
    return [node.split for tree in run.trees[party] for node in tree if node.split]


@pytest.mark.parametrize(
    "keys", [{"scheme": "rlwe"}, {"scheme": "paillier"}, {"packing": "paillier", "depth": 2}]
)
def test_an_encrypted_run_builds_its_twins_trees(keys):
    case, keys = problem(240, held=40), {"trees": 2, **keys}
    encrypted, twin = train(case, None, **keys), train(case, **keys)
    assert splits(twin, "bank")
    assert splits(twin, "telco")
    assert encrypted.trees == twin.trees
    assert np.array_equal(encrypted.forest.held_scores, twin.forest.held_scores)


@pytest.mark.parametrize("binary", [True, False])
def test_the_model_is_scikit_learns_on_the_pooled_table(binary):
    case = problem(1500, binary=binary)
    run = train(case, trees=6, l2=2.0, min_cell=25)
    assert any(s.missing for s in splits(run, "telco"))
    assert any(s.level for s in splits(run, "telco"))
    pooled = pooled_matrix(case)
    kind = HistGradientBoostingClassifier if binary else HistGradientBoostingRegressor
    peer = kind(
        max_iter=6, max_depth=3, learning_rate=0.3, l2_regularization=2, min_samples_leaf=25
    )
    with threadpool_limits(1):
        peer.fit(pooled, case.labels, sample_weight=case.weights)
        expected = peer.decision_function(pooled) if binary else peer.predict(pooled)
    assert run.forest.scores == pytest.approx(expected, abs=1e-5)


def test_the_model_is_xgboosts_where_min_cell_does_not_bind():
    case = problem(1500)
    run = train(case, trees=4, depth=5, min_cell=1)
    settings = {"objective": "binary:logistic", "max_depth": 5, "eta": 0.3, "nthread": 1}
    pooled = xgboost.DMatrix(pooled_matrix(case), case.labels, weight=case.weights, nthread=1)
    settings["base_score"] = np.average(case.labels, weights=case.weights)
    expected = xgboost.train(settings, pooled, 4).predict(pooled, output_margin=True)
    assert run.forest.scores == pytest.approx(expected, abs=1e-5)


def test_four_parties_build_the_pooled_trees_and_score_in_one_round():
    case = problem(700, held=100, partners=("power", "shop", "telco"))
    run, pooled = train(case, trees=4, depth=5), train(case.pooled(), trees=4, depth=5)
    assert all(splits(run, party) for party in case.columns)
    for number, tree in enumerate(pooled.trees["bank"]):
        for place, node in enumerate(tree):
            own = run.trees["bank"][number][place]
            split = own.party and run.trees[own.party][number][place].split
            assert (split, own.value, own.rows) == (node.split, node.value, node.rows)
    scored, intercept = score(case, run.trees, slice(None)), case.targets(slice(600)).intercept()
    expected = np.r_[run.forest.scores, run.forest.held_scores]
    assert scored.results["bank"] + intercept == pytest.approx(expected, abs=1e-12)
    assert {(m.receiver, m.name) for m in scored.transcript} == {("bank", "turns")}


@pytest.mark.parametrize("min_cell", [1, 37])
def test_no_node_is_smaller_than_min_cell(min_cell):
    run = train(problem(binary=False), depth=7, trees=2, min_cell=min_cell)
    assert min_cell <= min(node.rows for tree in run.trees["bank"] for node in tree) < 2 * min_cell


@pytest.mark.parametrize("l2", [0.0, 1.0])
def test_pure_nodes_stay_leaves(l2):
    case = problem()
    case.labels = (case.columns["telco"][0].values < 3).astype(float)
    run = train(case, None, l2=l2, trees=2)
    assert [len(tree) for tree in run.trees["bank"]] == [3, 3]
    assert [(s.column, s.below) for s in splits(run, "telco")] == [("telco-0", 3)] * 2


def test_partners_with_no_useful_split_change_nothing():
    case = problem(held=50)
    alone = Problem({"bank": case.columns["bank"]}, case.labels, case.weights, case.held)
    useless = [Column("constant", np.ones(400)), Column("empty", np.full(400, np.nan))]
    copies = [replace(column, name=f"copy of {column.name}") for column in case.columns["bank"]]
    run = train(replace(case, columns=alone.columns | {"shop": useless, "telco": copies}), None)
    assert run.trees["bank"] == train(alone).trees["bank"]
    assert splits(run, "shop") == splits(run, "telco") == []
    told = {m.name for m in run.transcript if m.receiver == "shop"}
    assert told == {"progress"}


def test_a_label_holder_with_no_columns_uses_the_partners():
    case = problem()
    case.columns["bank"] = []
    assert train(case).forest.losses == train(case.pooled()).forest.losses


def test_the_scale_of_labels_and_weights_does_not_matter():
    case = problem(binary=False)
    scaled = replace(case, labels=1e90 * case.labels, weights=1e-30 * case.weights)
    expected = train(case, l2=0.0).forest.scores
    assert train(scaled, l2=0.0).forest.scores == pytest.approx(1e90 * expected, rel=1e-5, abs=1e85)


def test_local_trees_tell_the_partner_nothing():
    run = train(problem(held=50), trees=3, local_trees=2)
    owners = [{node.party for node in tree} - {None} for tree in run.trees["bank"]]
    assert owners[:2] == [{"bank"}] * 2
    assert "telco" in owners[2]
    assert {m.name for m in run.transcript if m.name[0] in "01"} == {"0/saved", "1/saved"}


def test_early_stopping_keeps_the_best_trees_at_every_party():
    case, keys = problem(300, held=100), {"learning_rate": 1.0, "depth": 4, "trees": 12}
    losses, run = train(case, **keys).forest.held_losses, train(case, early_stopping=3, **keys)
    best = next(k for k in range(1, 10) if min(losses[: k + 3]) == losses[k - 1])
    assert (run.forest.kept, len(run.forest.trees), len(run.trees["telco"])) == (
        best,
        best + 3,
        best,
    )
    assert case.targets(slice(200, None)).loss(run.forest.kept_scores) == losses[best - 1]


def test_a_run_resumes_where_the_label_holder_stopped():
    case, forests, parts = problem(held=50), [], []
    hooks = {"bank": forests.append, "telco": lambda trees: parts.append(list(trees))}
    whole = train(case, hooks={party: {"on_tree": hook} for party, hook in hooks.items()})

    def resumed(bank, telco):
        saved = {"bank": {"saved": forests[bank - 1]}, "telco": {"saved": parts[telco - 1]}}
        return train(case, hooks=saved)

    for counts in [(1, 1), (1, 2), (3, 3)]:
        run = resumed(*counts)
        assert run.trees == whole.trees
        assert not any(m.name.startswith("0/") for m in run.transcript)
    with pytest.raises(JointError, match="telco has saved 1 trees of 2"):
        resumed(2, 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"early_stopping": 5}, "needs held-out rows"),
        ({"trees": 3, "local_trees": 3}, "leaves none"),
        ({"standard_errors": True, "l2": 0.0}, "not supported"),
        ({"packing": "packvfl"}, "not supported"),
    ],
)
def test_settings_that_do_not_fit_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        Settings.model_validate({"model": "boost", **keys})
