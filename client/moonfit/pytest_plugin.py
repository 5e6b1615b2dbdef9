"""The fixture, which pytest finds wherever this package is installed."""

from collections.abc import Iterator

import pytest

from moonfit.client import Client
from moonfit.testing import serve


@pytest.fixture
def moonfit_client() -> Iterator[Client]:
    """A client of a real service of this test's own, with an empty store."""
    with serve() as client:
        yield client
