"""Parties on real loopback connections, and a CONNECT proxy to put between them."""

import contextlib
import math
import socket
import socketserver
import threading
import time
from concurrent.futures import Future

from packfed.net import Endpoint, connect, keygen

PATIENCE = 30


def in_background(function):
    future = Future()

    def run():
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 - handed to the test
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def greet(link):
    return {peer.name: peer.exchange("hi", link.me.encode(), 100) for peer in link.peers}


class Sites:
    """Keys for `names`. A party started with an address ending in :0 gets its real port there."""

    def __init__(self, folder, names, **addresses):
        self.folder = folder
        self.addresses = {name: addresses.get(name) for name in names}
        for name in names:
            keygen(name, folder)

    def endpoints(self, **certificates):
        return {
            name: Endpoint(address, self.folder / f"{certificates.get(name, name)}.crt")
            for name, address in self.addresses.items()
        }

    def start(self, me, work=greet, certificates=None, **settings):
        """`certificates` maps parties to the key pairs that `me` believes to be theirs."""
        certificates, ready = certificates or {}, threading.Event()
        address = self.addresses[me] or ""

        def listening(port):
            self.addresses[me] = f"{address.rpartition(':')[0]}:{port}"
            ready.set()

        defaults = {"terms": {}, "wait": PATIENCE, "use_proxy": False, "on_listening": listening}
        key = self.folder / f"{certificates.get(me, me)}.key"
        endpoints = self.endpoints(**certificates)

        def run():
            with connect(me, endpoints, key, **defaults | settings) as link:
                return work(link)

        future = in_background(run)
        future.add_done_callback(lambda _: ready.set())
        if address.endswith(":0"):
            assert ready.wait(PATIENCE)
        return future


@contextlib.contextmanager
def reserved_port():
    """A loopback socket that is bound and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder, f"127.0.0.1:{holder.getsockname()[1]}"


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n"), b"")).decode()
        self.server.requests.append(head)
        if self.server.login not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        port = int(head.split()[1].rpartition(":")[2])
        try:
            upstream = socket.create_connection(("127.0.0.1", port))
        except OSError:
            self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return
        with upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            back = in_background(lambda: self.copy(upstream, self.connection))
            self.copy(self.connection, upstream)
            back.result()

    def copy(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.server.carried.append(data)
                time.sleep(len(data) / self.server.rate)
                self.server.flowing.wait()
                target.sendall(data)
        self.server.flowing.wait()
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def connect_proxy(login="", rate=math.inf):
    """Takes every host name to be loopback. Clearing `flowing` makes it a black hole."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        server.login, server.requests, server.carried = login, [], []
        server.rate = rate  # bytes a second
        server.flowing = threading.Event()
        server.flowing.set()
        server.address = f"127.0.0.1:{server.server_address[1]}"
        in_background(lambda: server.serve_forever(0.02))
        try:
            yield server
        finally:
            server.flowing.set()
            server.shutdown()
