"""The first message each way: who speaks, in which wire version, about which job."""

import json
from collections.abc import Mapping

from pydantic import ConfigDict, JsonValue

from packfed._core import __version__
from packfed.errors import JointError
from packfed.net.records import Record, decode_record, encode_record, printable

# Raise it whenever a frame, a protocol's messages or a ciphertext's form changes.
WIRE_VERSION = 1

_DIFFERENCES_SHOWN = 3


class Version(Record):
    """The keys that every release's greeting has, whatever else it holds."""

    model_config = ConfigDict(extra="ignore")

    wire: int
    release: str


class Hello(Version):
    party: str
    terms: dict[str, JsonValue]


def greeting(party: str, terms: Mapping[str, object]) -> bytes:
    plain = json.loads(json.dumps(dict(terms), allow_nan=False))
    return encode_record(Hello(wire=WIRE_VERSION, release=__version__, party=party, terms=plain))


def decode_greeting(data: bytes) -> Version:
    """A `Hello`; from another wire version, whose form is unknown, only its `Version`."""
    version = decode_record(Version, data)
    return decode_record(Hello, data) if version.wire == WIRE_VERSION else version


def disagreement(own_greeting: bytes, peer: str, theirs: Version) -> JointError | None:
    """What keeps two parties from working together, in the same words on both sides."""
    ours = decode_record(Hello, own_greeting)
    if not isinstance(theirs, Hello):
        versions = " but ".join(
            f"{name} runs packfed {printable(side.release, 40)} (wire version {side.wire})"
            for name, side in sorted({ours.party: ours, peer: theirs}.items())
        )
        return JointError(printable(versions), "install the same release at every party")
    hint = "give every party the same job file, and run the same command"
    sides = sorted({ours.party: ours.terms, peer: theirs.terms}.items())
    (_, first), (_, second) = sides
    keys = [key for key in sorted(first | second) if first.get(key) != second.get(key)]
    if keys:
        named = "; ".join(
            f"{printable(key, 100)} is "
            + " but ".join(f"{_show(terms.get(key))} at {name}" for name, terms in sides)
            for key in keys[:_DIFFERENCES_SHOWN]
        )
        rest = len(keys) - _DIFFERENCES_SHOWN
        more = f"; and {rest:,} more" if rest > 0 else ""
        return JointError(f"the parties disagree: {named}{more}", hint)
    if theirs.party != peer:
        other = printable(theirs.party, 100)
        return JointError(f"the party that {ours.party} knows as {peer} runs as {other}", hint)
    return None


def _show(value: JsonValue) -> str:
    return "not set" if value is None else printable(json.dumps(value, ensure_ascii=False), 100)
