"""Matching, training and scoring among four parties, held to their declaration."""

import json
from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.stats import kstest

from packfed.errors import InputError, PeerError
from packfed.he.rlwe import Rlwe
from packfed.job import Settings
from packfed.models.waves import Waves
from packfed.protocols import scoring
from packfed.protocols.declarations import declared
from packfed.protocols.disclosure import Role, Stage
from packfed.protocols.group import Group, _expand
from packfed.protocols.matching import match_in_group
from regressions import attempt_in_group, error, run_in_group, synthetic
from simulator import RecordedChannel, attempt, simulate
from watched import Watched

MODULUS = Rlwe("auto").modulus
PARTIES = ("holder", "p1", "p2", "p3")
SEALED = {"key", "request", "reply"}
RESIDUES = {"share", "gradient", "loss"}  # uniform modulo t
WORDS = {"seed", "phases"}  # uniform modulo 2^64
TABLES = {model: synthetic(model, rows=400) for model in ("linear", "logistic")}
both_models = pytest.mark.parametrize("model", TABLES)


def declaration(model):
    return declared(Settings.model_validate({"model": model, "holdout": 0.1}), len(PARTIES))


def role(party):
    return Role.LABEL_HOLDER if party == "holder" else Role.PARTNER


def kind(message):
    return message.name.rpartition("/")[2]


def residues(message):
    count = len(message.payload) * 8 // MODULUS.value.bit_length()
    return MODULUS.load(message.payload, count).centred() / MODULUS.value


def uniform(fractions):
    return kstest(np.asarray(fractions) % 1, "uniform").pvalue > 1e-9


@cache
def encrypted(model):
    seen = {party: Watched(Rlwe("auto")) for party in PARTIES}
    run = run_in_group(TABLES[model], 4, hooks={p: {"scheme": seen[p]} for p in PARTIES})
    run.seen = seen
    return run


@both_models
def test_an_encrypted_run_gives_the_pooled_model(model):
    assert error(TABLES[model], *encrypted(model).fits) < 2.5e-4


@both_models
@pytest.mark.parametrize("party", PARTIES)
def test_a_party_receives_what_is_sealed_or_masked_or_declared_and_logged(model, party):
    run, received, logged = encrypted(model), Counter(), Counter()
    for message in run.transcript:
        name, size = kind(message), len(message.payload)
        if message.receiver != party or name in SEALED | WORDS | {"share"}:
            continue
        if name in RESIDUES:
            received[name, message.sender] += len(residues(message))
        elif name in ("shape", "units"):
            received[name, None] += len(json.loads(message.payload))
        else:
            received[name, None] += size if name == "separable" else size / 8
        if name == "bounds":
            assert np.frexp(np.frombuffer(message.payload))[0].tolist() == [0.5, 0.5]
    for record in run.audits[party]:
        if role(party) in record["to"]:
            logged[record["disclosure"]] += record["values"]
    learnt = declaration(model).learnt_by(role(party))
    assert set(logged) == {each.name for each in learnt if each.stage is Stage.TRAINING}
    assert {name for name, _ in received} == set(logged)
    assert all(count == logged[name] for (name, _), count in received.items())


@both_models
def test_what_is_sealed_is_the_schemes_and_what_is_masked_is_fresh_and_uniform(model):
    run = encrypted(model)
    for party, seen in run.seen.items():
        sent = [m.payload for m in run.transcript if m.sender == party and kind(m) in SEALED]
        assert Counter(sent) == Counter(seen.sealed)
        assert len(set(seen.seeds)) == len(seen.seeds)
        assert uniform(np.concatenate(seen.decrypted) / MODULUS.value)
    for name in RESIDUES | WORDS:
        messages = [m for m in run.transcript if kind(m) == name]
        assert len({m.payload for m in messages}) == len(messages)
        if messages and name in WORDS:
            assert uniform(np.frombuffer(b"".join(m.payload for m in messages), np.uint64) / 2**64)
        elif messages:
            assert uniform(np.concatenate([residues(m) for m in messages]))


