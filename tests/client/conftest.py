import pytest

import moonfit


@pytest.fixture(scope="session")
def service(server):
    with moonfit.Client(server.url, api_key="") as client:
        yield client
