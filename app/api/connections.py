"""Uvicorn's HTTP connection, with limits on their number, their headers and their patience."""

import asyncio
import fcntl
import re
import resource
import sys
import termios
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol

import httptools
import orjson
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from app.errors import problem_json
from app.limits import MIB
from app.settings import Settings

HEALTH = re.compile(rb"/(v2/)?health\b")
SWEEP_SECONDS = 0.5
OTHER_FILES = 128  # that the process keeps open, for its workers and the store
SPARE = 8  # connections that only health checks may use
UNSENT_BYTES = 128 * MIB  # as replies that wait for readers pass this, patience shrinks

KNOWN = "moonfit.known"  # in the scope: a dictionary that lasts as long as the connection
MAX_HEAD_BYTES = 2**16
MAX_PIPELINED = 64
REFUSAL = (
    b"content-type: application/problem+json\r\nconnection: close\r\ncontent-length: %d\r\n\r\n%s"
)


class LimitedConnection(Protocol):
    transport: asyncio.Transport

    def on_tick(self) -> None: ...

    def time_out(self) -> None: ...


class ConnectionLimiter:
    """One timer watches all, so that a request costs two changes to a dictionary."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        # Beside its socket, a connection may have a body in a file.
        self._most = min(settings.max_connections, max(1, (files - OTHER_FILES) // 2))
        self._connections: set[LimitedConnection] = set()
        # Of the connections between requests, the longest idle first.
        self._deadlines: dict[LimitedConnection, float] = {}
        # How many bytes wait to be sent, and since when.
        self._unsent: dict[LimitedConnection, tuple[int, float]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def add(self, connection: LimitedConnection) -> None:
        """A new connection always finds room: if need be, that of the one idle longest."""
        if len(self._connections) >= self._most + SPARE and self._deadlines:
            idlest = next(iter(self._deadlines))
            self.remove(idlest)
            idlest.transport.abort()
        self._connections.add(connection)
        self._deadlines[connection] = monotonic() + self._settings.body_timeout
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._sweep)

    def remove(self, connection: LimitedConnection) -> None:
        self._connections.discard(connection)
        self._deadlines.pop(connection, None)

    def admit(self, connection: LimitedConnection, url: bytes) -> bool:
        """Whether a request may start. While it runs, its connection has no deadline."""
        if len(self._connections) - len(self._deadlines) >= self._most and not HEALTH.match(url):
            return False
        self._deadlines.pop(connection, None)
        return True

    def mark_idle(self, connection: LimitedConnection) -> None:
        self._deadlines[connection] = monotonic() + self._settings.keep_alive

    def expect_request(self, connection: LimitedConnection) -> None:
        """Its next request has begun, and must not take long."""
        if deadline := self._deadlines.get(connection):
            self._deadlines[connection] = min(deadline, monotonic() + self._settings.body_timeout)

    def _sweep(self) -> None:
        loop, now = asyncio.get_running_loop(), monotonic()
        self._timer = loop.call_later(SWEEP_SECONDS, self._sweep) if self._connections else None
        for connection in [each for each, deadline in self._deadlines.items() if deadline < now]:
            connection.time_out()
        for connection in self._connections:
            connection.on_tick()
        self._drop_stalled_readers(now)

    def _drop_stalled_readers(self, now: float) -> None:
        before, self._unsent = self._unsent, {}
        for connection in self._connections:
            if size := connection.transport.get_write_buffer_size():
                size += _in_the_kernel(connection.transport)
                earlier, since = before.get(connection, (0, now))
                self._unsent[connection] = size, since if size == earlier else now
        total = sum(size for size, _ in self._unsent.values())
        patience = self._settings.reply_timeout / max(1, total / UNSENT_BYTES)
        for connection, (_, since) in self._unsent.items():
            if now - since > patience:
                connection.transport.abort()


def _in_the_kernel(transport: asyncio.Transport) -> int:
    """The unsent bytes there. For megabytes on end, a slow reader shows in these alone."""
    with suppress(OSError, ValueError):  # only Linux tells
        socket = transport.get_extra_info("socket").fileno()
        return int.from_bytes(fcntl.ioctl(socket, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
    return 0


class Connection(HttpToolsProtocol):
    _current: RequestResponseCycle  # being answered, while `cycle` may be the last of a pipeline

    def __init__(self, *arguments: Any, limiter: ConnectionLimiter, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._limiter = limiter
        self._known: dict[str, Any] = {}
        self._head_bytes = 0  # at most this many have come since the last of a body
        self._is_refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._limiter.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._limiter.remove(self)
        if self.pipeline:  # Uvicorn tells only the last
            self._current.disconnected = True
            self._current.message_event.set()

    def data_received(self, data: bytes | memoryview) -> None:
        if self._is_refused:
            return
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                raise _head_too_large()
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(bytes(data[upgrade.args[0] :]))
        except httptools.HttpParserError as error:
            cause = error.__context__
            self._refuse(cause if isinstance(cause, _Refusal) else _NOT_HTTP)
        except _Refusal as refusal:
            self._refuse(refusal)
        else:
            if self._is_in_head:
                self._limiter.expect_request(self)

    def on_headers_complete(self) -> None:
        if self._head_bytes > MAX_HEAD_BYTES and len(self._head()) > MAX_HEAD_BYTES:
            raise _head_too_large()
        if self.parser.should_upgrade():
            return
        self._head_bytes = 0
        if len(self.pipeline) >= MAX_PIPELINED:
            raise _Refusal(429, "too_many_pipelined", "Read the replies before sending more.")
        if not self._limiter.admit(self, self.url):
            detail = "Every connection is in use (MOONFIT_MAX_CONNECTIONS). Try again shortly."
            raise _Refusal(503, "too_many_connections", detail)
        self.scope[KNOWN] = self._known  # type: ignore[literal-required]
        super().on_headers_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._current = cycle
        super()._start_asgi_task(cycle, app)

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.pipeline:
            super().on_response_complete()
        elif self in self.connections:  # Uvicorn would set a timer for each request
            self.flow.resume_reading()
            self._limiter.mark_idle(self)

    def on_tick(self) -> None:
        """Called twice a second."""

    def time_out(self) -> None:
        if self._is_in_head and not (self._is_refused or self.transport.is_closing()):
            self._refuse(_Refusal(408, "head_stalled", "The headers stalled (body_timeout)."))
        self.transport.close()

    @property
    def _is_in_head(self) -> bool:
        return bool(self.scope) and "method" not in self.scope

    def _head(self, without: bytes = b"") -> bytes:
        version = self.parser.get_http_version().encode()
        start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        lines = [b"%s: %s" % header for header in self.headers if header[0] != without]
        return b"\r\n".join([start, *lines, b"\r\n"])

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java and curl offer HTTP/2. The parser then skips the body, so read it all again."""
        if self.parser.get_method() == b"CONNECT":
            self._refuse(_NOT_HTTP)
            return
        head = self._head(without=b"upgrade")
        self.parser, self._head_bytes = httptools.HttpRequestParser(self), 0
        self.data_received(head + rest)

    def _refuse(self, refusal: _Refusal) -> None:
        self._is_refused = True
        unanswered = self.cycle and not self.cycle.response_complete
        if unanswered and (
            self.pipeline or self.cycle.response_started or not self.cycle.more_body
        ):
            self.cycle.keep_alive = False  # the replies that are due go out, and are the last
            return
        body = orjson.dumps(problem_json(*refusal.args))
        self.transport.write(STATUS_LINE[refusal.args[0]] + REFUSAL % (len(body), body))
        if unanswered:
            self.cycle.disconnected = True
            self.transport.close()
        else:  # closing on bytes still unread would reset the connection, and lose the reply
            self.transport.write_eof()
            self._limiter.expect_request(self)


class _Refusal(Exception):
    """Its arguments are a status, a code and a sentence."""


_NOT_HTTP = _Refusal(400, "invalid_http", "This is not a valid HTTP/1.1 request.")


def _head_too_large() -> _Refusal:
    detail = f"The address and headers are past the limit of {MAX_HEAD_BYTES:,} bytes."
    return _Refusal(431, "headers_too_large", detail)
