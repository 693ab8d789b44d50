"""One party is a process of its own, so that it can be killed, frozen or interrupted."""

import contextlib
import signal
import subprocess
import sys
import threading

import pytest

from packfed.net import rpc
from sites import PATIENCE

pytestmark = pytest.mark.usefixtures("short_silence")

PARTY = """
import ctypes, sys, time
from pathlib import Path
from packfed.net import Endpoint, connect, rpc

rpc.PING_SECONDS, rpc.SILENCE_SECONDS = {ping}, {silence}
bank, telco = Endpoint({address!r}, Path("bank.crt")), Endpoint(None, Path("telco.crt"))
endpoints = dict(bank=bank, telco=telco)
try:
    with connect(
        {me!r}, endpoints, Path("{me}.key"), dict(), on_listening=lambda p: print(p, flush=True)
    ) as link:
        link.peers[0].send("ready", b"")
        {work}
except KeyboardInterrupt:
    sys.exit(130)
"""


@contextlib.contextmanager
def facing(sites, remote, work):
    """The process of `remote`, doing `work`, and the other party, waiting for its answer."""
    ready = threading.Event()

    def wait_for_answer(link):
        link.peer(remote).receive("ready", 0)
        ready.set()
        return link.peer(remote).receive("answer", 10)

    if remote == "telco":
        local = sites.start("bank", wait_for_answer)
    times = {"ping": rpc.PING_SECONDS, "silence": rpc.SILENCE_SECONDS}
    code = PARTY.format(me=remote, address=sites.addresses["bank"], work=work, **times)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=sites.folder, **pipes) as process:
        try:
            if remote == "bank":
                sites.addresses["bank"] = f"127.0.0.1:{int(process.stdout.readline())}"
                local = sites.start("telco", wait_for_answer)
            assert ready.wait(PATIENCE)
            yield process, local
        finally:
            process.kill()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("remote", ["bank", "telco"])
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_peer_is_named(sites, remote, fate):
    with facing(sites, remote, "time.sleep(60)") as (process, local):
        process.send_signal(fate)
        assert local.exception(PATIENCE).message.startswith(f"lost {remote}:")


@pytest.mark.parametrize("remote", ["bank", "telco"])
def test_an_interrupted_peer_says_so_and_exits(sites, remote):
    with facing(sites, remote, "link.peers[0].receive('never', 0)") as (process, local):
        process.send_signal(signal.SIGINT)
        assert local.exception(PATIENCE).message == f"{remote} stopped: it was interrupted"
        assert process.wait(PATIENCE) == 130


@pytest.mark.parametrize("remote", ["bank", "telco"])
def test_a_slow_peer_is_waited_for_even_if_it_holds_pythons_lock(sites, remote):
    work = "time.sleep(0.2); ctypes.PyDLL(None).sleep(4); link.peers[0].send('answer', b'42')"
    with facing(sites, remote, work) as (process, local):
        assert local.result(PATIENCE) == b"42"
        assert process.wait(PATIENCE) == 0
