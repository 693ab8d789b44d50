"""Training under a memory cap, and on a real Dask scheduler with worker processes."""

import os
import signal
import socket
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from scipy.special import expit
from threadpoolctl import threadpool_limits

from end_to_end.harness import Desk, parameters
from packfed.api import calls
from packfed.errors import InputError, PeerError
from packfed.he.rlwe import Rlwe
from packfed.job import load_job
from packfed.protocols import span_shares, transfers
from packfed.protocols.matching import match_ids
from packfed.runs.methods.direct import METHOD
from packfed.runs.outsize import cluster as on_dask
from packfed.runs.requests import Resources
from simulator import attempt, simulate

ROWS = 90_000  # two spans, once a quarter is held out


def large_tables():
    rng = np.random.default_rng(0)
    x, region = rng.normal(size=(3, ROWS)), rng.choice(["north", "south"], ROWS)
    labels = rng.random(ROWS) < expit(0.2 * x.sum(axis=0) + 0.3 * (region == "south"))
    ids, ratio = np.arange(ROWS), np.where(rng.random(ROWS) < 0.1, np.nan, x[2])
    bank = pd.DataFrame({"customer": ids, "default": labels, "income": x[0], "region": region})
    telco = pd.DataFrame({"subscriber": ids, "calls": x[1], "ratio": ratio})
    return {"bank": bank[:-50], "telco": telco[50:].sample(frac=1, random_state=0)}


def train(desk, out, **changes):
    """Each party's run.json. `changes` gives, by party, the arguments that differ."""

    def work(call):
        call = replace(call, data=desk.folder / f"{call.party}.parquet")
        call = replace(call, **changes.get(call.party, {}))
        return calls.train(call, desk.folder / out, lambda event: None)[call.party].run

    with threadpool_limits(1):  # BLAS rounds a sum by how it deals it among its threads
        return desk.here(work)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Two sites after a run in memory, in `run`."""
    with Desk(tmp_path_factory.mktemp("large")) as desk, pytest.MonkeyPatch.context() as patch:
        for name in "no_proxy", "NO_PROXY":
            patch.setenv(name, "*")
        desk.tables = large_tables()
        for party, frame in desk.tables.items():
            columns = {name: frame[name].tolist() for name in frame}
            pl.DataFrame(columns).write_parquet(desk.folder / f"{party}.parquet")
        desk.runs = train(desk, "run")
        yield desk


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    options |= {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with (
        LocalCluster(local_directory=str(tmp_path_factory.mktemp("dask")), **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cap_changes_no_bit_of_the_result(large):
    runs = train(large, "capped", bank={"memory": "1GB"}, telco={"memory": "1MB"})
    assert parameters(large, "capped") == parameters(large)
    for key in "data_hash", "metrics", "columns", "deviations", "gradient_norms":
        assert [run.get(key) for run in runs] == [run.get(key) for run in large.runs]
    assert runs[0]["warnings"] == []
    assert ["needs about" in warning for warning in runs[1]["warnings"]] == [True]


def test_a_worker_is_killed_during_a_pass(large, client, monkeypatch):
    """It dies holding a span, as the label holder's second task of a pass is given out."""
    submit, tasks, spans, seen, killed = on_dask.Cluster.submit, set(), [], [], []

    def killing(cluster, task, *arguments):
        future = submit(cluster, task, *arguments)
        tasks.add(task)
        if getattr(task, "func", None) is on_dask.apply:
            spans.append(future.key)
        # Only the label holder's thread multiplies rows.
        if task is span_shares._each and arguments[0] is span_shares._multiply_rows:
            seen.append(future.key)
        if seen[1:] == [future.key]:
            held = {worker: set(keys) & set(spans) for worker, keys in client.has_what().items()}
            fullest = max(held, key=lambda worker: len(held[worker]))
            assert held[fullest]
            killed.append(client.run(os.getpid, workers=[fullest])[fullest])
            os.kill(killed[0], signal.SIGKILL)
        return future

    monkeypatch.setattr(on_dask.Cluster, "submit", killing)
    own = {"scheduler": client.scheduler.address}
    runs = train(large, "cluster", bank=own, telco=own)
    client.wait_for_workers(2)
    assert len(killed) == 1
    assert transfers._deal in tasks
    np.testing.assert_allclose(parameters(large, "cluster"), parameters(large), atol=1e-5)
    assert runs[0]["metrics"]["auc"] == pytest.approx(large.runs[0]["metrics"]["auc"], abs=1e-5)
    assert runs[0]["columns"] == large.runs[0]["columns"]


