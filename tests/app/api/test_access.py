import os
import socket
import stat
import subprocess

import httpx
import psutil
import pytest

from app.api import socket_owner
from tests.samples import ok, predict, problem, quick, train
from tests.server import eventually

NOT_LOCAL = [
    {"Host": "models.example.com"},
    {"Host": "localhost.example.com"},
    {"Origin": "https://example.com"},
    {"Origin": "http://localhost:1"},
    {"Origin": "null"},
    {"Forwarded": "for=192.0.2.1"},
    {"X-Forwarded-For": "127.0.0.1"},
    {"X-Forwarded-Proto": "https"},
    {"X-Real-IP": "127.0.0.1"},
    {"Via": "1.1 proxy"},
]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize("headers", NOT_LOCAL)
def test_all_but_a_local_user_need_the_generated_key(server, client, headers):
    for path in ("/models", "/metrics", "/jobs", "/nowhere"):
        response = client.get(path, headers=headers)
        assert "api-key" in problem(response, 401)["detail"]
    problem(client.post("/predict", json={}, headers=headers), 401)
    assert response.headers["www-authenticate"] == "Bearer"
    ok(
        client.get(
            "/models", headers=headers | bearer((server.store / "api-key").read_text().strip())
        )
    )


@pytest.mark.slow
def test_a_shown_key_gives_its_own_rights_even_to_the_services_user(start):
    client = start(predict_key="predict-secret").client
    train(client, quick("m"))
    problem(client.delete("/models/m", headers=bearer("predict-secret")), 403)
    problem(client.get("/models", headers=bearer("wrong")), 401)
    ok(client.get("/v2/models/m/ready", headers=bearer("predict-secret")))


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells")
@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2"])
def test_a_socket_has_an_owner_only_while_it_is_held(host):
    with socket.create_server((host, 0)) as listener:
        with socket.create_connection(listener.getsockname()) as connection:
            ends = connection.getsockname(), connection.getpeername()
            assert socket_owner.owners_are_known()
            assert socket_owner.owner(*ends) == os.geteuid()
        assert socket_owner.owner(*ends) is None
        assert socket_owner.owner(listener.getsockname(), (host, 1)) is None


@pytest.mark.slow
def test_another_user_of_the_machine_needs_the_key(server):
    def status(*options):
        as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        command = ["sudo", "--non-interactive"] * bool(os.geteuid()) + as_nobody
        command += ["curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}"]
        run = subprocess.run([*command, *options, f"{server.url}/models"], capture_output=True)
        return run.stdout or pytest.skip("cannot become another user")

    assert status() == b"401"
    key = (server.store / "api-key").read_text().strip()
    assert status("-H", f"Authorization: Bearer {key}") == b"200"


def test_the_services_own_page_is_local(server, client):
    ok(client.get("/models", headers={"Origin": server.url}))


@pytest.mark.parametrize(
    "path", ["/", "/docs", "/openapi.json", "/health", "/health/ready", "/v2/health/live"]
)
def test_health_and_pages_are_open(client, path):
    assert client.get(path, headers=NOT_LOCAL[0]).status_code == 200


def test_the_generated_key_is_private_lasting_and_not_logged(start):
    with start() as first:
        file = first.store / "api-key"
        key = file.read_text().strip()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert str(file) in first.log
        assert key not in first.log
    ok(start().client.get("/models", headers=NOT_LOCAL[0] | bearer(key)))


def test_set_keys_bind_everyone_and_the_predict_key_only_predicts(start):
    server = start(api_key="main-secret", predict_key="predict-secret")
    train(server.client, quick("m"))
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        assert "MOONFIT_API_KEY" in problem(client.get("/models"), 401)["detail"]
        problem(client.get("/models?key=main-secret", headers=bearer("main-secre")), 401)
        client.headers.update(bearer("predict-secret"))
        predict(client, "m")
        ok(client.get("/v2/models/m/ready"))
        problem(client.post("/predict", json={"model": "m", "X": [["secret-cell", 1]]}), 422)
        for method, path in [
            ("POST", "/train"),
            ("DELETE", "/models/m"),
            ("GET", "/models/m/export"),
        ]:
            problem(client.request(method, path), 403)
    eventually(lambda: "/models/m/export" in server.log)
    assert "secret" not in server.log.replace(str(server.store), "")


def test_cors_is_for_named_origins_alone(client, start):
    def allowed(client, origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return client.options("/predict", headers=asking).headers.get("access-control-allow-origin")

    named = start(cors_origins="https://a.example, https://b.example", auth="off").client
    assert allowed(named, "https://b.example") == "https://b.example"
    assert allowed(named, "https://c.example") is allowed(client, "https://b.example") is None
    ok(named.get("/models", headers=NOT_LOCAL[0]))
