import shutil

import pytest

from end_to_end.harness import Desk, succeed


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")  # for parties that run in this process
    monkeypatch.setenv("NO_PROXY", "*")
    with Desk(tmp_path) as desk:
        yield desk


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Two sites after an undisturbed run, in `run`. Tests only read it."""
    with Desk(tmp_path_factory.mktemp("trained")) as desk:
        desk.ended = desk.both("train --out run")
        succeed(*desk.ended)
        yield desk


@pytest.fixture
def scorer(desk, trained):
    """A desk with its own copy of the trained model."""
    shutil.copytree(trained.folder / "run", desk.folder / "run")
    return desk
