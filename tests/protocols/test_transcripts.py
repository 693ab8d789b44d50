"""`direct` under real encryption: its result, and its transcripts against its declaration."""

import json
import re
import zlib
from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.stats import kstest

from packfed.errors import InputError, PeerError
from packfed.he.rlwe import Rlwe
from packfed.job import Settings
from packfed.protocols.declarations import declared
from packfed.protocols.declarations.direct import BETWEEN_TWO
from packfed.protocols.direct.sampling import LARGE
from packfed.protocols.disclosure import Role, Stage
from regressions import Table, attempt_jointly, run_jointly, synthetic, with_weights_and_offsets
from simulator import RecordedChannel
from twin import Twin
from watched import Watched

MODULUS = Rlwe("auto").modulus
ROLES = {"holder": Role.LABEL_HOLDER, "partner": Role.PARTNER}
SEALED = {"key", "request", "reply"}
MASKED = {"clamped", "gradient", "loss", "hessian-rows", "sketch", "sample-gradient"}  # open a sum
RECORDS = {"shape", "units"}
ROBUST = {"l2": 0.0, "standard_errors": "robust"}


def clamped_table():
    """Offsets that cancel one row's large partner score, so that clamped rows are counted."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 2))
    x[0, 1] = 11
    offsets = np.r_[-22.0, np.zeros(399)]
    labels = 1.0 * (2 * x.sum(axis=1) + offsets > rng.logistic(size=400))
    return Table("logistic", x[:, :1], x[:, 1:], labels, offsets=offsets)


CASES = {
    "linear": (synthetic("linear"), {}),
    "logistic": (synthetic("logistic"), {}),
    "weighted linear": (with_weights_and_offsets(synthetic("linear", columns=3), 2.0), ROBUST),
    "poisson": (synthetic("poisson", columns=3), ROBUST),
    "clamped logistic": (clamped_table(), ROBUST),
    "large": (synthetic("logistic", LARGE + 100, columns=4, signal=0.3), {}),
}
every_case = pytest.mark.parametrize("case", CASES)


@pytest.fixture(autouse=True)
def _low_caps(monkeypatch):
    """Rows are then counted at a small rank, which keeps these transcripts small."""
    monkeypatch.setattr("packfed.protocols.direct.link.CAPS", (16, 32, 64))


@cache
def encrypted(case, repeat=0):
    table, settings = CASES[case]
    seen = {party: Watched(Rlwe("auto")) for party in ROLES}
    run = run_jointly(table, **{party: {"scheme": seen[party]} for party in ROLES}, **settings)
    run.seen = seen
    return run


def sent_to(run, party):
    return [message for message in run.transcript if message.receiver == party]


def kind(message):
    return message.name.rpartition("/")[2]


def count_values(message):
    if kind(message) in RECORDS:
        return len(json.loads(message.payload))
    if kind(message) in MASKED:
        return [MODULUS.size(count) for count in range(99)].index(len(message.payload))
    return len(message.payload) / (1 if kind(message) == "separable" else 8)


def assert_equals_its_twin(run, table, **settings):
    twin = run_jointly(table, scheme=lambda: Twin(MODULUS.value, 256), **settings)
    for party in ROLES:
        assert repr_exactly(run.results[party]) == repr_exactly(twin.results[party])


def repr_exactly(fit):
    with np.printoptions(floatmode="unique"):
        return repr(fit)


@pytest.mark.parametrize("case", [case for case in CASES if case != "large"])
def test_an_encrypted_run_equals_its_twin_exactly(case):
    table, settings = CASES[case]
    assert encrypted(case).results["holder"].converged
    assert_equals_its_twin(encrypted(case), table, **settings)


@pytest.mark.parametrize("packing", ["auto", "safe"])
@pytest.mark.parametrize("rows", [4096, 8191, 8192, 8193])
def test_so_it_does_around_a_blocks_end(rows, packing):
    table = synthetic("logistic", rows, columns=2)
    assert_equals_its_twin(run_jointly(table, scheme=None, packing=packing), table)


@every_case
@pytest.mark.parametrize("party", ROLES)
def test_each_message_is_sealed_or_masked_or_declared(case, party):
    """Two runs on the same data differ in whatever is sealed or masked, and in nothing else."""
    table, settings = CASES[case]
    declaration = declared(Settings.model_validate({"model": table.model, **settings}))
    allowed = {disclosure.name for disclosure in declaration.learnt_by(ROLES[party])}
    pairs = [*zip(sent_to(encrypted(case), party), sent_to(encrypted(case, 1), party), strict=True)]
    for first, second in pairs:
        assert (first.name, len(first.payload)) == (second.name, len(second.payload))
        assert kind(first) in SEALED | allowed, first.name
        if kind(first) not in SEALED | MASKED:
            assert first.payload == second.payload, first.name
            continue
        same = np.frombuffer(first.payload, np.uint8) == np.frombuffer(second.payload, np.uint8)
        assert same.sum() <= 5 + len(same) / 8, first.name

    fresh = [each.payload for pair in pairs for each in pair if kind(each) in SEALED | MASKED]
    assert len(set(fresh)) == len(fresh)
    sealed = b"".join(first.payload[:4096] for first, _ in pairs if kind(first) in SEALED)
    assert len(zlib.compress(sealed)) > 0.9 * len(sealed)


@every_case
@pytest.mark.parametrize("party", ROLES)
def test_sealed_messages_are_the_schemes_own_output_and_no_seed_repeats(case, party):
    run = encrypted(case)
    sent = [m.payload for m in run.transcript if m.sender == party and kind(m) in SEALED]
    assert Counter(sent) == Counter(run.seen[party].sealed)
    seeds = run.seen[party].seeds + encrypted(case, 1).seen[party].seeds
    assert len(set(seeds)) == len(seeds)


@every_case
@pytest.mark.parametrize("party", ROLES)
def test_all_that_a_party_decrypts_is_under_a_fresh_uniform_mask(case, party):
    """A mask used twice would leave the difference of two small values, modulo t."""
    decrypted = encrypted(case).seen[party].decrypted
    values = np.concatenate(decrypted) / MODULUS.value
    assert kstest(values + 0.5, "uniform").pvalue > 1e-9
    for size in {len(each) for each in decrypted}:
        alike = np.array([each for each in decrypted if len(each) == size]) / MODULUS.value
        assert len(alike) < 2 or kstest(np.diff(alike, axis=0).ravel() % 1, "uniform").pvalue > 1e-9


@every_case
def test_cleartext_is_as_coarse_and_as_short_as_declared(case):
    for message in encrypted(case).transcript:
        if kind(message) == "bounds" and case == "large":
            assert set(8 * np.frexp(np.frombuffer(message.payload))[0]) <= {4, 5, 6, 7}
        elif kind(message) == "bounds":
            assert np.frexp(np.frombuffer(message.payload))[0].tolist() == [0.5, 0.5]
        elif kind(message) in ("rates", "factors"):
            assert set(np.frexp(np.frombuffer(message.payload))[0]) == {0.5}
            assert count_values(message) <= 3
        elif kind(message) == "units":
            units = json.loads(message.payload)
            assert set(units) == {"weighted", "counted_rows", "weight", "score"}
            assert np.frexp([units["weight"], units["score"]])[0].tolist() == [0.5, 0.5]
        elif kind(message) == "shape":
            assert set(json.loads(message.payload)) == {"rows", "columns", "saved"}
        elif (
            kind(message) == "products" and case != "large"
        ):  # seven, and two for each earlier step
            number = int(message.name.partition("/")[0])
            assert count_values(message) <= 7 + 2 * (number - 1)
        elif kind(message) in ("slope", "separable", "loss", "clamped", "sample-size", "step"):
            assert count_values(message) == 1
            if kind(message) == "step":
                assert 16 * np.frexp(np.frombuffer(message.payload[-8:], "<f8")[0])[0] % 1 == 0


def test_masked_values_fill_the_ring():
    masked = [m for case in CASES for m in encrypted(case).transcript if kind(m) in MASKED]
    loaded = (MODULUS.load(message.payload, count_values(message)) for message in masked)
    values = np.concatenate([residues.centred() for residues in loaded]) / MODULUS.value
    assert kstest(values + 0.5, "uniform").pvalue > 1e-9


@every_case
@pytest.mark.parametrize("party", ROLES)
def test_the_audit_records_count_what_the_transcript_holds(case, party):
    run, received, logged = encrypted(case), Counter(), Counter()
    for message in sent_to(run, party):
        if kind(message) not in SEALED:
            number = re.match(r"\d+", message.name)
            received[kind(message), number and int(number[0])] += count_values(message)
    for record in run.audits[party]:
        assert set(record) <= {"stage", "disclosure", "to", "what", "values", "pass"}
        if ROLES[party] in record["to"]:
            logged[record["disclosure"], record.get("pass")] += record["values"]
    assert logged == received
    assert {number for _, number in logged} >= set(range(1, run.results[party].passes + 1))


@every_case
def test_both_parties_log_every_disclosure(case):
    holder, partner = (
        [(record["disclosure"], record.get("pass")) for record in encrypted(case).audits[party]]
        for party in ROLES
    )
    assert holder == partner


def test_nothing_is_declared_for_training_that_never_happens():
    happened = {
        record["disclosure"] for case in CASES for record in encrypted(case).audits["holder"]
    }
    stages = Stage.TRAINING, Stage.STANDARD_ERRORS
    assert happened == {d.name for d in BETWEEN_TWO.disclosures if d.stage in stages}


def test_sizes_follow_from_the_shape_and_the_published_bounds():
    """Tables of one shape, one of them sparse: equal bounds give ciphertexts equal sizes."""
    other = synthetic("logistic", seed=1)
    sparse = other.but(partner=1.0 * (other.partner > np.quantile(other.partner, 0.95, axis=0)))
    runs = [encrypted("logistic"), *(run_jointly(table, scheme=None) for table in (other, sparse))]
    sizes, tables = {}, {}
    for index, run in enumerate(runs):
        bounds = {(m.sender, m.name): m.payload for m in run.transcript if kind(m) == "bounds"}
        for message in run.transcript:
            if kind(message) in SEALED | MASKED:
                scope, _, step = message.name.partition("/")
                public = [bounds.get((party, f"{scope}/bounds")) for party in ROLES]
                depends = public if message.name.endswith(("link/request", "final/request")) else []
                place = message.sender, "pass" if scope.isdigit() else scope, step, *depends
                sizes.setdefault(place, set()).add(len(message.payload))
                tables.setdefault(place, set()).add(index)
    assert all(len(found) == 1 for found in sizes.values())
    assert any(len(tables[place]) == 3 for place in tables if place[2] == "link/request")


@pytest.mark.parametrize("party", ROLES)
@pytest.mark.parametrize("name", ["product/key", "1/link/", "1/request", "1/reply", "1/gradient"])
def test_a_truncated_message_is_blamed_on_its_sender(party, name, monkeypatch):
    send = RecordedChannel.send

    def truncating(channel, full_name, payload):
        spoilt = channel.me == party and full_name.startswith(name)
        send(channel, full_name, payload[:-1] if spoilt else payload)

    monkeypatch.setattr(RecordedChannel, "send", truncating)
    run = attempt_jointly(synthetic("logistic"), scheme=None)
    [reader] = set(ROLES) - {party}
    assert isinstance(run.errors[reader], PeerError)
    assert party in run.errors[reader].message


@pytest.mark.parametrize(
    ("party", "name"),
    [
        ("holder", "2/products"),
        ("partner", "2/products"),
        ("partner", "final/slope"),
        ("partner", "final/curvature/hessian"),
        ("holder", "final/covariance"),
    ],
)
def test_so_is_a_number_out_of_range(party, name, monkeypatch):
    send = RecordedChannel.send

    def inflating(channel, full_name, payload):
        spoilt = (channel.me, full_name) == (party, name)
        send(channel, full_name, np.full(len(payload) // 8, 1e308).tobytes() if spoilt else payload)

    monkeypatch.setattr(RecordedChannel, "send", inflating)
    run = attempt_jointly(synthetic("linear", columns=2), l2=0.0, standard_errors=True)
    [reader] = set(ROLES) - {party}
    assert isinstance(run.errors[reader], PeerError)
    assert "out of range" in run.errors[reader].message


@pytest.mark.parametrize("weight", [1e-300, 1e300])
def test_weights_out_of_range_are_their_holders_fault(weight):
    run = attempt_jointly(synthetic("linear").but(weights=np.full(600, weight)))
    assert isinstance(run.errors["holder"], InputError)
    assert "its weights are out of range" in run.errors["partner"].message
