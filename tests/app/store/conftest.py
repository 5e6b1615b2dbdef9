import os
import secrets
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.server import eventually

KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}
PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """A real S3 server, as its process and the variables that reach it."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS (`weed`) on PATH")
    folder, ports = tmp_path_factory.mktemp("seaweed"), dict(zip(PORTS, free_ports(8), strict=True))
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 1024,
        "master.peers": "none",
        "s3.port.iceberg": 0,
    }
    command = ["weed", "server", "-s3", *(f"-{key}={value}" for key, value in options.items())]
    env = os.environ | KEYS
    process = psutil.Popen(
        command,
        cwd=folder,
        env=env,
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"

    variables = KEYS | {"AWS_ENDPOINT_URL": endpoint}

    def is_ready():
        with (
            suppress(httpx.TransportError, BaseError, FileNotFoundError),
            httpx.Client(trust_env=False) as client,
        ):
            client.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/models/")
            client.get(endpoint)
            store = S3Store("models", config=variables, client_options={"allow_http": True})
            # A new server takes one write at once, and holds the next until it has settled.
            return store.put("first", b"x") and store.put("second", b"x")
        return False

    try:
        eventually(is_ready, 90, pause=0.2)
        yield process, variables
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def minio(tmp_path):
    """The variables that reach another real S3 server."""
    if not shutil.which("minio"):
        pytest.skip("needs MinIO on PATH")
    address = f"127.0.0.1:{free_ports(1)[0]}"
    (tmp_path / "data" / "models").mkdir(parents=True)
    settings = dict(zip(["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"], KEYS.values(), strict=True))
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "HOME": str(tmp_path)}
    command = ["minio", "server", "--quiet", "--address", address, tmp_path / "data"]

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success
        return False

    with psutil.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(is_ready, 60, pause=0.2)
            yield KEYS | {"AWS_ENDPOINT_URL": f"http://{address}"}
        finally:
            process.kill()


@pytest.fixture
def bucket(seaweed):
    """Options for `start` that put the store under a new prefix."""
    return {"store": f"s3://models/{secrets.token_hex(4)}", "env": seaweed[1], "api_key": "key"}


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.slow)])
def shared(request, tmp_path):
    """Options for `start` that name a new store, of each kind in turn."""
    return request.getfixturevalue("bucket") if request.param == "bucket" else {"store": tmp_path}
