import sys
import time
from datetime import UTC, date, datetime

import pytest

from tests.server import Server

# The real service, with a wall clock that runs ahead by the seconds in a file.
SHIFTED = """
import pathlib, sys, time
now, shift = time.time, pathlib.Path(sys.argv.pop(1))
time.time = lambda: now() + float(shift.read_text())
from app.__main__ import main
main()
"""


class Calendar:
    def __init__(self, folder):
        self.file = folder / "shift"
        self.file.write_text("0")
        self.command = [sys.executable, "-c", SHIFTED, self.file, "serve"]

    def go_to(self, day: date):
        """Always later in that day than the last time."""
        morning = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
        (draft := self.file.with_suffix(".new")).write_text(str(morning - STARTED))
        draft.replace(self.file)


STARTED = time.time()


@pytest.fixture(scope="module")
def calendar(tmp_path_factory):
    return Calendar(tmp_path_factory.mktemp("clock"))


@pytest.fixture(scope="module")
def server(tmp_path_factory, calendar):
    with Server(tmp_path_factory.mktemp("store"), command=calendar.command) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    return server.client