def test_ids_are_matched_on_the_workers_though_one_is_killed(client, monkeypatch):
    ids = {"a": np.arange(140_000), "b": np.arange(50_000, 200_000)[::-1]}
    submit, steps = on_dask.Cluster.submit, Counter()

    def killing(cluster, task, *arguments):
        future = submit(cluster, task, *arguments)
        steps[step := arguments[1] if task is transfers._call else task] += 1
        if step == "tags" and steps[step] == 2:
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
        return future

    def party(name, link):
        with closing(on_dask.Cluster(client.scheduler.address)) as workers:
            own = pl.Series(ids[name]).cast(pl.String)
            return ids[name][match_ids(link.peers[0], own, workers=workers).rows]

    monkeypatch.setattr(on_dask.Cluster, "submit", killing)
    shared = simulate(**{name: partial(party, name) for name in ids}).results
    client.wait_for_workers(2)
    assert [steps[x] for x in (transfers._deal, "corrections", "tags", "compare")] == [6, 3, 3, 3]
    np.testing.assert_array_equal(shared["a"], shared["b"])
    np.testing.assert_array_equal(np.sort(shared["a"]), np.arange(50_000, 140_000))


def test_a_worker_that_meets_bad_bytes_blames_the_peer(client):
    def faulty(link):
        peer = link.peer("a")
        peer.send("count", b'{"ids": 20000}')
        peer.send("preference", b'{"thin_link": false, "lot": "%s"}' % (b"0" * 32))
        peer.send("choices", b"\xff" * 16384)
        for due in ("count", "preference", "offer", "more"):
            peer.receive(due, 100)

    with closing(on_dask.Cluster(client.scheduler.address)) as workers:
        ids = pl.Series(["x"])
        run = attempt(a=lambda link: match_ids(link.peer("b"), ids, workers=workers), b=faulty)
    with pytest.raises(PeerError, match=r"^b .*not a valid ristretto255 element"):
        raise run.errors["a"]


def test_a_task_that_is_run_again_repeats_no_mask():
    scheme, factors = Rlwe("auto"), np.ones((2, 100), np.int64)
    secret = span_shares._secret_for(scheme, "rowwise", (2,), bytes(32))
    public = bytes(secret.plan.derive_keys(bytes(32))[1])
    keyed = span_shares._public_for(scheme, "rowwise", (2,), public)
    requests = [span_shares._encrypt(secret, factors) for _ in range(2)]
    answers = [span_shares._multiply_rows(keyed, requests[0], [factors])[0] for _ in range(2)]
    assert len({*requests, *answers[0], *answers[1]}) == 6
    for reply, share in answers:
        total = secret.plan.decrypt(secret.key, reply, 100) + scheme.modulus.load(share, 100)
        assert set(total.centred()) == {2}


def test_a_dask_frame_is_read_as_its_file_is(large, client):
    pytest.importorskip("pyarrow")
    from dask.dataframe import from_pandas

    job, resources = load_job(large.folder / "job.toml"), Resources(None, client.scheduler.address)
    frame = from_pandas(large.tables["bank"], npartitions=3)
    tables = [
        METHOD.read_training(source, job, "bank", resources)
        for source in (frame, large.folder / "bank.parquet")
    ]
    assert tables[0].digest() == tables[1].digest()
    for table in tables:
        table.features.place.close()
    with pytest.raises(InputError, match="needs a scheduler"):
        METHOD.read_training(frame, job, "bank", Resources())


def test_what_a_cluster_cannot_do_is_refused(desk, monkeypatch):
    monkeypatch.setattr(on_dask, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        resources = Resources(None, f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        for settings, words in [
            ("", "cannot use the Dask scheduler at tcp://127.0.0.1"),
            ("l2 = 0\nstandard_errors = true", "standard errors does not run on a Dask cluster"),
        ]:
            desk.write_job(settings=settings)
            job = load_job(desk.folder / "job.toml")
            with pytest.raises(InputError, match=words):
                METHOD.read_training(desk.folder / "bank.csv", job, "bank", resources)


def test_the_estimate_of_traffic_is_near_a_runs(large, trained):
    for desk in large, trained:
        runs = [desk.json(f"run/{party}/run.json") for party in ("bank", "telco")]
        widths = {run["party"]: len(run["deviations"]) for run in runs}
        job = load_job(desk.folder / "job.toml")
        estimate = METHOD.estimate(job, "bank", runs[0]["rows"], widths)
        assert 1 / 4 < estimate.traffic / sum(run["bytes_sent"]["train"] for run in runs) < 4
