"""Micro-batching: small predictions that arrive in one turn of the event loop share a forward pass.

An ASGI task and FastAPI's router cost a request more than its prediction does, so the batcher skips
them. What a request's headers and options decide is cached from the first request that had them.

It holds no rule of its own, and sends only 200s. Whatever it cannot finish, an error included,
falls back to the FastAPI route, which starts afresh.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from fastapi import FastAPI, Request
from fastapi.routing import iter_route_contexts
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.auth import PUBLIC, Access
from app.api.body import IN_MEMORY_BYTES, BodyHeaders
from app.api.dispatch import InlineResult, RequestSpec
from app.api.gateway import route_path
from app.api.service import Service
from app.errors import Problem
from app.handlers.payload import Payload
from app.handlers.replies import Reply

FELL_BACK = "moonfit.fell_back"  # in the scope of a request that the batcher gave up on
DECIDING_HEADERS = {name.lower().encode() for name in ("Accept", *BodyHeaders.HEADERS)}
BATCH_BYTES = 2**14  # of bodies; past this, another forward pass wastes nothing
MAX_IN_A_BATCH = 64
SHORT_QUEUE = 16  # batches
MAX_CACHED, LONGEST_CACHED = 256, 2**14  # sets of options, and the bytes of one
LONGEST_CACHED_QUERY = 2**10  # once parsed, it may weigh fifty times as much

PATIENCE_SECONDS = 0.5  # past this, the route knows how long to wait for a body


class BatchedEndpoint(NamedTuple):
    """An endpoint that the micro-batcher can serve."""

    endpoint: Callable[..., Any]
    spec_of: Callable[[Request, Payload], RequestSpec]
    options_text: Callable[[Payload], bytes]  # all that `spec_of` reads of the body


@dataclass(frozen=True, slots=True)
class RequestHead:
    """What a request's head decides."""

    batched: BatchedEndpoint
    path: str  # of the route, as the Prometheus metrics name it
    request: Request
    body_headers: BodyHeaders
    key: tuple[Any, ...]  # all that `spec_of` reads of the head


class Waiter(Protocol):
    def deliver(self, reply: Reply) -> None: ...

    def fall_back(self) -> None: ...


@dataclass(slots=True)
class _Batch:
    """Those that will share a prediction."""

    spec: RequestSpec
    waiters: list[Waiter]
    payloads: list[Payload]
    size: int = 0

    def settle(self, results: Iterable[InlineResult]) -> None:
        for waiter, outcome in zip(self.waiters, results, strict=True):
            if isinstance(outcome, Reply):
                waiter.deliver(outcome)
            else:
                waiter.fall_back()


