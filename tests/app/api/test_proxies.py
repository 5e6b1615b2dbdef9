"""Behind a proxy, and a real nginx at that."""

import getpass
import shutil
import subprocess

import httpx
import pytest

from tests.samples import ok, problem, quick, train
from tests.server import eventually

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
CONFIGURATION = """
daemon off; user {user}; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen unix:{socket};
        location / {{ proxy_pass {url}; }}
        location /ml/ {{ proxy_pass {url}/; proxy_set_header X-Forwarded-Prefix /ml; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def proxied(server, tmp_path_factory):
    """A client of an nginx that runs as the service's own user, which is the hardest case."""
    if not NGINX:
        pytest.skip("needs nginx")
    folder = tmp_path_factory.mktemp("nginx")
    socket, file = folder / "socket", folder / "nginx.conf"
    file.write_text(CONFIGURATION.format(user=getpass.getuser(), socket=socket, url=server.url))
    transport = httpx.HTTPTransport(uds=str(socket))
    with (
        subprocess.Popen([NGINX, "-p", folder, "-c", file, "-e", "stderr"]) as nginx,
        httpx.Client(transport=transport, base_url="http://localhost", timeout=60) as client,
    ):
        try:
            eventually(socket.exists)
            yield client
        finally:
            nginx.terminate()


@pytest.mark.slow
def test_a_bare_proxy_pass_needs_the_key(client, proxied, name):
    train(client, quick(name))
    ok(proxied.get("/health"))
    problem(proxied.get(f"/models/{name}/export"), 401)
    problem(proxied.delete(f"/models/{name}"), 401)


@pytest.mark.slow
def test_every_address_holds_under_a_prefix(server, proxied, name):
    key = {"Authorization": f"Bearer {(server.store / 'api-key').read_text().strip()}"}
    location = proxied.post("/ml/train", json=quick(name), headers=key).headers["location"]
    assert location == f"/ml/models/{name}"
    followed = proxied.get(f"{location}/?version=1", headers=key, follow_redirects=True)
    assert (followed.url, ok(followed)["model"]) == (f"http://localhost{location}?version=1", name)
    assert ok(proxied.get("/ml/openapi.json"))["servers"] == [{"url": "/ml"}]
    request = {"model": name, "X": [[0, 1]] * 100_000}  # whose reply streams
    assert len(ok(proxied.post("/ml/predict", json=request, headers=key))["predictions"]) == 100_000


def test_a_final_slash_redirects_without_naming_a_scheme_or_a_host(client):
    assert client.get("/models/?limit=1").headers["location"] == "../models?limit=1"


def test_a_prefix_that_is_no_path_is_ignored(client):
    schema = ok(client.get("/openapi.json", headers={"X-Forwarded-Prefix": "//example.com"}))
    assert schema["servers"] == [{"url": "/"}]
