"""Several servers on one store are one service."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.samples import endless, job_when, metric, ok, predict, problem, quick, train
from tests.server import eventually, is_gone

PROMISED_SECONDS = 1


@pytest.mark.slow
def test_replicas_share_versions_and_jobs(start, shared):
    first = start(**shared)
    one = first.client
    job = job_when(one, train(one, endless("long")), "running")
    two = start(**shared).client

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda client: train(client, quick("m")), [one, two] * 3))
    assert sorted(reply["version"] for reply in replies) == [1, 2, 3, 4, 5, 6]

    for version in (3, 2):
        ok(one.put("/models/m/live", json={"version": version}))
        time.sleep(PROMISED_SECONDS)
        assert predict(two, "m")["version"] == version
    ok(one.delete("/models/m"))
    time.sleep(PROMISED_SECONDS)
    problem(two.post("/predict", json={"model": "m", "X": [[0, 0]]}), 404)

    assert ok(two.get(f"/jobs/{job['id']}"))["status"] == "running"
    assert ok(two.delete(f"/jobs/{job['id']}"))["status"] == "cancelled"
    eventually(lambda: metric(one, "moonfit_jobs_total", status="cancelled") == 1)


@pytest.mark.slow
def test_loaded_models_answer_while_storage_is_down(start, bucket, seaweed):
    client = start(**bucket).client
    train(client, quick("m"))
    before = predict(client, "m")
    seaweed[0].suspend()
    try:
        with ThreadPoolExecutor() as pool:
            writing = pool.submit(client.post, "/train", json=quick("m"))
            while not writing.done():
                assert predict(client, "m") == before
                time.sleep(0.1)
        assert problem(writing.result(), 503)["code"] == "store_unavailable"
        assert predict(client, "m") == before
    finally:
        seaweed[0].resume()
    assert train(client, quick("m"))["version"] == predict(client, "m")["version"] == 2


@pytest.mark.slow
def test_worker_processes_add_up_their_metrics_and_die_with_their_supervisor(start):
    server = start(workers=2)
    eventually(lambda: server.log.count("startup complete") == 2)
    train(server.client, quick("m"))
    with httpx.Client(base_url=server.url, headers={"Connection": "close"}, trust_env=False) as new:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: predict(new, "m"), range(80)))
        eventually(lambda: server.log.count('"/predict"') == 80)  # each is counted, then logged
        assert {metric(new, "moonfit_predicted_rows_total") for _ in range(6)} == {160}
    family = server.family()
    server.process.kill()
    eventually(lambda: all(map(is_gone, family)))
