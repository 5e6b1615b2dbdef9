import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.samples import ok, problem


def operations(client):
    for path, methods in ok(client.get("/openapi.json"))["paths"].items():
        for method, operation in methods.items():
            yield method, re.sub(r"{\w+}", "example-xor", path.replace("{version}", "1")), operation


def test_the_examples_run_in_the_order_shown(client):
    ran = []
    for method, path, operation in operations(client):
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
        for example in body.get("examples", {}).values():
            ran.append(ok(client.request(method, path, json=example["value"])))
    assert len(ran) >= 7


def test_every_route_refuses_an_unknown_query_key(client):
    for method, path, _ in operations(client):
        response = client.request(method, path, params={"colour": "red"}, json={})
        assert response.status_code == (400 if path.startswith("/v2") else 422), path
        assert "`colour`" in response.text, path


def test_unknown_routes_and_methods_get_problem_json(client):
    problem(client.get("/nowhere"), 404)
    assert problem(response := client.get("/predict"), 405)["code"] == "wrong_method"
    assert response.headers["allow"] == "POST"


def test_the_pages_need_no_network(client):
    assets = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(assets) >= 2
    assert all("//" not in asset and client.get(asset).is_success for asset in assets)


@pytest.mark.slow
def test_replies_to_generated_requests_match_the_schema(start, tmp_path):
    server = start(max_work=1e9)
    conforming = ("status_code", "content_type", "response_schema")
    checks = ",".join(["not_a_server_error", *(f"{part}_conformance" for part in conforming)])
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    options = ["--seed=1", "--max-examples=8", "--phases=examples,fuzzing", f"--checks={checks}"]
    run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-6000:]
