import os

import pytest

from packfed.net import rpc
from sites import Sites


@pytest.fixture(autouse=True)
def no_proxy_settings(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def sites(tmp_path):
    return Sites(tmp_path, ["bank", "telco"], bank="127.0.0.1:0")


@pytest.fixture
def short_silence(monkeypatch):
    monkeypatch.setattr(rpc, "PING_SECONDS", 0.2)
    monkeypatch.setattr(rpc, "SILENCE_SECONDS", 2.0)
