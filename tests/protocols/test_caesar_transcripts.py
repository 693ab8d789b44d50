"""`caesar` under real encryption: its result, and its transcripts against its declaration."""

import json
from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.stats import kstest

from caesar_runs import PARTIES, Repeatable, first_passes, run_caesar, settings_of
from packfed.he.rlwe import Rlwe
from packfed.job import Privacy
from packfed.protocols.declarations import declared
from packfed.protocols.disclosure import Role, Stage
from regressions import error, synthetic
from watched import Watched

MODULUS = Rlwe("auto").modulus
ROLES = {"holder": Role.LABEL_HOLDER, "partner": Role.PARTNER}
SEALED = {"key", "request", "reply"}
MASKED = {"progress", "weights", "past-bound", "loss"}  # shares that open a declared value
RECORDS = {"shape", "units", "attempts"}
TABLE = synthetic("logistic", 300, columns=4, signal=1.0)
# Few passes, and a bound that takes a count to check. Rounding follows the shares, and moves a
# gradient's length by 5e-7; each is over 20 times that from any value that would change the passes.
KEYS = {"l2": 30.0, "score_bound": 3.5}
CASES = {"default": {}, "level reduction": {"level_reduction": True}, "safe": {"packing": "safe"}}
both_forms = pytest.mark.parametrize("case", list(CASES)[:2])
each_party = pytest.mark.parametrize("party", PARTIES)


@cache
def encrypted(case, repeat=0):
    seen = {party: Watched(Rlwe(CASES[case].get("packing", "auto"))) for party in PARTIES}
    hooks = {party: {"scheme": seen[party]} for party in PARTIES}
    run = run_caesar(TABLE, hooks=hooks, **KEYS, **CASES[case])
    run.seen = seen
    return run


def received(run, party):
    """Each message's last name, and its bytes."""
    messages = (message for message in run.transcript if message.receiver == party)
    return [(message.name.split("/")[-1], message.payload) for message in messages]


@pytest.mark.parametrize("case", CASES)
def test_an_encrypted_run_follows_its_twin_to_the_pooled_model(case):
    fits = encrypted(case).fits
    assert error(TABLE, *fits, l2=KEYS["l2"]) < 1e-3
    assert fits[0].history == pytest.approx(run_caesar(TABLE, **KEYS).fits[0].history, abs=2e-5)


@pytest.mark.parametrize("packing", ["genibatch", "paillier"])
def test_so_do_two_passes_on_paillier(packing):
    table = synthetic("logistic", 36)
    privacy = Privacy(min_rows_per_column=1, min_events_per_column=1)
    keys = {"scheme": "paillier", "packing": packing, "score_bound": 1}
    found, twins = (
        first_passes(table, 2, engine=engine, privacy=privacy, **keys).lengths
        for engine in (None, Repeatable)
    )
    assert found == pytest.approx(twins, abs=1e-4)
    assert found[1] < 0.9 * found[0]


@both_forms
@each_party
def test_each_message_is_sealed_or_declared_and_the_audit_counts_it(case, party):
    run, other = encrypted(case), PARTIES[party == "holder"]
    sealed = [payload for name, payload in received(run, party) if name in SEALED]
    assert sorted(sealed) == sorted(run.seen[other].sealed)

    sizes = [MODULUS.size(count) for count in range(9)]
    opened = Counter()
    for name, payload in received(run, party):
        if name in RECORDS:
            opened[name] += len(json.loads(payload))
        elif name not in SEALED:
            opened[name] += sizes.index(len(payload)) if name in MASKED else len(payload) / 8
    learnt = declared(settings_of(**KEYS)).learnt_by(ROLES[party])
    assert set(opened) == {each.name for each in learnt if each.stage is Stage.TRAINING}

    logged = Counter()
    for record in run.audits[party]:
        if ROLES[party] in record["to"]:
            logged[record["disclosure"]] += record["values"]
    assert logged == opened
    passes, own_weights = run.fits[0].passes, 2 + (party == "holder")
    assert (opened["progress"], opened["weights"]) == (passes, own_weights)


@each_party
def test_two_runs_differ_in_all_that_is_sealed_or_masked_and_in_no_size(party):
    pairs = zip(*(received(encrypted("default", n), party) for n in range(2)), strict=True)
    for (name, first), (again, second) in pairs:
        assert (name, len(first)) == (again, len(second))
        assert (first != second) == (name in SEALED | MASKED | {"attempts"}), name


@both_forms
@each_party
def test_all_that_a_party_decrypts_is_uniform_and_no_seed_is_used_twice(case, party):
    seen = encrypted(case).seen[party]
    assert len(set(seen.seeds)) == len(seen.seeds)
    for size in set(map(len, seen.decrypted)):  # step by step; each has 17 values or more
        values = np.ravel([each for each in seen.decrypted if len(each) == size]) / float(
            MODULUS.value
        )
        assert kstest(values + 0.5, "uniform").pvalue > 1e-12
        assert np.abs(values).max() > 1 / 16


def test_erratum_unsummed_slots_give_a_column_away_unless_each_is_masked(monkeypatch):
    """Under lazy rotate-and-sum the partner decrypts one slot for each row and folded column."""
    table = synthetic("logistic", 256, columns=2)
    table = table.but(holder=np.tile([[1.0], [-1.0]], (128, 1)))

    def rows_guessed():
        """A folded column's slot is the link's slot times that row's entry."""
        seen = Watched(Repeatable("partner"))
        run = run_caesar(table, hooks={"partner": {"scheme": seen}}, level_reduction=True)
        slots = [each for each in seen.decrypted if len(each) == 256]
        residual, folded = slots[2:4]
        assert run.fits[0].converged
        return np.mean(np.sign(residual * folded) == table.holder[:, 0])

    assert abs(rows_guessed() - 0.5) < 0.25

    def unmasked(plan, public, sums, seed):
        return bytes(sums), plan.modulus.encode(np.zeros(len(sums), np.int64))

    monkeypatch.setattr("twin.Rowwise.share", unmasked)
    assert rows_guessed() == 1
