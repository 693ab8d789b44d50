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
        (psi.MAX_IDS, b"\1" * 32, "32 bytes in place of 262144"),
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


@pytest.mark.parametrize("ids", [["x", "x"], ["x", None]])
def test_repeats_and_nulls_are_never_sent(ids):
    run = attempt(a=holder(ids), b=holder(["x"]))
    assert "distinct" in str(run.errors["a"])
    assert sent(run, "a", "blinded") == b""