@both_models
def test_only_those_who_must_not_collude_get_the_parts_of_a_further_partners_score(model):
    assert declaration(model).must_not_collude == ((Role.LABEL_HOLDER, Role.FIRST_PARTNER),)
    routes = {
        (kind(m), m.sender, m.receiver)
        for m in encrypted(model).transcript
        if kind(m) in WORDS | {"share"}
    }
    parts = {"share": "p1"} | ({"phases": "p1", "seed": "holder"} if model == "logistic" else {})
    assert routes == {(name, by, to) for name, to in parts.items() for by in ("p2", "p3")}


def test_together_they_could_read_it():
    run = encrypted("logistic")
    final = {m.name: m.payload for m in run.transcript if m.sender == "p3"}
    phases = np.frombuffer(final["final/phases"], np.uint64) - _expand(final["final/seed"], 400)
    scores = TABLES["logistic"].partner[:, 2] * run.fits[3].coefficients + run.fits[3].intercept
    assert np.corrcoef(Waves(1).angles(phases)[0], scores)[0, 1] > 0.9999


@pytest.mark.parametrize(
    ("name", "reader"),
    [("1/link/seed", "holder"), ("1/link/phases", "p1"), ("final/share", "p1"), ("1/reply", "p1")],
)
def test_a_truncated_message_is_blamed_on_its_sender(name, reader, monkeypatch):
    send = RecordedChannel.send

    def truncating(channel, full_name, payload):
        spoilt = (channel.me, channel.peer, full_name) == ("p2", reader, name)
        send(channel, full_name, payload[:-1] if spoilt else payload)

    monkeypatch.setattr(RecordedChannel, "send", truncating)
    refused = attempt_in_group(TABLES["logistic"], 3).errors[reader]
    assert isinstance(refused, PeerError)
    assert refused.message.startswith("p2 sent a malformed message")


def test_matching_tells_a_partner_nothing_of_the_others_but_which_ids_all_hold():
    rng = np.random.default_rng(0)
    ids = {party: rng.permutation(300)[: 200 + n].astype(str) for n, party in enumerate(PARTIES)}

    def match(link):
        group, own = Group.of(link, "holder"), pl.Series(ids[link.me])
        return match_in_group(group, own, lambda record: None, lambda done, total: None)

    run = simulate(**dict.fromkeys(PARTIES, match))
    (order,) = {tuple(ids[party][found.rows]) for party, found in run.results.items()}
    assert sorted(order) == sorted(set.intersection(*map(set, ids.values())))
    assert all("holder" in (m.sender, m.receiver) for m in run.transcript)
    assert {m.name for m in run.transcript} == {"count", "blinded", "tags", "common-ids"}
    for m in run.transcript:
        if m.name == "common-ids":
            pair = ids[m.receiver][run.results[m.receiver].pairs["holder"].rows]
            assert set(pair) == set(ids[m.receiver]) & set(ids["holder"])
            assert (m.sender, list(m.payload)) == ("holder", [each in order for each in pair])


def score(parts, unit):
    def play(link):
        group = Group.of(link, "holder")
        if link.me == "holder":
            return scoring.sum_scores_as_label_holder(group, parts.shape[1], unit, lambda _: None)
        own = parts[group.partners.index(link.me)]
        return scoring.add_score_as_partner(group, own, unit, lambda _: None)

    return attempt(**dict.fromkeys(PARTIES, play))


@pytest.mark.parametrize("unit", [2.0**-40, 1.0, 2.0**40])
def test_scoring_opens_the_sum_and_no_part_of_it(unit):
    parts = np.random.default_rng(0).normal(size=(3, 2000)) * unit
    run = score(parts, unit)
    assert run.results["holder"] == pytest.approx(parts.sum(axis=0), abs=1e-9 * unit)
    seen = [m for m in run.transcript if m.receiver == "holder"]
    assert [m.name for m in seen] == ["scores"] * 3
    words = np.array([np.frombuffer(m.payload, np.uint64) for m in seen])
    assert all(uniform(each / 2**64) for each in (*words, *(words.sum(axis=0) - words)))
    assert {m.name for m in run.transcript if m.receiver != "holder"} == {"seed"}


@pytest.mark.parametrize("value", [3e8, np.inf, np.nan])
def test_a_score_that_could_wrap_is_its_partners_own_error(value):
    assert isinstance(score(np.array([[1.0], [value], [1.0]]), 1.0).errors["p2"], InputError)
