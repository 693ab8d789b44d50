import random
from functools import partial

import pytest

from packfed.errors import MalformedError, PeerError
from packfed.net import frames, handshake
from packfed.net.channel import WINDOW, Channel, Switchboard
from packfed.net.frames import CHUNK, Abort, Credit, Done, More, Stalled, Start
from packfed.net.records import decode_array

FULL = memoryview(bytes(CHUNK))
SAMPLES = [
    Start("train/é", 3, memoryview(b"abc")),
    More(memoryview(b"abc")),
    Credit(7),
    Stalled(),
    Abort(fault="joint", message="no shared ids", hint="look"),
    Done(),
]


@pytest.mark.parametrize("frame", SAMPLES)
def test_frames_round_trip(frame):
    assert frames.decode(frames.encode(frame)) == frame


def mutations(seeds, count):
    rng = random.Random(0)
    for _ in range(count):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        yield bytes(data)


@pytest.mark.parametrize(
    ("decode", "seeds"),
    [
        (frames.decode, [frames.encode(frame) for frame in SAMPLES]),
        (
            handshake.decode_greeting,
            [handshake.greeting("a", {"b": [1.5, {"c": None}]}), b'{"wire":' + b"[" * 5000],
        ),
        (partial(decode_array, float, (2, 1)), [bytes(16), b"\xff" * 16]),
    ],
)
def test_a_decoder_accepts_mutated_bytes_or_calls_them_malformed(decode, seeds):
    outcomes = set()
    for data in mutations(seeds, 3000):
        try:
            decode(data)
            outcomes.add("accepted")
        except MalformedError:
            outcomes.add("malformed")
    assert outcomes == {"accepted", "malformed"}


@pytest.mark.parametrize(
    ("sequence", "cause"),
    [
        ([More(FULL)], "out of order"),
        ([Start("x", 2 * CHUNK, FULL)] * 2, "out of order"),
        ([Done(), SAMPLES[0]], "out of order"),
        ([Start("x", CHUNK + 1, FULL), More(FULL)], "disagrees with its message's length"),
        ([Start("x", 2, FULL)], "disagrees with its own lengths"),
        ([Start("x", CHUNK + 1, FULL), Done()], "cut short"),
        ([Credit(1)], "credit for more"),
        ([Start("x", 2**63, FULL), *[More(FULL)] * (WINDOW // CHUNK)], "more was sent"),
        ([Start("x", 0, FULL[:0])] * (WINDOW // 512), "more was sent"),
    ],
)
def test_frames_that_break_the_rules_fail_the_link(sequence, cause):
    channel = Channel(Switchboard(), "telco")
    for frame in sequence:
        channel.feed(frames.encode(frame))
    with pytest.raises(PeerError, match=f"^telco sent a malformed message: .*{cause}"):
        channel.receive("x", 2**64)