class MicroBatcher:
    def __init__(
        self,
        app: FastAPI,
        endpoints: Iterable[BatchedEndpoint],
        access: Access,
        service: Service,
        harmless: Any,
    ) -> None:
        """It runs no dependency, so a route may have none but that which is `harmless` there."""
        self._routes = [
            (route, batched)
            for batched in endpoints
            for route in iter_route_contexts(app.routes)
            if route.endpoint is batched.endpoint
        ]
        for route, _ in self._routes:
            if any(each.call is not harmless for each in route.dependant.dependencies):
                raise TypeError(
                    f"{route.path} has a `Depends`, which the micro-batcher would skip."
                )
        self.longest = min(IN_MEMORY_BYTES, service.settings.max_predict_bytes)  # of bodies
        self._access, self._dispatcher = access, service.dispatcher
        self._has_cors = bool(service.settings.cors_origins)
        self.headers = ((b"vary", b"Origin"),) * self._has_cors  # as the middleware adds to all
        self._cached_head = lru_cache(MAX_CACHED)(self._parse_head)
        self._specs: dict[tuple[Any, bytes], RequestSpec] = {}
        self._open: dict[RequestSpec, _Batch] = {}
        self._queue = deque[_Batch]()
        self._tasks: set[asyncio.Task[None]] = set()

    def head_for(self, scope: Scope) -> RequestHead | None:
        """What the head of an authorised POST decides, if it is for a batched endpoint."""
        headers = [header for header in scope["headers"] if header[0] in DECIDING_HEADERS]
        query = scope["query_string"]
        find = self._cached_head if len(query) <= LONGEST_CACHED_QUERY else self._parse_head
        return find(route_path(scope), query, scope.get(PUBLIC, False), *headers)

    def head_below_asgi(self, scope: Scope) -> RequestHead | None:
        """The same, for a request that no middleware would refuse, and CORS not touch."""
        headers = dict(scope["headers"])
        if scope["method"] != "POST" or (self._has_cors and b"origin" in headers):
            return None
        try:
            self._access.check(scope, route_path(scope), headers)
        except Problem:
            return None
        return self.head_for(scope)

    def add(self, waiter: Waiter, head: RequestHead, body: bytes) -> None:
        """Join the batch of those that ask the same in this turn of the event loop."""
        try:
            payload = head.body_headers.plain_payload(body)
            spec = payload and self._spec_for(head, payload)
        except Exception:
            spec = None
        if not (payload and spec):
            waiter.fall_back()
            return
        if (batch := self._open.get(spec)) is None:
            batch = self._open[spec] = _Batch(spec, [], [])
            if not self._queue:
                asyncio.get_running_loop().call_soon(self._run_next)
            self._queue.append(batch)
        if len(body) > BATCH_BYTES and len(self._queue) + len(self._tasks) > SHORT_QUEUE:
            payload.forget()
        batch.waiters.append(waiter)
        batch.payloads.append(payload)
        batch.size += len(body)
        if batch.size > BATCH_BYTES or len(batch.waiters) == MAX_IN_A_BATCH:
            del self._open[spec]

    def _parse_head(
        self, path: str, query: bytes, is_public: bool, *headers: tuple[bytes, bytes]
    ) -> RequestHead | None:
        scope = {"type": "http", "query_string": query, "headers": headers, PUBLIC: is_public}
        for route, batched in self._routes:
            if match := route.path_regex.match(path):
                request = Request(scope | {"path_params": match.groupdict()})
                key = path, query, is_public, request.headers.get("accept")
                with suppress(Problem):
                    return RequestHead(
                        batched, route.path_format or path, request, BodyHeaders(scope), key
                    )
        return None

    def _spec_for(self, head: RequestHead, payload: Payload) -> RequestSpec:
        key = head.key, head.batched.options_text(payload)
        if (spec := self._specs.get(key)) is None:
            spec = head.batched.spec_of(head.request, payload)
            if len(self._specs) >= MAX_CACHED:
                self._specs.clear()
            if len(key[1]) <= LONGEST_CACHED:
                self._specs[key] = spec
        return spec

    def _run_next(self) -> None:
        """One batch to a turn of the event loop, so that a queue of them keeps no probe waiting."""
        batch = self._queue.popleft()
        if self._queue:
            asyncio.get_running_loop().call_soon(self._run_next)
        if self._open.get(batch.spec) is batch:
            del self._open[batch.spec]
        try:
            results = self._dispatcher.run_now(batch.spec, batch.payloads)
        except Exception:  # each meets it again alone, if it is that request's
            results = [None] * len(batch.waiters)
        if results:
            batch.settle(results)
        else:
            self._tasks.add(task := asyncio.create_task(self._run_later(batch)))
            task.add_done_callback(self._tasks.discard)

    async def _run_later(self, batch: _Batch) -> None:
        try:
            results = await self._dispatcher.run_when_ready(batch.spec, batch.payloads)
        except Exception:
            results = [None] * len(batch.waiters)
        batch.settle(results)


class BatchingMiddleware:
    def __init__(self, app: ASGIApp, batcher: MicroBatcher) -> None:
        self._app, self._batcher = app, batcher

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        first: Message = {}
        if head := self._head_for(scope):
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    first = await receive()
            if first.get("body") and not first.get("more_body"):
                self._batcher.add(waiter := _AsgiWaiter(), head, first["body"])
                if reply := await waiter.reply:
                    scope["route"] = head  # whose `path` the log reads
                    response = Response(reply.body, 200, reply.headers, reply.media_type)
                    await response(scope, receive, send)
                    return
        await self._app(scope, _starting_with(first, receive) if first else receive, send)

    def _head_for(self, scope: Scope) -> RequestHead | None:
        if scope.get("method") != "POST" or FELL_BACK in scope:
            return None
        length = int(dict(scope["headers"]).get(b"content-length", 0))
        return self._batcher.head_for(scope) if 0 < length <= self._batcher.longest else None


class _AsgiWaiter:
    def __init__(self) -> None:
        self.reply = asyncio.Future[Reply | None]()

    def deliver(self, reply: Reply | None) -> None:
        if not self.reply.cancelled():
            self.reply.set_result(reply)

    def fall_back(self) -> None:
        self.deliver(None)


def _starting_with(first: Message, receive: Receive) -> Receive:
    unread = [first]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
