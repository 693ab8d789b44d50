import errno
import json
import os

import pytest

from packfed import files
from packfed.errors import InputError


def test_json_round_trips_any_script(tmp_path):
    path = tmp_path / "model.json"
    files.write_json(path, {"収入": 0.1})
    assert json.loads(path.read_bytes()) == {"収入": 0.1}
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_keeps_the_old_file_and_leaves_no_draft(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text("old")

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"model\.json: no space left") as caught:
        files.write_atomically(path, "new")
    assert caught.value.public_cause == "its disk is full"
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_cannot_go_under_a_file(tmp_path):
    (tmp_path / "run").touch()
    with pytest.raises(InputError, match=r"cannot write .*bank: not a directory"):
        files.make_folder(tmp_path / "run" / "bank")
