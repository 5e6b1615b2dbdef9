"""The fast path: a connection that hands small predictions straight to the micro-batcher."""

from functools import lru_cache
from time import perf_counter
from typing import Any, cast

from fastapi import Response
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

from app.api.batcher import FELL_BACK, MicroBatcher, RequestHead
from app.api.connections import Connection
from app.api.request_log import CLIENT_LEFT, RequestLog
from app.handlers.replies import Reply

REPLY = STATUS_LINE[200] + b"%scontent-length: %d\r\nx-request-id: %s\r\n%s\r\n%s"


class FastPathConnection(Connection):
    _head_key: object = None  # of the last request: all of its head but its length and id
    _request_head: RequestHead | None = None  # that was found for that head
    _is_receiving = False  # the body of the current request
    _is_small = False  # whether the current request is a small prediction

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        state = cast(Any, self.app).state
        self._batcher: MicroBatcher = state.batcher
        self._log: RequestLog = state.service.request_log

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        scope: Any = cycle.scope
        length, request_id, headers = 0, None, []
        for header in scope["headers"]:  # a dictionary would lose a repeated one
            if header[0] == b"content-length":
                length = int(header[1])
            elif header[0] == b"x-request-id":
                request_id = header[1]
            else:
                headers.append(header)
        key = scope["method"], scope["path"], scope["query_string"], scope["http_version"], headers
        if key != self._head_key:
            self._head_key, self._request_head = key, self._batcher.head_below_asgi(scope)
        self._is_small = bool(self._request_head) and length <= self._batcher.longest
        is_held_up = cycle.waiting_for_100_continue or self.flow.write_paused
        if self._request_head and self._is_small and length and cycle.more_body and not is_held_up:
            self._current, self._is_receiving = cycle, True
            self._log_entry = self._request_head.path, scope["path"], request_id, perf_counter()
        else:
            super()._start_asgi_task(cycle, app)

    def on_body(self, body: bytes) -> None:
        if self._is_receiving:
            self._head_bytes = 0
            self._current.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if self._is_receiving and self._request_head:
            self._is_receiving = self._current.more_body = False
            self._batcher.add(self, self._request_head, bytes(self._current.body))
        else:
            super().on_message_complete()

    def eof_received(self) -> bool | None:  # type: ignore[override]
        """A client that has only shut its sending side still gets the replies that are due."""
        if self._is_small and not (self.cycle.response_complete or self.cycle.more_body):
            self.cycle.keep_alive = False
            return True
        return None

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.on_tick()

    def on_tick(self) -> None:
        if self._is_receiving:  # the route knows how long to wait for a body
            self.fall_back()

    def fall_back(self) -> None:
        self._is_receiving = False
        self._current.scope[FELL_BACK] = True  # type: ignore[literal-required]
        self._current.message_event.set()
        super()._start_asgi_task(self._current, self.app)

    def deliver(self, reply: Reply) -> None:
        route, path, given_id, started = self._log_entry
        request_id = self._log.id_for(given_id)
        status = CLIENT_LEFT if self.transport.is_closing() else 200
        if status != CLIENT_LEFT:
            self._send(reply, request_id)
        self._log.add(route, "POST", path, request_id, status, perf_counter() - started)

    def _send(self, reply: Reply, request_id: bytes) -> None:
        cycle = self._current
        headers = tuple(reply.headers.items()) if reply.headers else ()
        lines = _header_lines(
            reply.media_type, headers, *cycle.default_headers, *self._batcher.headers
        )
        last = b"" if cycle.keep_alive else b"connection: close\r\n"
        body: Any = reply.body  # whole, or it would have gone to a worker
        self.transport.write(REPLY % (lines, len(body), request_id, last, body))
        cycle.response_started = cycle.response_complete = True
        if last:
            self.transport.close()
        self.on_response_complete()


@lru_cache(64)
def _header_lines(
    media_type: str, headers: tuple[tuple[str, str], ...], *defaults: tuple[bytes, bytes]
) -> bytes:
    own = Response(None, 200, dict(headers), media_type).raw_headers
    return b"".join(b"%s: %s\r\n" % h for h in (*defaults, *own) if h[0] != b"content-length")
