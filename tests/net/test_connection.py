import json
import socket
import threading
import time

import numpy as np
import pytest

from packfed.errors import InputError, JointError, PeerError
from packfed.net import handshake, keygen, probe, rpc
from packfed.net.address import default_binding, parse_address
from packfed.net.channel import WINDOW
from packfed.net.identity import TLS_NAME
from packfed.net.rpc import grpc
from sites import PATIENCE, Sites, greet, reserved_port


def finish(sites, bank):
    assert sites.start("telco").result(PATIENCE) == {"bank": b"bank"}
    assert bank.result(PATIENCE) == {"telco": b"telco"}


def test_messages_beyond_grpcs_caps_cross_both_ways_before_either_reads(sites):
    payload = np.random.default_rng(0).bytes(WINDOW + 12345)

    def work(link):
        (peer,) = link.peers
        for _ in range(3):
            peer.send("x", payload)
        return [peer.receive("x", len(payload)) == payload for _ in range(3)]

    parties = [sites.start(name, work) for name in ("bank", "telco")]
    assert [party.result(PATIENCE) for party in parties] == [[True] * 3] * 2


def test_a_party_may_leave_straight_after_sending(sites):
    bank = sites.start("bank", lambda link: link.peer("telco").send("x", bytes(WINDOW + 1)))
    telco = sites.start("telco", lambda link: len(link.peer("bank").receive("x", 2 * WINDOW)))
    assert (telco.result(PATIENCE), bank.result(PATIENCE)) == (WINDOW + 1, None)


def test_the_dialler_may_start_first_even_behind_a_forwarder_that_hangs_up(sites):
    with reserved_port() as (holder, sites.addresses["bank"]):
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        telco = sites.start("telco")
        holder.listen()
        for _ in range(4):
            holder.accept()[0].close()
    assert sites.start("bank").result(PATIENCE) == {"telco": b"telco"}
    assert telco.result(PATIENCE) == {"bank": b"bank"}


def test_the_wait_is_bounded(sites):
    with pytest.raises(PeerError, match=r"telco did not connect to port \d+ in 0.1 s"):
        sites.start("bank", wait=0.1).result(PATIENCE)
    with (
        reserved_port() as (_, sites.addresses["bank"]),
        pytest.raises(PeerError, match=r"cannot reach bank at 127.*: connection refused"),
    ):
        sites.start("telco", wait=0.1).result(PATIENCE)


@pytest.mark.parametrize(
    ("swapped", "cause"),
    [("bank", "shows a certificate other than"), ("telco", "refused this party's certificate")],
)
def test_a_wrong_certificate_stops_the_dialler_and_not_the_listener(sites, swapped, cause, capfd):
    (sites.folder / "other").mkdir()
    keygen(swapped, sites.folder / "other")
    bank = sites.start("bank")
    with pytest.raises(PeerError, match=f"^bank at .* {cause}"):
        sites.start("telco", certificates={swapped: f"other/{swapped}"}, wait=3600).result(PATIENCE)
    finish(sites, bank)
    assert capfd.readouterr() == ("", "")


def test_grpc_pins_the_listener_without_the_probe(sites, monkeypatch):
    keygen("other", sites.folder)
    bank = sites.start("bank")
    with monkeypatch.context() as patch:
        patch.setattr(probe, "probe", lambda address, *_: address)
        with pytest.raises(PeerError, match="CERTIFICATE_VERIFY_FAILED"):
            sites.start("telco", certificates={"bank": "other"}, wait=0).result(PATIENCE)
    finish(sites, bank)


def test_no_stranger_ends_a_run(sites):
    bank = sites.start("bank")
    address, root = sites.addresses["bank"], (sites.folder / "bank.crt").read_bytes()
    stranger = keygen("stranger", sites.folder)
    options = [("grpc.ssl_target_name_override", TLS_NAME)]
    for channel in [
        grpc.insecure_channel(address),
        grpc.secure_channel(address, grpc.ssl_channel_credentials(root), options),
        grpc.secure_channel(
            address,
            grpc.ssl_channel_credentials(root, stranger.key, stranger.certificate.pem),
            options,
        ),
    ]:
        talk = channel.stream_stream(f"/{rpc.SERVICE}/{rpc.METHOD}")
        with channel, pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            next(talk(iter([handshake.greeting("telco", {"job.l2": 2})])))
    with socket.create_connection(parse_address(address)) as noisy:
        noisy.sendall(b"GET / HTTP/1.1\r\n\r\n")
    with socket.create_connection(parse_address(address)):
        finish(sites, bank)


def test_a_second_copy_of_a_party_is_refused(sites):
    connected, tried = threading.Event(), threading.Event()

    def work(link):
        connected.set()
        tried.wait(PATIENCE)
        return greet(link)

    bank, telco = sites.start("bank"), sites.start("telco", work)
    connected.wait(PATIENCE)
    with pytest.raises(PeerError, match="telco is already connected"):
        sites.start("telco").result(PATIENCE)
    tried.set()
    assert bank.result(PATIENCE) == {"telco": b"telco"}
    assert telco.result(PATIENCE) == {"bank": b"bank"}


