"""Training on a real Dask scheduler with two worker processes."""

import os
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from distributed import Client

from tests.samples import endless, job_when, ok, predict, problem, quick, train
from tests.server import Server, dask_cluster, eventually


@pytest.fixture(scope="module")
def cluster():
    with dask_cluster(workers=2) as running:
        yield running


@pytest.fixture(scope="module")
def on_dask(cluster, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store"), dask_address=cluster.scheduler_address) as server:
        yield server.client


def busy(cluster):
    """The process ids of the workers that are running a task."""
    with cluster.get_client() as client:
        pids = client.run(
            lambda dask_worker: dask_worker.state.executing_count and psutil.Process().pid
        )
    return [pid for pid in pids.values() if pid]


def test_the_cluster_gives_the_result_and_the_errors_of_a_local_worker(on_dask, client, name):
    for each in (client, on_dask):
        train(each, quick(name, preset="balanced", network=None))
    assert predict(on_dask, name) == predict(client, name)
    bad = quick(name, y=[0] * 60)
    assert problem(on_dask.post("/train", json=bad), 422) == client.post("/train", json=bad).json()


def test_a_version_from_the_cluster_is_compared_with_the_live_one(on_dask, name):
    def request(seed):
        X = np.random.default_rng(seed).normal(size=(400, 2))
        return {"name": name, "X": X.tolist(), "y": X.prod(axis=1).tolist(), "preset": "fast"}

    train(on_dask, request(0))
    worse = train(on_dask, request(1) | {"network": {"epochs": 4}})
    assert worse["comparison"]["new"]["rmse"] > worse["comparison"]["live"]["rmse"]
    assert "live version" in worse["held_back"]


def test_a_worker_reuses_its_memory_from_step_to_step(on_dask, cluster, name):
    def page_faults():
        with cluster.get_client() as client:
            counts = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
        return sum(counts.values())

    X = np.random.default_rng(0).normal(size=(3000, 20))
    before = page_faults()
    train(on_dask, {"name": name, "X": X.tolist(), "y": X[:, 0].tolist()})
    assert page_faults() - before < 80_000  # over 200,000 under Dask's own setting


def test_progress_shows_and_cancel_frees_the_worker(on_dask, cluster, name):
    job = train(on_dask, endless(name, time_limit=200))
    eventually(lambda: (now := job_when(on_dask, job, "running"))["progress"] > 0 and now["curve"])
    assert busy(cluster)
    ok(on_dask.delete(f"/jobs/{job['id']}"))
    eventually(lambda: not busy(cluster))


@pytest.mark.slow
def test_a_job_whose_worker_is_killed_ends_in_exactly_one_version(on_dask, cluster, name):
    job = job_when(on_dask, train(on_dask, endless(name, time_limit=3)), "running")
    (pid,) = busy(cluster)
    psutil.Process(pid).kill()
    assert job_when(on_dask, job, "succeeded")["result"]["version"] == 1
    assert ok(on_dask.get(f"/models/{name}"))["versions"] == [1]


@pytest.mark.slow
def test_an_absent_scheduler_is_named(start):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        response = start(dask_address=address).client.post("/train", json=quick("m"))
    assert address in problem(response, 503)["detail"]


@pytest.fixture
def dask(tmp_path):
    """Starts the processes of a cluster one by one, as its commands do. `address` is its own."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def run(role, **variables):
        own = {"scheduler": ["--port", str(port)], "worker": [run.address, "--no-nanny"]}[role]
        command = [sys.executable, "-m", "dask", role, *own, *loopback]
        process = subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        with Client(run.address, timeout=60) as client:
            if role == "worker":
                eventually(lambda: process.pid in client.run(os.getpid).values(), 60, pause=0.2)
        return process

    run.address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as cleanup:
        yield run


@pytest.mark.slow
def test_a_job_that_no_worker_can_take_says_why(start, dask, tmp_path):
    dask("scheduler")
    client = start(dask_address=dask.address, dask_wait=1).client
    assert problem(client.post("/train", json=quick("m")), 503)["code"] == "no_workers"

    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "app.py").write_text("__version__ = '0.0.1'")
    dask("worker", PYTHONPATH=str(tmp_path / "old"))
    assert "has moonfit 0.0.1" in problem(client.post("/train", json=quick("m")), 503)["detail"]

    fit = dask("worker")
    assert [train(client, quick("m"))["version"] for _ in range(3)] == [1, 2, 3]
    job = job_when(client, train(client, endless("m")), "running")
    fit.kill()
    assert job_when(client, job, "failed")["error"]["code"] == "wrong_release"


@pytest.mark.slow
def test_progress_shows_after_a_restart_of_the_scheduler(start, dask):
    scheduler = dask("scheduler")
    client = start(dask_address=dask.address).client
    worker = dask("worker")
    train(client, quick("m"))
    for process in (scheduler, worker):
        process.kill()
        process.wait()
    dask("scheduler"), dask("worker")
    job = train(client, endless("m", time_limit=200))
    eventually(lambda: job_when(client, job, "running")["progress"] > 0)
