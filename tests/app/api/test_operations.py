import json
import subprocess
import sys

import pytest

from app.settings import Settings
from tests.samples import metric, predict, problem, quick, train
from tests.server import MOONFIT, environment, eventually


def test_metrics_count_requests_rows_and_jobs_under_bounded_labels(client, name):
    counters = [
        ("moonfit_requests_total", {"route": "/predict", "status": "200"}),
        ("moonfit_request_duration_seconds_count", {"route": "/predict"}),
        ("moonfit_predicted_rows_total", {}),
        ("moonfit_jobs_total", {"status": "succeeded"}),
    ]
    before = [metric(client, key, **labels) for key, labels in counters]
    train(client, quick(name))
    predict(client, name)
    for path in (f"/models/{name}", f"/{name}", f"/static/{name}"):
        client.get(path)
    after = [metric(client, key, **labels) for key, labels in counters]
    assert [new - old for old, new in zip(before, after, strict=True)] == [1, 1, 2, 1]
    assert f"/{name}" not in client.get("/metrics").text
    assert metric(client, "moonfit_requests_total", route="/models/{name}") >= 1


def test_each_request_is_logged_as_json_under_its_id(server, client, name):
    made = client.get("/models/%0Aforged").headers["x-request-id"]
    assert client.get("/health", headers={"X-Request-Id": name}).headers["x-request-id"] == name
    eventually(lambda: name in server.log)
    lines = {line.get("request_id"): line for line in map(json.loads, server.log.splitlines())}
    assert (lines[made]["path"], lines[made]["status"]) == ("/models/\nforged", 422)


def test_readiness_fails_without_the_store_and_liveness_does_not(start, tmp_path):
    server = start()
    server.store.rename(tmp_path / "unmounted")
    problem(server.client.get("/health/ready"), 503)
    assert server.client.get("/health/live").is_success


def test_uvicorn_can_run_the_factory(start):
    command = [sys.executable, "-m", "uvicorn", "app.main:create_app", "--factory", "--port=0"]
    client = start(command=command).client
    train(client, quick("m"))
    assert predict(client, "m")["predictions"] == [0, 1]


@pytest.mark.parametrize("setting", [{"port": "http"}, {"max_cells": 0}, {"auth": "maybe"}])
def test_a_bad_setting_stops_start_up_in_one_line(tmp_path, setting):
    env = environment(store=tmp_path, **setting)
    run = subprocess.run([MOONFIT, "serve"], env=env, capture_output=True, text=True, timeout=60)
    assert run.returncode != 0
    assert f"MOONFIT_{next(iter(setting)).upper()}" in run.stderr
    assert len(run.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu.max": "max 100000"}, 64),
    ],
)
def test_cores_follow_the_containers_quota(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for file, text in files.items():
        (tmp_path / file).write_text(text + "\n")
    monkeypatch.setattr("app.settings.CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert (Settings().cores, Settings().job_slots) == (cores, max(2, cores))
