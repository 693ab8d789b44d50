"""The device under a whole job, and its absence."""

import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from end_to_end.harness import Desk, parameters
from packfed import devices
from packfed.api import calls
from packfed.errors import InputError
from packfed.he import MatVec


def test_one_partys_gpu_changes_nothing_in_the_model(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("NO_PROXY", "*")

    def train(out, device):
        def work(call):
            own = replace(call, device={"bank": device})
            return calls.train(own, tmp_path / out, lambda event: None)[call.party].run["warnings"]

        return [devices.EXPERIMENTAL in warnings for warnings in desk.here(work)]

    with Desk(tmp_path) as desk:
        desk.write_job(model="linear", label="income")
        assert train("here", "cpu") == [False, False]
        assert not gpu
        assert train("there", "cuda") == [True, False]
        assert "multiply_add" in gpu
        assert parameters(desk, "there") == parameters(desk, "here")


def no_driver():
    raise RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient")


@pytest.mark.parametrize(
    ("cupy", "cause"),
    [
        (None, "needs CuPy, which is not installed"),
        (
            SimpleNamespace(cuda=SimpleNamespace(runtime=SimpleNamespace(memGetInfo=no_driver))),
            "no GPU answers: cudaErrorInsufficientDriver",
        ),
    ],
)
def test_an_absent_gpu_is_a_clear_error(monkeypatch, cupy, cause):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    devices._cuda.cache_clear()
    with pytest.raises(InputError, match=cause):
        MatVec((2, 2), device="cuda")


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="there is no device 'gpu'"):
        MatVec((2, 2), device="gpu")


def test_the_benchmark_runs(gpu, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.gpu import paillier, rlwe

    with pytest.warns(UserWarning, match="experimental"):
        seconds = paillier("cuda", 2, 2) | rlwe("cuda", (4, 100))
    assert len(seconds) == 7
    assert {"powers", "products", "multiply_add"} <= gpu
