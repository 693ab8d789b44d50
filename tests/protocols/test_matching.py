import numpy as np
import polars as pl
import pytest

from packfed._core import psi
from packfed.errors import PeerError
from packfed.protocols.matching import match_ids
from simulator import attempt, simulate


def holder(ids, *progress):
    return lambda link: match_ids(link.peers[0], pl.Series(ids, dtype=pl.String), *progress)


def numbered(start, stop, seed=0):
    return [f"id-{i}" for i in np.random.default_rng(seed).permutation(range(start, stop))]


def sent(run, sender, name):
    return b"".join(m.payload for m in run.transcript if (m.sender, m.name) == (sender, name))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([], []),
        ([], ["a"]),
        (["a"], ["a"]),
        (["a", "b"], ["c"]),
        (["007", "7", "", "ab", "c", "\0", "é", "李雷"], ["李雷", "7", "a", "bc", "", "e\u0301"]),
        (["x" * 5000, "9007199254740993"], ["9007199254740992", "x" * 5000, "x" * 4999]),
        (numbered(0, 8193), numbered(8000, 8300)),
        (numbered(0, 8192), numbered(8191, 8193)),
        ([], numbered(0, 10_000)),
        (numbered(0, 10_000), numbered(5000, 15_000, 1)),
        (numbered(0, 140_000), numbered(139_990, 140_010)),
        (numbered(0, 66_000), numbered(30_000, 100_000)),
    ],
)
def test_both_parties_get_the_shared_ids_in_one_order(ours, theirs):
    a, b = map(simulate(a=holder(ours), b=holder(theirs)).results.get, "ab")
    shared = [ours[row] for row in a.rows]
    assert shared == [theirs[row] for row in b.rows]
    assert sorted(shared) == sorted(set(ours) & set(theirs))
    assert (a.peer_count, b.peer_count) == (len(theirs), len(ours))


def test_the_order_follows_from_the_shared_ids_alone():
    def order(ours, theirs):
        return [ours[row] for row in simulate(a=holder(ours), b=holder(theirs)).results["a"].rows]

    first = order(numbered(0, 200, 1), numbered(100, 300, 2))
    assert first == order(numbered(50, 200, 3), numbered(100, 210, 4))
    assert first != sorted(first)
    assert first == order(numbered(0, 200), numbered(100, 70_000))  # by oblivious transfer


def test_ids_that_are_neighbours_in_that_order_match_like_any_others():
    ids = numbered(0, 140_000)
    first = [ids[row] for row in simulate(a=holder(ids), b=holder(ids)).results["a"].rows[:20_000]]
    assert simulate(a=holder(ids), b=holder(first)).results["b"].rows.tolist() == [*range(20_000)]


def test_transfers_are_fresh_padded_and_shuffled():
    ids = numbered(0, 70_000)
    others = [ids[:20_000], [3 * i for i in ids[:20_000]]]
    runs = [simulate(a=holder(ids), b=holder(other)) for other in others]
    for sender in "ab":
        one, two = (
            [(m.name, len(m.payload)) for m in run.transcript if m.sender == sender] for run in runs
        )
        assert one == two
    for sender, name in [("b", "corrections"), ("a", "tags")]:
        words = np.frombuffer(b"".join(sent(run, sender, name) for run in runs), "<u8")
        assert len(np.unique(words)) >= len(words) - 1  # an empty bin or padding would repeat
        assert abs(np.bitwise_count(words).mean() - 32) < 0.1  # over ten deviations

    again = simulate(a=holder(ids), b=holder(others[0]))
    first, second = (
        np.unpackbits(np.frombuffer(sent(run, "b", "verdicts"), np.uint8))
        for run in (runs[0], again)
    )
    assert first.sum() == second.sum() == 20_000
    assert (first & second).sum() < 7000  # 5,500 by chance