def test_a_difference_in_the_terms_is_named_on_both_sides(sites):
    bank = sites.start("bank", terms={"job.l2": 1.0, "names": ("a", "b"), "same": 1})
    telco = sites.start("telco", terms={"job.l2": 0.5, "names": ["a", "b"], "same": 1.0, "x": "y"})
    for party in bank, telco:
        assert isinstance(party.exception(PATIENCE), JointError)
        assert party.exception().message == (
            "the parties disagree: job.l2 is 1.0 at bank but 0.5 at telco; "
            'x is not set at bank but "y" at telco'
        )


@pytest.mark.parametrize(("current", "newer"), [("bank", "telco"), ("telco", "bank")])
def test_both_wire_versions_are_named(sites, monkeypatch, current, newer):
    greeting, disagreement = handshake.greeting, handshake.disagreement
    future = json.dumps({"wire": 99, "release": "9.0.0", "party": ["a new form"]}).encode()
    monkeypatch.setattr(
        handshake, "greeting", lambda me, terms: future if me == newer else greeting(me, terms)
    )
    monkeypatch.setattr(
        handshake,
        "disagreement",
        lambda own, *rest: None if own == future else disagreement(own, *rest),
    )
    parties = {name: sites.start(name) for name in ("bank", "telco")}
    error = parties[current].exception(PATIENCE)
    assert isinstance(error, JointError)
    assert f"{newer} runs packfed 9.0.0 (wire version 99)" in error.message
    assert f"(wire version {handshake.WIRE_VERSION})" in error.message


@pytest.mark.parametrize("failing", ["bank", "telco"])
def test_a_failure_overtakes_unread_messages(sites, failing):
    def work(link):
        (peer,) = link.peers
        peer.exchange("go", b"", 0)
        peer.send("x", bytes(2 * WINDOW))
        if link.me == failing:
            raise InputError("id 0041877 repeats", public_cause="an id repeats")
        while True:
            link.check()
            time.sleep(0.01)

    parties = {name: sites.start(name, work) for name in ("bank", "telco")}
    assert isinstance(parties.pop(failing).exception(PATIENCE), InputError)
    (other,) = parties.values()
    assert other.exception(PATIENCE).message == f"{failing} stopped: an id repeats"


def test_of_two_parties_with_addresses_the_lower_name_listens(tmp_path):
    sites = Sites(tmp_path, "abc", a="127.0.0.1:0", b="127.0.0.1:0")
    parties = [sites.start(name) for name in "abc"]
    assert ["".join(party.result(PATIENCE)) for party in parties] == ["bc", "ac", "ab"]


def test_a_party_cannot_use_anothers_certificate_and_an_absent_one_is_named(tmp_path):
    sites = Sites(tmp_path, "abc", a="127.0.0.1:0")
    sites.start("a", wait=3)
    with pytest.raises(PeerError, match="the certificate is c's"):
        sites.start("b", certificates={"b": "c", "c": "b"}).result(PATIENCE)
    with pytest.raises(PeerError, match="a stopped: c did not connect"):
        sites.start("b").result(PATIENCE)


def test_listen_overrides_the_address(sites):
    sites.addresses["bank"] = "bank.example:0"
    bank = sites.start("bank", listen="127.0.0.1:0")
    sites.addresses["bank"] = sites.addresses["bank"].replace("bank.example", "localhost")
    finish(sites, bank)


@pytest.mark.parametrize(
    ("address", "bound"),
    [
        ("bank.example:7401", "[::]:7401"),
        ("192.0.2.1:7401", "[::]:7401"),
        ("127.0.0.2:7401", "127.0.0.2:7401"),
        ("[::1]:7401", "[::1]:7401"),
        ("LocalHost:7401", "127.0.0.1:7401"),
    ],
)
def test_only_a_loopback_address_binds_loopback(address, bound):
    assert str(default_binding(parse_address(address))) == bound


def test_a_port_in_use_is_named(sites):
    first = sites.start("bank")
    with pytest.raises(InputError, match=r"cannot listen on 127.*: address already in use"):
        sites.start("bank").result(PATIENCE)
    finish(sites, first)


@pytest.mark.parametrize(
    ("me", "settings", "cause"),
    [
        ("bank", {"listen": "7401"}, "'7401' is not an address"),
        ("bank", {"listen": "localhost:70000"}, "is not an address"),
        ("telco", {"listen": "localhost:0"}, "no party dials telco"),
        ("bank", {"wait": float("nan")}, "--wait is nan"),
        ("bank", {"certificates": {"telco": "bank"}}, "have the same certificate"),
    ],
)
def test_bad_settings_are_refused(sites, me, settings, cause):
    with pytest.raises(InputError, match=cause):
        sites.start(me, **settings).result(PATIENCE)


def test_some_party_must_have_an_address(tmp_path):
    with pytest.raises(InputError, match="no party has an address"):
        Sites(tmp_path, "ab").start("a").result(PATIENCE)
