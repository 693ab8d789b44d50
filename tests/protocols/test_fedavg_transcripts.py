"""Every message of a `fedavg` run, held against its declaration."""

import json
from collections import Counter

import numpy as np
import pytest

from hospitals import Federation, design, hospitals, job_for, pooled
from packfed.he.sums.keys import Key
from packfed.he.sums.parts import Run, cut
from packfed.job import load_job
from packfed.protocols.declarations import declared
from packfed.protocols.disclosure import Role

SETTINGS = {"l2": 0, "standard_errors": "robust"}
SECRETS = ("Ada Lovelace", "quarantine wing")  # too long to turn up in a ciphertext by chance


def tables():
    frames = hospitals("linear", (400, 200))
    for frame in frames.values():
        frame["patient"] = [f"{SECRETS[0]} {row}" for row in frame["age"]]
        frame["flag"] = 0
    frames["site01"].loc[:2, "ward"] = SECRETS[1]
    frames["site01"].loc[0, "flag"] = 123456789
    return frames


def trained(frames):
    federation = Federation(frames, job_for(frames, "linear", **SETTINGS))
    return federation, federation.train()


@pytest.fixture(scope="module")
def run():
    return trained(tables())


def between(run, sender, receiver):
    return [m for m in run.transcript if (m.sender, m.receiver) == (sender, receiver)]


def opened(run, sender, receiver, uploads):
    """What the holder of the key can read in each ciphertext of one direction."""
    key = Key.from_bytes("rlwe", between(run, "site00", "site01")[0].payload)
    owner = sender if uploads == 1 else receiver
    requests = [json.loads(m.payload) for m in between(run, owner, "hub") if m.name == "sizes"]
    messages = (m for m in between(run, sender, receiver) if m.name not in ("sizes", "tags"))
    found = []
    for request in requests:
        if request["step"] == "union" and sender == "hub":
            next(messages)
        for parts in cut([Run(*each) for each in request["runs"]], 2, "rlwe"):
            sums = [part.decrypt(key, next(messages).payload, uploads) for part in parts]
            found.append((request["name"], np.concatenate(sums)))
    assert next(messages, None) is None
    return found


def test_each_role_receives_only_what_is_declared_for_it(run):
    federation, run = run
    declaration = declared(load_job(federation.job).settings)

    def received(sender, receiver):
        return {message.name for message in between(run, sender, receiver)}

    def names(role):
        return {disclosure.name for disclosure in declaration.learnt_by(role)}

    for owner in federation.frames:
        assert received(owner, "hub") == names(Role.AGGREGATOR) | {"upload"}
        assert received("hub", owner) == names(Role.OWNER)
    assert received("site01", "site00") == names(Role.FIRST_OWNER)
    # The order of the columns that both have, and Newton's steps, which follow from the sums.
    assert received("site00", "site01") == {"key", "order", "step"}
    assert declaration.must_not_collude == ((Role.AGGREGATOR, Role.OWNER),)


def test_the_log_counts_every_sum_that_is_opened(run):
    federation, run = run
    sums = Counter()
    for name, values in opened(run, "hub", "site01", 2):
        sums[name] += len(values)
    logged = Counter()
    for record in federation.logs["site01"]:
        logged[record["disclosure"]] += record["values"]
    logged["levels"] -= logged["tags"]  # the union, which is no sum
    assert sums == {name: logged[name] for name in sums}
    assert logged.keys() - sums.keys() == {"sizes", "tags", "columns"}
    assert sums["derivatives"] == 2 * (1 + 7 + 28)


def test_the_aggregator_sees_nothing_that_repeats_but_the_sizes(run):
    _, first = run
    frames = tables()
    frames["site01"]["y"] += frames["site01"]["age"]
    _, second = trained(frames)
    key = between(first, "site00", "site01")[0].payload[-32:]
    pairs = zip(between(first, "site01", "hub"), between(second, "site01", "hub"), strict=True)
    for one, other in pairs:
        assert (one.name, len(one.payload)) == (other.name, len(other.payload))
        assert key not in one.payload
        if one.name == "sizes":
            assert one.payload == other.payload
        else:
            pieces = [
                {m.payload[i : i + 12] for i in range(len(m.payload) - 11)} for m in (one, other)
            ]
            assert not pieces[0] & pieces[1]


def test_rare_levels_and_lone_values_are_in_no_message_and_no_sum(run):
    _, run = run
    seen = [message.payload for message in run.transcript]
    seen.append(run.results["site00"][0].model_dump_json().encode())
    seen.append(json.dumps(run.results["site00"][1]).encode())
    assert not any(secret.encode() in data for secret in SECRETS for data in seen)

    sums = opened(run, "hub", "site00", 2)
    lengths, weighted = [values for name, values in sums if name == "levels"][1:3]
    ward = pooled(tables())["ward"].value_counts().drop(SECRETS[1])
    spelled = {json.dumps((0, level)): count for level, count in ward.items()}
    assert sorted(lengths) == sorted(len(text) * count for text, count in spelled.items())
    assert sorted(weighted) == sorted(ord(c) * n for text, n in spelled.items() for c in text)
    # Only the three columns that are kept have their scales, means and deviations opened.
    assert [len(values) for name, values in sums if name == "moments"][:3] == [3, 3, 3]


def test_a_level_too_rare_at_every_site_is_not_even_hashed(run):
    _, run = run
    key = Key.from_bytes("rlwe", between(run, "site00", "site01")[0].payload)
    sent = next(m.payload for m in between(run, "site01", "hub") if m.name == "tags")
    wards = ("east", "west", "<i>south</i>")  # neither the rare ward, nor any patient
    assert sent == b"".join(
        sorted(key.derive("tag", json.dumps((0, w)).encode(), 16) for w in wards)
    )


def test_of_two_owners_each_can_work_out_the_others_sums_as_declared(run):
    federation, run = run
    total, own = (
        next(values for name, values in opened(run, *ends) if name == "derivatives")
        for ends in (("hub", "site00", 2), ("site00", "hub", 1))
    )
    hessian = ((total - own) * 2.0**-64).astype(float)[8:]
    frame = pooled(federation.frames)
    x = design(frame, run.results["site00"][0].coefficients)
    rows = np.column_stack([np.ones(600), (x - x.mean(axis=0)) / x.std(axis=0)])[400:]
    theirs = rows.T * frame["w"].to_numpy()[400:] @ rows / frame["w"].sum()
    np.testing.assert_allclose(hessian, theirs[np.triu_indices(7)], atol=1e-12)
    assert (
        "two owners learn each other's sums"
        in declared(load_job(federation.job).settings).caveats[0]
    )
