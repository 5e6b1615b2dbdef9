"""Each request counted, and logged as a line of JSON: a few hundred at a time, within 0.1 s."""

import asyncio
import itertools
import re
import secrets
import select
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import orjson

from app import metrics
from core import Notice

FLUSH_SECONDS = 0.1
MAX_ENTRIES = 256  # more at once would keep requests waiting
REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
CLIENT_LEFT = 499  # as nginx logs it


class RequestLog:
    """Past `logging`, which would cost a quarter of a prediction."""

    def __init__(self, writes_lines: bool) -> None:
        self._writes_lines = writes_lines
        self._ids = itertools.count(secrets.randbits(63))
        self._entries: list[tuple[str, str, str, bytes, int, float, float]] = []
        self._rows_by_model = Counter[str]()
        self._timer: asyncio.TimerHandle | None = None

    def id_for(self, given: bytes | None) -> bytes:
        """The id that a client gave, if it is fit for a log; or else a new one."""
        return given if given and REQUEST_ID.fullmatch(given) else b"%016x" % next(self._ids)

    def add(
        self, route: str, method: str, path: str, request_id: bytes, status: int, seconds: float
    ) -> None:
        """It takes neither the query nor the headers: they may hold keys or cells."""
        if not self._entries:
            self._timer = asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        self._entries.append((route, method, path, request_id, status, seconds, time.time()))
        if len(self._entries) == MAX_ENTRIES:
            self.flush()

    def add_prediction(self, model: str, rows: int, warnings: Sequence[Notice]) -> None:
        self._rows_by_model[model] += rows
        if warnings:
            metrics.count_warnings(model, warnings)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._rows_by_model:
            metrics.count_rows(*self._rows_by_model.popitem())
        entries, self._entries = self._entries, []
        counts = Counter((route, method, status) for route, method, _, _, status, _, _ in entries)
        for labels, count in counts.items():
            metrics.REQUESTS.labels(*labels).inc(count)
        observers = {route: metrics.LATENCY.labels(route).observe for route, _, _ in counts}
        lines = []
        for route, method, path, request_id, status, seconds, ended in entries:
            observers[route](seconds)
            line = {
                "time": ended,
                "level": "info",
                "request_id": request_id.decode(),
                "method": method,
                "path": path[:200],
                "status": status,
                "ms": int(seconds * 1e6) / 1000,
            }
            lines.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        if lines and self._writes_lines:
            _write(lines)


def _write(lines: list[bytes]) -> None:
    step = select.PIPE_BUF // max(map(len, lines)) or 1  # so that processes' lines never mix
    with suppress(OSError):  # a full disk or a closed pipe is no reason to fail requests
        for start in range(0, len(lines), step):
            sys.stderr.write(b"".join(lines[start : start + step]).decode())