def test_a_party_on_a_thin_link_gets_the_way_that_sends_less(monkeypatch):
    parties = {"a": holder(numbered(0, 10_000)), "b": holder(numbered(9000, 19_000))}
    usual = simulate(**parties)
    monkeypatch.setenv("PACKFED_THIN_LINK", "1")
    thin = simulate(**parties)
    assert thin.results["a"].rows.tolist() == usual.results["a"].rows.tolist()
    less, more = (sum(len(m.payload) for m in run.transcript) for run in (thin, usual))
    assert less < 0.8 * more


def test_messages_are_fresh_and_their_sizes_depend_on_the_counts_alone():
    ids = numbered(0, 100)
    runs = [simulate(a=holder(ids), b=holder(other)) for other in (ids, [3 * i for i in ids])]
    for sender in "ab":
        one, two = (
            [(m.name, len(m.payload)) for m in run.transcript if m.sender == sender] for run in runs
        )
        assert one == two == [("count", 11), ("blinded", 3200), ("tags", 700)]
    points = b"".join(sent(run, sender, "blinded") for run in runs for sender in "ab")
    assert len(np.unique(np.frombuffer(points, "V32"))) == 400


def test_the_place_of_a_match_says_nothing_of_the_peers_row_order():
    ids = numbered(0, 400)
    run = simulate(a=holder(ids), b=holder(ids[:100]))
    of_a, of_b = (np.frombuffer(sent(run, sender, "tags"), "V7").tolist() for sender in "ba")
    places = [place for place, tag in enumerate(of_a) if tag in of_b]
    assert len(places) == 100
    assert abs(np.mean(places) - 199.5) < 70  # seven deviations; unshuffled, the mean is 49.5


def test_progress_reaches_the_total():
    seen = []
    simulate(a=holder(numbered(0, 30), lambda *pair: seen.append(pair)), b=holder(["x", "y"]))
    assert seen == [(30, 32), (32, 32)]


@pytest.mark.parametrize(
    ("count", "points", "cause"),
    [
        (psi.MAX_IDS + 1, b"", "less than or equal"),
        (-1, b"", "greater than or equal"),
        (9999, b"\1" * 32, "32 bytes in place of 262144"),
        (1, b"\1" * 64, "over the limit of 32"),
        (1, b"\xff" * 32, "not a valid ristretto255 element"),
    ],
)
def test_a_bad_count_or_block_is_blamed_on_the_peer(count, points, cause):
    def faulty(link):
        link.peer("a").send("count", b'{"ids": %d}' % count)
        link.peer("a").send("blinded", points)
        link.peer("a").receive("count", 100)
        link.peer("a").receive("blinded", 100)
        link.peer("a").receive("tags", 100)

    with pytest.raises(PeerError, match=f"^b .*{cause}"):
        raise attempt(a=holder(["x"]), b=faulty).errors["a"]


@pytest.mark.parametrize(
    ("thin", "name", "cause"),
    [
        (b"true", "blinded", "32 bytes in place of 262144"),
        (b"false", "choices", "in place of 16384"),
    ],
)
def test_a_huge_claimed_count_allocates_nothing(thin, name, cause):
    def faulty(link):
        peer = link.peer("a")
        peer.send("count", b'{"ids": %d}' % psi.MAX_IDS)
        peer.send("preference", b'{"thin_link": %s, "lot": "%s"}' % (thin, b"0" * 32))
        peer.send(name, b"\1" * 32)
        for due in ("count", "preference", "blinded" if name == "blinded" else "offer", "more"):
            peer.receive(due, 100)

    with pytest.raises(PeerError, match=f"^b .*{cause}"):
        raise attempt(a=holder(["x"]), b=faulty).errors["a"]


@pytest.mark.parametrize("ids", [["x", "x"], ["x", None]])
def test_repeats_and_nulls_are_never_sent(ids):
    run = attempt(a=holder(ids), b=holder(["x"]))
    assert "distinct" in str(run.errors["a"])
    assert sent(run, "a", "blinded") == b""
