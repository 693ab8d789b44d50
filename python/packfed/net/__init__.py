"""The link between parties: named messages over mutually authenticated connections."""

from packfed.net.link import Link
from packfed.net.peer import Peer
from packfed.net.records import Record

__all__ = ["Link", "Peer", "Record"]
