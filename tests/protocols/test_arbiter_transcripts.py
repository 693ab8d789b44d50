"""`arbiter`'s transcripts against its declaration."""

import json
import zlib
from collections import Counter
from functools import cache

import numpy as np
import pytest

from arbitrated import attempt_with_arbiter, run_with_arbiter
from packfed.errors import PeerError
from packfed.job import Settings
from packfed.protocols.declarations import declared
from packfed.protocols.disclosure import Role, Stage
from regressions import synthetic
from simulator import RecordedChannel

ROLES = {"holder": Role.LABEL_HOLDER, "partner": Role.PARTNER, "arbiter": Role.ARBITER}
HIDDEN = {
    "holder": {"key", "request", "masked"},
    "partner": {"key", "request", "masked"},
    "arbiter": {"reply"},  # and no request, which it could decrypt
}
CASES = {
    "exact": ("linear", {}),
    "ckks": ("logistic", {"packing": "packvfl"}),
    "paillier": ("linear", {"scheme": "paillier"}),
    "batches": ("logistic", {"batch": 170}),
}
every_case = pytest.mark.parametrize("case", CASES)


@cache
def run(case, seed=0, repeat=0):
    model, keys = CASES[case]
    rows = 170 if case == "paillier" else 341
    return run_with_arbiter(synthetic(model, rows, columns=2, seed=seed), **keys)


def kind(message):
    return message.name.rpartition("/")[2]


def received(run, party):
    """In an order that does not depend on which sender was quicker."""
    messages = [message for message in run.transcript if message.receiver == party]
    return sorted(messages, key=lambda message: message.sender)


def count_values(message):
    if message.payload.startswith(b"{") and kind(message) in {"shape", "units", "scales", "sizes"}:
        return len(json.loads(message.payload))
    return len(message.payload) // (1 if kind(message) == "passes" else 8)


@every_case
@pytest.mark.parametrize("party", ROLES)
def test_what_a_party_receives_is_hidden_or_declared_and_logged(case, party):
    model, keys = CASES[case]
    declaration = declared(Settings.model_validate({"model": model, "protocol": "arbiter"} | keys))
    allowed = {d.name for d in declaration.learnt_by(ROLES[party]) if d.stage is Stage.TRAINING}
    learnt, logged = Counter(), Counter()
    for message in received(run(case), party):
        if kind(message) == "masked":
            learnt["gradient"] += 2 if party == "holder" else 1
        elif kind(message) not in HIDDEN[party]:
            learnt[kind(message)] += count_values(message)
    for record in run(case).audits[party]:
        if ROLES[party] in record["to"]:
            logged[record["disclosure"]] += record["values"]
    assert set(learnt) == allowed
    assert learnt == logged


@pytest.mark.parametrize("case", ["exact", "paillier", "batches"])
@pytest.mark.parametrize("party", ROLES)
def test_two_runs_differ_in_every_hidden_message_and_in_no_other(case, party):
    for one, two in zip(*(received(run(case, 0, n), party) for n in (0, 1)), strict=True):
        assert (one.name, len(one.payload)) == (two.name, len(two.payload))
        assert (one.payload != two.payload) == (kind(one) in HIDDEN[party])


@every_case
def test_hidden_messages_never_repeat_and_have_no_structure(case):
    hidden = [m for m in run(case).transcript if kind(m) in HIDDEN[m.receiver] - {"key"}]
    assert len({message.payload for message in hidden}) == len(hidden)
    for message in hidden[:12]:
        assert len(zlib.compress(message.payload, 1)) > 0.95 * len(message.payload)


@pytest.mark.parametrize("case", ["exact", "ckks"])
def test_sizes_do_not_depend_on_the_data(case):
    def sizes(seed):
        hidden = (m for m in run(case, seed).transcript if kind(m) in HIDDEN[m.receiver])
        return {(m.sender, m.receiver, kind(m), len(m.payload)) for m in hidden}

    assert sizes(0) == sizes(1)


@every_case
def test_bounds_and_scales_are_powers_of_two(case):
    values = []
    for message in run(case).transcript:
        if kind(message) == "bounds":
            values += np.frombuffer(message.payload).tolist()
        elif kind(message) in {"units", "scales"}:
            values += json.loads(message.payload).values()
    assert set(np.frexp(values)[0]) == {0.5}


@pytest.mark.parametrize(
    ("sender", "name", "receiver"),
    [
        ("partner", "request", "holder"),
        ("partner", "bounds", "holder"),
        ("holder", "reply", "arbiter"),
        ("arbiter", "key", "partner"),
        ("arbiter", "masked", "partner"),
    ],
)
def test_a_damaged_message_is_blamed_on_its_sender(monkeypatch, sender, name, receiver):
    send = RecordedChannel.send

    def damaging(self, sent, payload):
        hit = (self.me, sent.rpartition("/")[2], self.peer) == (sender, name, receiver)
        send(self, sent, bytes(len(payload) - (name != "bounds")) if hit else payload)

    monkeypatch.setattr(RecordedChannel, "send", damaging)
    error = attempt_with_arbiter(synthetic("linear", 200, columns=2)).errors[receiver]
    assert isinstance(error, PeerError)
    assert sender in error.message
