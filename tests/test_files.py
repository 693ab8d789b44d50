import errno
import os

import pytest
from packfed import files
from packfed.errors import InputError


def test_json_round_trips_any_script(tmp_path):
    path = tmp_path / "model.json"
    files.write_json(path, {"収入": 0.1})
    assert files.read_json(path) == {"収入": 0.1}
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


@pytest.mark.parametrize("content", [b"", b'{"a": ', b"[1]", b"\xff\xfe\xfd", b"[" * 100_000])
def test_damaged_json_is_named(tmp_path, content):
    path = tmp_path / "run.json"
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        files.read_json(path)
