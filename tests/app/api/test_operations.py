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


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Writes the files of a cgroup tree, in which this process is in `/pods/ours`."""
    (tmp_path / "groups").write_text("4:memory:/pods/ours\n3:cpu,cpuacct:/pods/ours\n0::/pods/ours")
    monkeypatch.setattr("app.machine.CGROUP", tmp_path)
    monkeypatch.setattr("app.machine.OWN_GROUPS", tmp_path / "groups")
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)

    def write(files):
        for file, text in files.items():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "max 100000", "pods/ours/cpu.max": "400000 100000"}, 4),
        ({"cpu/pods/cpu.cfs_quota_us": 250000, "cpu/pods/cpu.cfs_period_us": 100000}, 3),
        ({"cpu.max": "max 100000"}, 64),
    ],
)
def test_cores_follow_the_containers_quota(container, files, cores):
    container(files)
    assert (Settings().cores, Settings().job_slots) == (cores, max(2, cores))


@pytest.mark.parametrize("file", ["pods/memory.max", "memory/memory.limit_in_bytes"])
@pytest.mark.parametrize("workers", [1, 4])
def test_all_processes_together_stay_under_the_containers_memory(container, file, workers):
    container({file: 10**9})
    settings = Settings(workers=workers)
    room = workers * (settings.room_for_workers + settings.room_for_models)
    assert room == pytest.approx(0.85e9)
