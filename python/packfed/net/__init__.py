"""The link between parties: named messages over mutually authenticated connections."""

from packfed.net.connection import Endpoint, connect, listed
from packfed.net.identity import Identity, keygen
from packfed.net.link import Link
from packfed.net.peer import Peer
from packfed.net.records import Record

__all__ = ["Endpoint", "Identity", "Link", "Peer", "Record", "connect", "keygen", "listed"]
