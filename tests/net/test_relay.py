"""Diallers that talk through the listener."""

import threading
import time

import numpy as np
import pytest

from packfed.errors import InputError, PeerError
from packfed.net import keygen
from packfed.net.channel import WINDOW
from packfed.net.relay import Junction
from sites import PATIENCE, Sites, connect_proxy, greet


@pytest.fixture
def three(tmp_path):
    return Sites(tmp_path, "abc", a="127.0.0.1:0")


def tap(monkeypatch, change):
    """Pass all that the listener relays through `change`."""
    join = Junction.join
    monkeypatch.setattr(Junction, "join", lambda *arguments: map(change, join(*arguments)))


@pytest.mark.parametrize("listeners", ["c", "db"])
def test_every_party_reaches_every_other(tmp_path, listeners):
    sites = Sites(tmp_path, "abcde", **dict.fromkeys(listeners, "127.0.0.1:0"))
    order = [*sorted(listeners), *(name for name in "abcde" if name not in listeners)]
    for me, party in {name: sites.start(name) for name in order}.items():
        assert party.result(PATIENCE) == {name: name.encode() for name in "abcde" if name != me}


def test_large_messages_cross_both_ways_after_the_listener_is_done(three):
    payload = np.random.default_rng(0).bytes(WINDOW + 12345)

    def work(link):
        return link.peers[1].exchange("x", payload, len(payload)) == payload

    parties = [three.start("a", lambda link: True), three.start("b", work), three.start("c", work)]
    assert all(party.result(PATIENCE) for party in parties)


def test_the_listener_carries_nothing_that_it_can_read(three, monkeypatch):
    carried, secret = [], b"a secret of b and c" * 1000
    tap(monkeypatch, lambda data: carried.append(data) or data)

    def work(link):
        return link.peers[1].exchange("private-step", secret, len(secret))

    terms = {"job.model": "linear"}
    three.start("a", lambda link: None, terms=terms)
    for party in [three.start(name, work, terms=terms) for name in "bc"]:
        assert party.result(PATIENCE) == secret
    seen = b"".join(carried)
    assert len(seen) > 2 * len(secret)
    assert not any(text in seen for text in (b"a secret", b"private-step", b"job.model"))


def test_an_altered_byte_is_noticed(three, monkeypatch):
    tap(monkeypatch, lambda data: data[:-1] + bytes([data[-1] ^ (len(data) > 9000)]))
    three.start("a", lambda link: None)
    three.start("b", lambda link: link.peer("c").send("x", bytes(10_000)))
    with pytest.raises(PeerError, match=r"what b \(through a\) sent was altered"):
        three.start("c", lambda link: link.peer("b").receive("x", 10_000)).result(PATIENCE)


@pytest.mark.parametrize(("doubter", "other"), ["bc", "cb"])
def test_diallers_pin_each_other_whomever_the_listener_admits(three, doubter, other):
    keygen("old", three.folder)
    parties = [three.start("a"), three.start(other)]
    with pytest.raises(PeerError, match=rf"^{other} \(through a\) shows a certificate other than"):
        three.start(doubter, certificates={other: "old"}).result(PATIENCE)
    for party in parties:
        with pytest.raises(PeerError, match="certificate"):
            party.result(PATIENCE)


@pytest.mark.parametrize("failing", "abc")
def test_a_failure_is_named_at_every_party(three, failing):
    def work(link):
        if link.me == failing:
            greet(link)
            raise InputError("id 0041877 repeats", public_cause="an id repeats")
        greet(link)
        link.peer(failing).receive("x", 0)

    parties = {name: three.start(name, work) for name in "abc"}
    assert isinstance(parties.pop(failing).exception(PATIENCE), InputError)
    for party in parties.values():
        assert party.exception(PATIENCE).message.endswith(f"{failing} stopped: an id repeats")


@pytest.mark.usefixtures("short_silence")
def test_a_party_that_is_cut_off_is_named_and_itself_names_the_listener(three, monkeypatch):
    greeted = threading.Barrier(4)

    def work(link):
        greet(link)
        greeted.wait(PATIENCE)
        while True:
            link.check()
            time.sleep(0.01)

    with connect_proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
        a, b, c = (three.start(name, work, use_proxy=name == "c") for name in "abc")
        greeted.wait(PATIENCE)
        proxy.flowing.clear()
        assert "lost c: " in a.exception(PATIENCE).message
        assert "lost c: " in b.exception(PATIENCE).message
        assert c.exception(PATIENCE).message.startswith("lost a: ")


def test_an_absent_dialler_is_named(three):
    a = three.start("a")
    for party in three.start("b", wait=0.3), a:
        with pytest.raises(PeerError, match=r"c did not connect through a in 0\.3 s"):
            party.result(PATIENCE)


def test_a_party_that_cannot_begin_tells_those_that_are_there(three):
    a = three.start("a")
    three.start("b", wait=0.3, failure=InputError("row 7", public_cause="its file is ragged"))
    with pytest.raises(PeerError, match="b stopped: its file is ragged"):
        a.result(PATIENCE)
