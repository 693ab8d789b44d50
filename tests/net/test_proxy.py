import base64
import threading

import pytest

from packfed.errors import InputError, PeerError
from packfed.net import keygen, rpc
from packfed.net.address import parse_address, proxy_for
from sites import PATIENCE, connect_proxy, reserved_port


@pytest.mark.parametrize(("user", "login"), [("", b""), ("jo:p%40ss:word@", b"jo:p@ss:word")])
def test_a_dialler_goes_through_the_proxy_which_sees_only_tls(sites, monkeypatch, user, login):
    def work(link):
        return link.peers[0].exchange("x", b"confidential" * 10_000, 120_000)

    bank = sites.start("bank", work)
    target = sites.addresses["bank"]
    with connect_proxy(base64.b64encode(login).decode()) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{user}{proxy.address}")
        assert sites.start("telco", work, use_proxy=True).result(PATIENCE) == bank.result(PATIENCE)
    assert all(request.startswith(f"CONNECT {target} ") for request in proxy.requests)
    assert len(b"".join(proxy.carried)) > 240_000
    assert b"confidential" not in b"".join(proxy.carried)


@pytest.mark.parametrize(("no_proxy", "use_proxy"), [("127.0.0.1", True), ("", False)])
def test_the_proxy_can_be_bypassed(sites, monkeypatch, no_proxy, use_proxy):
    with connect_proxy() as proxy:
        for name in "HTTPS_PROXY", "https_proxy", "http_proxy", "grpc_proxy":
            monkeypatch.setenv(name, f"http://{proxy.address}")
        monkeypatch.setenv("NO_PROXY", no_proxy)
        sites.start("bank")
        assert sites.start("telco", use_proxy=use_proxy).result(PATIENCE) == {"bank": b"bank"}
    assert proxy.requests == []


def test_a_proxys_refusal_ends_the_wait_and_no_password_is_shown(sites, monkeypatch):
    with connect_proxy("right") as proxy, reserved_port() as (_, sites.addresses["bank"]):
        monkeypatch.setenv("HTTPS_PROXY", f"jo:hunter2@{proxy.address}")
        with pytest.raises(PeerError, match=r"cannot reach bank .* answers 407") as caught:
            sites.start("telco", use_proxy=True, wait=3600).result(PATIENCE)
    assert "hunter2" not in str(caught.value)


def test_a_bad_gateway_is_tried_again(sites, monkeypatch):
    with connect_proxy() as proxy, reserved_port() as (_, sites.addresses["bank"]):
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        with pytest.raises(PeerError, match="answers 502"):
            sites.start("telco", use_proxy=True, wait=1).result(PATIENCE)
    assert len(proxy.requests) > 1


def test_a_refused_certificate_is_recognised_through_the_proxy(sites, monkeypatch):
    keygen("other", sites.folder)
    bank = sites.start("bank")
    with connect_proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        with pytest.raises(PeerError, match="refused this party's certificate"):
            sites.start("telco", certificates={"telco": "other"}, use_proxy=True).result(PATIENCE)
    sites.start("telco")
    assert bank.result(PATIENCE) == {"telco": b"telco"}


@pytest.mark.usefixtures("short_silence")
@pytest.mark.parametrize("sender", ["bank", "telco"])
def test_a_slow_link_is_not_taken_for_a_dead_one(sites, monkeypatch, sender):
    def work(link):
        (peer,) = link.peers
        for _ in range(64):
            peer.send("x", bytes(1 << 16)) if link.me == sender else peer.receive("x", 1 << 16)
        return "done"

    monkeypatch.setattr(rpc, "IN_FLIGHT", 1 << 18)  # in step with the shorter silence
    with connect_proxy(rate=1.2e6) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        bank, telco = sites.start("bank", work), sites.start("telco", work, use_proxy=True)
        assert bank.result(PATIENCE) == telco.result(PATIENCE) == "done"


@pytest.mark.usefixtures("short_silence")
@pytest.mark.parametrize("size", [0, 20 << 20])
def test_a_black_hole_is_noticed_on_both_sides(sites, monkeypatch, size):
    def work(link):
        link.peers[0].exchange("go", b"", 0)
        if both.wait(PATIENCE) == 0:
            proxy.flowing.clear()
        both.wait(PATIENCE)
        link.peers[0].send("x", bytes(size))
        link.peers[0].receive("never", 0)

    both = threading.Barrier(2)
    with connect_proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        bank, telco = sites.start("bank", work), sites.start("telco", work, use_proxy=True)
        assert bank.exception(PATIENCE).message.startswith("lost telco")
        assert telco.exception(PATIENCE).message.startswith("lost bank")


@pytest.mark.parametrize(
    ("rules", "address", "exempt"),
    [
        ("*", "bank.example:1", True),
        ("x, .EXAMPLE", "bank.example:1", True),
        ("*.example", "bank.example:1", True),
        ("bank.example:1", "bank.example:1", True),
        ("bank.example:2", "bank.example:1", False),
        ("ank.example,,", "bank.example:1", False),
        ("10.0.0.0/8", "10.1.2.3:1", True),
        ("10.0.0.0/8,a/b", "192.0.2.1:1", False),
        ("::1", "[::1]:7401", True),
    ],
)
def test_no_proxy_rules(monkeypatch, rules, address, exempt):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", rules)
    assert (proxy_for(parse_address(address)) is None) == exempt


@pytest.mark.parametrize("url", ["socks5://jo:hunter2@p:1", "http://p:x", "http://", "https://p"])
def test_an_unusable_proxy_setting_is_refused(monkeypatch, url):
    monkeypatch.setenv("HTTPS_PROXY", url)
    with pytest.raises(InputError, match="HTTPS_PROXY is not") as caught:
        proxy_for(parse_address("bank.example:1"))
    assert "hunter2" not in str(caught.value)
