"""What the service promises when processes die and disks fill."""

import itertools
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.samples import endless, job_when, metric, ok, predict, problem, quick, train
from tests.server import MOONFIT, environment, eventually, is_gone


def train_until_cut_off(client, name):
    acknowledged = []
    with suppress(httpx.TransportError):
        for seed in itertools.count():
            acknowledged.append(train(client, quick(name, seed, X_test=[[0, 1]])))
    return acknowledged


@pytest.mark.slow
def test_kill_9_loses_nothing_that_was_acknowledged(start):
    rng, acknowledged, jobs = random.Random(0), [], []
    for _ in range(4):
        server = start(max_running_jobs=4)
        jobs.append(job_when(server.client, train(server.client, endless("never")), "running"))
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(train_until_cut_off, server.client, name) for name in "aab"]
            eventually(lambda client=server.client: metric(client, "moonfit_jobs_total") > 1, 60)
            time.sleep(rng.uniform(0, 0.5))
            family = server.family()
            server.process.kill()
        acknowledged += [reply for client in clients for reply in client.result()]
        eventually(lambda family=family: all(map(is_gone, family)))

    client = start().client
    assert len({(r["model"], r["version"]) for r in acknowledged}) == len(acknowledged) > 0
    for reply in acknowledged:
        again = predict(client, reply["model"], [[0, 1]], version=reply["version"])
        assert again["probabilities"] == reply["probabilities"]
    for model in ok(client.get("/models"))["models"]:
        assert model["model"] in "ab"
        for version in model["versions"]:
            predict(client, model["model"], version=version)
    for job in jobs:
        assert job_when(client, job, "failed")["error"]["code"] == "server_stopped"


@pytest.mark.slow
def test_sigterm_finishes_requests_in_flight_and_fails_the_rest(start):
    server = start()
    client = server.client
    job = job_when(client, train(client, endless("never")), "running")
    with ThreadPoolExecutor() as pool:
        in_flight = pool.submit(train, client, endless("soon", wait=True, time_limit=1.5))
        eventually(lambda: len(ok(client.get("/jobs"))["jobs"]) == 2)
        family = server.family()
        server.process.terminate()
    assert in_flight.result()["version"] == 1
    assert server.process.wait(10) == 0
    eventually(lambda: all(map(is_gone, family)))
    client = start().client
    assert ok(client.get(f"/jobs/{job['id']}"))["status"] == "failed"
    predict(client, "soon")


@pytest.mark.slow
def test_sigterm_does_not_wait_for_a_long_training(start):
    server = start()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.client.post, "/train", json=endless("never", wait=True))
        eventually(server.workers)
        server.process.terminate()
        assert server.process.wait(10) == 0
    assert problem(waiting.result(), 503)["code"] == "server_stopped"


def test_a_killed_worker_fails_its_job_and_the_next_job_runs(start):
    server = start(max_running_jobs=1)
    doomed = job_when(server.client, train(server.client, endless("a")), "running")
    following = train(server.client, quick("b", wait=False))
    server.workers()[0].kill()
    assert "killed" in job_when(server.client, doomed, "failed")["error"]["detail"]
    job_when(server.client, following, "succeeded")


@pytest.mark.slow
def test_training_works_after_every_helper_process_is_killed(start):
    server = start()
    train(server.client, quick("a"))
    helpers = server.family()[1:]
    for process in helpers:
        process.kill()
    eventually(lambda: all(map(is_gone, helpers)))
    train(server.client, quick("b"))


@pytest.mark.skipif(not psutil.LINUX, reason="fills the store with prlimit")
@pytest.mark.parametrize("room", [0, 3000])
def test_a_full_store_is_named_and_harms_no_model(start, room):
    server = start()
    train(server.client, quick("m"))
    before, limit = predict(server.client, "m"), server.process.rlimit(psutil.RLIMIT_FSIZE)
    server.process.rlimit(psutil.RLIMIT_FSIZE, (room, limit[1]))
    assert (
        str(server.store)
        in problem(server.client.post("/train", json=quick("m", 1)), 503)["detail"]
    )
    assert predict(server.client, "m") == before
    server.process.rlimit(psutil.RLIMIT_FSIZE, limit)
    assert not list((server.store / ".drafts").iterdir())
    assert len(train(server.client, quick("m", 1))["versions"]) == 2


def test_an_unusable_store_stops_start_up_with_its_path_and_the_user_id(tmp_path):
    (tmp_path / "file").touch()
    store = tmp_path / "file" / "store"
    env = environment(store=store, port=0)
    run = subprocess.run([MOONFIT, "serve"], env=env, capture_output=True, text=True, timeout=60)
    assert run.returncode != 0
    assert f"{store} cannot be used by user id {os.getuid()}" in run.stderr
    assert "Traceback" not in run.stderr
