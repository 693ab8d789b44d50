import os
from functools import partial

import pytest

from packfed.errors import InputError, PeerError
from packfed.runs.events import Note
from packfed.runs.processes import run_side_by_side
from runs.party_tasks import die, fail, greet, linger


def ignore(party, event):
    pass


def test_each_party_has_its_own_process_and_is_heard():
    heard = {}
    pids = run_side_by_side({"a": partial(greet, "x"), "b": partial(greet, "y")}, heard.__setitem__)
    assert len({os.getpid(), pids["a"], pids["b"]}) == 3
    assert heard == {"a": Note("x"), "b": Note("y")}


def test_the_cause_wins_over_an_earlier_blame():
    tasks = {
        "a": partial(fail, PeerError("b stopped"), 0),
        "b": partial(fail, InputError("bad cell", "mend it"), 0.5),
    }
    with pytest.raises(InputError, match="bad cell\nhint: mend it"):
        run_side_by_side(tasks, ignore)


def test_a_killed_party_is_named():
    with pytest.raises(PeerError, match="b's process was ended by signal 9"):
        run_side_by_side({"a": linger, "b": die}, ignore)


def test_a_bug_keeps_its_trace():
    with pytest.raises(RuntimeError, match="a: KeyError: 'k'") as caught:
        run_side_by_side({"a": partial(fail, KeyError("k"), 0)}, ignore)
    assert "party_tasks.py" in caught.value.__notes__[0]


def test_an_interrupt_ends_the_children():
    pids = []

    def interrupt(party, event):
        pids.append(int(event.text))
        if len(pids) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_side_by_side({"a": linger, "b": linger}, interrupt)
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
