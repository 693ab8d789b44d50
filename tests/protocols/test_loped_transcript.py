"""`loped`'s messages against its declaration, and the corrections that its paper needs."""

import json
import math
import threading
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.linalg import hadamard

from packfed._core import ridge
from packfed.net.channel import Channel
from packfed.protocols.declarations.loped import EXACT_RIDGE
from packfed.protocols.loped.unknowns import primes_for, solution_bits
from simulator import Message
from study import NO_LIMITS, SAME_KEYS, Study, dealt, decimals, exact_ridge, train

ROLES = {"a": "owner", "b": "owner", "hub": "aggregator", "keys": "arbiter"}
# What is public, or a ciphertext, by the sender's role and the receiver's.
UNDECLARED = {
    ("owner", "aggregator"): {"upload", "patience"},
    ("aggregator", "owner"): {"standing", "key", "signature", "merged"},
    ("aggregator", "arbiter"): {"standing", "merged", "masked"},
    ("arbiter", "aggregator"): {"key", "signature"},
}
FRAME = decimals(80, {"u": 2, "v": 2, "y": 2})


def recorded(folder, frame):
    """A run, its transcript, and the arbiter's secret key."""
    run, send = SimpleNamespace(transcript=[], secret=SAME_KEYS()[0]), Channel.send

    def record(channel, name, payload):
        sender = threading.current_thread().name if channel.peer == "hub" else "hub"
        run.transcript.append(Message(sender, channel.peer, name, payload))
        send(channel, name, payload)

    with Study(folder, dealt(frame, 40)) as run.study, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Channel, "send", record)
        run.results = run.study.train()
    return run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("loped"), FRAME)


def payloads(run, name):
    return [message.payload for message in run.transcript if message.name == name]


def test_every_message_is_declared_and_logged_or_tells_nothing(run):
    declared = {d.name: {role.value for role in d.to} for d in EXACT_RIDGE.disclosures}
    logged = {party: {line["disclosure"] for line in run.study.audit(party)} for party in ROLES}
    for sender, receiver, name, _ in run.transcript:
        if name not in UNDECLARED[ROLES[sender], ROLES[receiver]]:
            assert ROLES[receiver] in declared[name]
            assert name in logged[sender] & logged[receiver]
    assert declared.keys() <= {message.name for message in run.transcript}
    assert set(payloads(run, "merged")) == {b""}
    assert [m.sender for m in run.transcript if m.name == "upload"] in (["a", "b"], ["b", "a"])


def test_an_owner_says_of_its_table_only_what_is_declared(run):
    (said,) = (m.payload for m in run.transcript if (m.sender, m.name) == ("a", "columns"))
    largest = max(sum(Fraction(cell) ** 2 for cell in column) for column in FRAME[:40])
    bits = int(largest).bit_length()
    levels = {"u": None, "v": None}
    assert json.loads(said) == {
        "levels": levels,
        "offset": False,
        "rows": 40,
        "decimals": 4,
        "bits": bits,
    }


def test_what_the_arbiter_decrypts_is_uniform_and_sizes_tell_nothing(run, tmp_path):
    """A uniform residue is below 2^-40 of its prime with that chance, and a count always is."""
    again = recorded(tmp_path, FRAME)
    views = []
    for each in run, again:
        (_, shape, _), (tallies, reply) = (
            map(json.loads, payloads(each, "shape")),
            payloads(each, "masked"),
        )
        assert each.secret.decrypt_tallies(tallies, shape["size"]).min() > 80
        views.append(each.secret.decrypt(reply, *shape.values()).entries())
    assert (views[0] != views[1]).all()
    both = np.concatenate(views) / 2.0**50
    assert len(both) > 300
    assert abs(both.mean() - 0.5) < 0.2  # Hoeffding: 2 exp(-24)
    for name in "upload", "masked", "solution", "tallies":
        assert [*map(len, payloads(run, name))] == [*map(len, payloads(again, name))]
        assert not set(payloads(run, name)) & set(payloads(again, name))


def test_erratum_3_owners_get_the_rounded_model_and_never_the_fractions(run):
    (intercept, u, v), loss = exact_ridge([FRAME["u"], FRAME["v"]], FRAME["y"])
    rounded = {"intercept": float(intercept), "numbers": {"u": float(u), "v": float(v)}}
    rounded |= {"levels": {}, "references": {}, "loss": float(loss), "rows": 80}
    assert [json.loads(payload) for payload in payloads(run, "model")] == [rounded] * 2
    assert u.denominator.bit_length() > 53


def test_erratum_1_the_bound_is_hadamards_and_not_equation_1():
    def equation_1(rows):
        return (
            math.log2(2 * 40 * 39 ** (39 / 2)) + 4 * 3 * 40 * math.log2(10) + 80 * math.log2(rows)
        )

    assert [int(equation_1(1000**2)), int(equation_1(1000))] == [3298, 2501]
    assert 2 * solution_bits(40, [(6, 7)] * 10) + 1 < 2501
    # Orthogonal columns meet Hadamard's bound: 8 of them, of +-0.9 in 16 rows.
    signs, sums = hadamard(16)[:, :9], ridge.Sums(ridge.TOTALS + 8)
    label, *columns = (" ".join(map(str, 0.9 * column)) for column in signs.T)
    sums.add(columns, label)
    determinant_bits = ((16 * 81) ** 8).bit_length()
    assert determinant_bits <= solution_bits(8, [sums.extent()]) < determinant_bits + 2 * 8


def test_erratum_4_a_prime_that_divides_the_determinant_is_dropped(tmp_path):
    (prime,) = ridge.primes(0, 1)
    frame = pl.DataFrame({"x": [prime, 2 * prime, -5 * prime], "y": [3, 1, 4]})
    results = train(tmp_path, dealt(frame, 1), {"intercept": False}, NO_LIMITS)
    assert results["a"].model["coefficients"] == {"x": float(Fraction(-15, 30 * prime))}
    lines = (tmp_path / "run" / "keys" / "audit.jsonl").read_text().splitlines()
    batches = [line["values"] for line in map(json.loads, lines) if line["disclosure"] == "rank"]
    assert batches[1:] == [1]


def test_enough_primes_are_counted():
    primes = ridge.primes(0, primes_for(1 << 16))
    assert len(set(primes)) == len(primes)
    assert math.prod(primes).bit_length() > 1 << 16


def test_erratum_5_one_upload_serves_every_prime(run):
    assert [*map(len, payloads(run, "upload"))] == [ridge.upload_bytes(6, 7)] * 2
    assert ridge.upload_bytes(6, 7) < 2e6
    assert run.results["keys"].run["primes"] > 1
