"""A hub and its spokes: who is linked, who is told of a failure, and visitors that come and go."""

import queue

import pytest

from packfed.errors import InputError, JointError, PeerError
from packfed.net import Endpoint, connect, listed, rpc
from packfed.net.relay import Junction
from sites import PATIENCE, Sites, greet, in_background


class Star(Sites):
    def __init__(self, folder, spokes):
        super().__init__(folder, ["hub", *spokes], hub="127.0.0.1:0")

    def hub(self, work=greet, **settings):
        return self.start("hub", work, hub="hub", **settings)

    def spoke(self, me, work=greet, others=(), terms=None, wait=10 * PATIENCE, **settings):
        ends = {name: end for name, end in self.endpoints().items() if name in {me, "hub", *others}}
        # A spoke's own address is not used, even if its name is the lowest.
        ends[me] = Endpoint("127.0.0.1:0", ends[me].certificate)
        key = self.folder / f"{me}.key"

        def run():
            with connect(
                me, ends, key, terms or {}, wait, use_proxy=False, hub="hub", **settings
            ) as link:
                return work(link)

        return in_background(run)


def test_a_hundred_spokes_have_only_the_streams_that_are_named(tmp_path, monkeypatch):
    # These parties queue for one interpreter, so the last frames may be long in the relay.
    monkeypatch.setattr(rpc, "FLUSH_SECONDS", 2 * PATIENCE)
    monkeypatch.setattr(rpc, "SILENCE_SECONDS", 10 * PATIENCE)
    relays, join = [], Junction.join
    monkeypatch.setattr(Junction, "join", lambda *call: relays.append(1) or join(*call))
    first, *rest = names = [f"a{number:02}" for number in range(100)]
    star = Star(tmp_path, names)
    hub = star.hub(wait=10 * PATIENCE)
    leader = star.spoke(first, others=rest)
    spokes = [star.spoke(name, others=[first]) for name in rest]
    assert list(hub.result(10 * PATIENCE)) == names
    assert list(leader.result(10 * PATIENCE)) == [*rest, "hub"]
    assert all(list(spoke.result(10 * PATIENCE)) == [first, "hub"] for spoke in spokes)
    assert len(relays) == 2 * len(rest)


def test_those_that_come_after_a_failure_are_told(tmp_path):
    star, telling = Star(tmp_path, "abc"), queue.SimpleQueue()
    hub = star.hub(wait=10 * PATIENCE, on_telling=lambda error, whom: telling.put(whom))
    ragged = InputError("row 7", public_cause="its file is ragged")
    star.spoke("a", lambda link: link.close(ragged), others="bc", failure=ragged)
    assert telling.get(timeout=PATIENCE) == "b and c"
    with pytest.raises(PeerError, match="hub stopped: a stopped: its file is ragged"):
        star.spoke("b", others="a").result(PATIENCE)
    with pytest.raises(PeerError, match="cannot reach hub"):
        star.spoke("b", wait=0).result(PATIENCE)
    assert not hub.done()
    for party in star.spoke("c"), hub:
        with pytest.raises(PeerError, match="a stopped: its file is ragged"):
            party.result(PATIENCE)


def test_the_hub_needs_an_address(tmp_path):
    with pytest.raises(InputError, match=r"parties\.b has no address"):
        Sites(tmp_path, "ab", a="127.0.0.1:0").start("b", hub="b").result(PATIENCE)


def test_visitors_come_and_go_and_one_visits_failure_ends_no_other(tmp_path):
    def host(link):
        heard = []
        for _ in range(4):
            try:
                with link.next_visit(PATIENCE) as visit:
                    heard.append(greet(visit))
            except (PeerError, JointError) as error:
                heard.append(error.message)
        assert link.next_visit(0) is None
        return heard

    def leave(link):
        raise KeyboardInterrupt

    star = Star(tmp_path, "ab")
    hub = star.hub(host, visitors="ab")
    assert star.spoke("a").result(PATIENCE) == {"hub": b"hub"}
    assert isinstance(star.spoke("b", leave).exception(PATIENCE), KeyboardInterrupt)
    assert isinstance(star.spoke("b", terms={"x": 1}).exception(PATIENCE), JointError)
    assert star.spoke("a").result(PATIENCE) == {"hub": b"hub"}
    assert hub.result(PATIENCE) == [
        {"a": b"a"},
        "b stopped: it was interrupted",
        "the parties disagree: x is 1 at b but not set at hub",
        {"a": b"a"},
    ]


def test_the_hubs_failure_ends_the_visits_under_way_and_those_to_come(tmp_path):
    def host(link):
        link.next_visit(PATIENCE)
        raise JointError("too few rows")

    star = Star(tmp_path, "ab")
    hub = star.hub(host, visitors="ab", wait=10 * PATIENCE)
    for name in "ab":
        with pytest.raises(JointError, match="too few rows"):
            star.spoke(name).result(PATIENCE)
    assert isinstance(hub.exception(PATIENCE), JointError)


def test_a_long_list_of_names_is_cut():
    assert listed("abc") == "a and b and c"
    assert listed("abcdefghij") == "a, b, c, d, e and 5 others"
