import os
import secrets
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from tests.server import Server

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test imports ONNX Runtime

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """As in the service. On a busy machine, more threads make a fit many times slower."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything is installed, so a skipped test is a test that was lost."""
    report = yield
    if report.skipped and os.environ.get("MOONFIT_TESTS_STRICT"):
        report.outcome, report.longrepr = "failed", f"may not be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, shared by the tests that leave it unharmed."""
    with Server(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture
def start(tmp_path):
    """Starts servers of a test's own, all on one store unless told otherwise."""
    with ExitStack() as servers:
        yield lambda store=tmp_path / "store", **options: servers.enter_context(
            Server(store, **options)
        )


@pytest.fixture
def name():
    return f"test-{secrets.token_hex(4)}"
