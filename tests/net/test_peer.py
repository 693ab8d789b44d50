import threading

import numpy as np
import pytest

from packfed.errors import InputError, JointError, MalformedError, PeerError
from packfed.net import Record
from packfed.net.channel import WINDOW
from packfed.net.frames import CHUNK
from simulator import attempt, simulate


class Bound(Record):
    value: float


def failing(error):
    def party(link):
        raise error

    return party


def waiting(link):
    return link.peer("a").receive("x", 10)


@pytest.mark.parametrize("size", [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, WINDOW + 5])
def test_messages_arrive_whole_under_their_scoped_names(size):
    payload = np.random.default_rng(size).bytes(size)

    def sender(link):
        link.peer("b").scope("train").scope(3).send("x", payload)
        return link.bytes_sent

    run = simulate(a=sender, b=lambda link: link.peer("a").scope("train").receive("3/x", size))
    assert run.results["b"] == payload
    assert run.transcript == [("a", "b", "train/3/x", payload)]
    assert size < run.results["a"] < size + 100


def test_records_and_arrays_cross():
    def party(value):
        def play(link):
            (peer,) = link.peers
            array = (value * np.arange(6.0).reshape(2, 3)).T
            return peer.exchange_record("r", Bound(value=value)), peer.exchange_array("a", array)

        return play

    record, array = simulate(a=party(0.1), b=party(1 / 3)).results["a"]
    assert record == Bound(value=1 / 3)
    assert np.array_equal(array, (1 / 3 * np.arange(6.0).reshape(2, 3)).T)


def decode_badly(peer):
    peer.receive("x", 10)
    with peer.blamed():
        raise MalformedError("residue 12345 is too large")


@pytest.mark.parametrize(
    ("payload", "read", "cause"),
    [
        (b"123", lambda peer: peer.receive("x", 2), "3 bytes .* limit of 2"),
        (b"", lambda peer: peer.receive("y", 2), '"x" in place of "y"'),
        (b'{"value": "1"}', lambda peer: peer.receive_record("x", Bound), "Bound.value"),
        (b'{"value": NaN}', lambda peer: peer.receive_record("x", Bound), "Bound.value"),
        (b"1234", lambda peer: peer.receive_array("x", float, (1,)), "4 bytes in place of 8"),
        (b"\xff" * 8, lambda peer: peer.receive_array("x", float, (1,)), "not finite"),
        (b"\x02", lambda peer: peer.receive_array("x", bool, (1,)), "neither 0 nor 1"),
        (b"", decode_badly, "residue 12345"),
        (b"", lambda peer: [peer.receive("x", 0), peer.receive("y", 0)], 'without sending "y"'),
    ],
)
def test_a_wrong_message_is_blamed_on_its_sender(payload, read, cause):
    run = attempt(
        a=lambda link: link.peer("b").send("x", payload), b=lambda link: read(link.peer("a"))
    )
    with pytest.raises(PeerError, match=f"^a .*{cause}"):
        raise run.errors["b"]
    assert run.errors["a"].message.startswith("b stopped")
    assert "12345" not in str(run.errors["a"])


@pytest.mark.parametrize("size", [1, 2 * WINDOW])
def test_a_message_that_is_never_read_fails_the_run(size):
    run = attempt(a=lambda link: link.peer("b").send("x", bytes(size)), b=lambda link: None)
    assert isinstance(run.errors["b"], PeerError)


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_parties_that_all_send_before_reading_do_not_deadlock(names):
    block = bytes(WINDOW // 2)

    def party(link):
        at = names.index(link.me)
        for _ in range(8):
            link.peer(names[(at + 1) % len(names)]).send("x", block)
        return sum(len(link.peer(names[at - 1]).receive("x", WINDOW)) for _ in range(8))

    assert set(simulate(**dict.fromkeys(names, party)).results.values()) == {4 * WINDOW}


def test_a_reader_that_first_waits_for_a_third_party_does_not_deadlock():
    block = bytes(WINDOW)

    def a(link):
        for _ in range(4):
            link.peer("b").send("x", block)
        link.peer("c").send("x", b"go")

    def b(link):
        link.peer("c").receive("x", 2)
        return [len(link.peer("a").receive("x", WINDOW)) for _ in range(4)]

    run = simulate(a=a, b=b, c=lambda link: link.peer("b").send("x", waiting(link)))
    assert run.results["b"] == [WINDOW] * 4


def test_a_sender_waits_for_a_busy_reader():
    block, sent, all_sent = bytes(CHUNK), [], threading.Event()
    count = 4 * WINDOW // CHUNK

    def sender(link):
        for _ in range(count):
            link.peer("b").send("x", block)
            sent.append(CHUNK)
        all_sent.set()

    def reader(link):
        all_sent.wait(0.5)
        ahead = sum(sent)
        for _ in range(count):
            link.peer("a").receive("x", CHUNK)
        return ahead

    assert simulate(a=sender, b=reader).results["b"] <= 2 * WINDOW


def test_one_thread_sends_while_another_receives():
    def asker(link):
        peer = link.peer("b")
        thread = threading.Thread(target=lambda: [peer.send("q", bytes([i])) for i in range(200)])
        thread.start()
        answers = b"".join(peer.receive("r", 1) for _ in range(200))
        thread.join()
        return answers

    def echo(link):
        for _ in range(200):
            link.peer("a").send("r", link.peer("a").receive("q", 1))

    assert simulate(a=asker, b=echo).results["a"] == bytes(range(200))


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (InputError("id 0041877 repeats", public_cause="an id repeats"), "an id repeats"),
        (InputError("id 0041877 repeats", "drop 0041877"), "its own input is at fault"),
        (KeyError("0041877"), "it met an unexpected error"),
        (KeyboardInterrupt(), "it was interrupted"),
        (InputError("", public_cause="\x1b[2J\nerror: \u202e"), "?[2J error: ?"),
    ],
)
def test_peers_learn_only_the_public_cause(error, told):
    run = attempt(a=failing(error), b=waiting)
    assert run.errors["a"] is error
    assert isinstance(run.errors["b"], PeerError)
    assert run.errors["b"].message == f"a stopped: {told}"
    assert "0041877" not in str(run.errors["b"])


def test_a_joint_error_is_raised_by_every_party_even_one_that_is_done():
    run = attempt(a=failing(JointError("no shared ids", "look")), b=waiting, c=lambda link: None)
    assert [(type(error), str(error)) for error in run.errors.values()] == [
        (JointError, "no shared ids\nhint: look")
    ] * 3
