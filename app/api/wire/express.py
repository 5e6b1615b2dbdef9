"""The express lane: predictions whose bodies are small, answered a batch at a time.

An ASGI task and FastAPI's router would cost a request more than its prediction does. Here a request
is only parsed, and later sliced. What its head and its options decide is known from the first
request that had them, and the rest runs once a batch.

The lane holds no rule of its own, and gives only 200s. Whatever it cannot finish, an error
included, it hands over to the route in FastAPI, which starts afresh.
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
from starlette.types import Scope

from app.api.access import PUBLIC, Access
from app.api.asking import Asked, Outcome
from app.api.body import IN_MEMORY_BYTES, Envelope
from app.api.gateway import route_path
from app.api.service import Service
from app.errors import Problem
from app.work.payload import Payload
from app.work.replies import Reply

HANDED_OVER = "moonfit.handed_over"  # in the scope of a request that has tried the lane
DECIDING_HEADERS = {name.lower().encode() for name in ("Accept", *Envelope.HEADERS)}
BATCH_BYTES = 2**14  # of bodies; past this, another forward pass wastes nothing
MOST_IN_A_BATCH = 64
SHORT_QUEUE = 16  # batches
MOST_REMEMBERED, LONGEST_REMEMBERED = 256, 2**14  # sets of options, and the bytes of one
LONGEST_REMEMBERED_QUERY = 2**10  # once parsed, it may weigh fifty times as much


class Lane(NamedTuple):
    """How an endpoint's requests ride."""

    endpoint: Callable[..., Any]
    asks: Callable[[Request, Payload], Asked]
    options_text: Callable[[Payload], bytes]  # all that `asks` reads of the body


@dataclass(frozen=True, slots=True)
class Way:
    """What a request's head decides."""

    lane: Lane
    path: str  # of the route, as meters name it
    request: Request
    envelope: Envelope
    key: tuple[Any, ...]  # all that `asks` reads of the head


class Rider(Protocol):
    def deliver(self, reply: Reply) -> None: ...

    def hand_over(self) -> None: ...


@dataclass(slots=True)
class _Batch:
    """Those that will share a prediction."""

    asked: Asked
    riders: list[Rider]
    payloads: list[Payload]
    size: int = 0

    def settle(self, outcomes: Iterable[Outcome]) -> None:
        for rider, outcome in zip(self.riders, outcomes, strict=True):
            if isinstance(outcome, Reply):
                rider.deliver(outcome)
            else:
                rider.hand_over()


class Express:
    def __init__(
        self, app: FastAPI, lanes: Iterable[Lane], access: Access, service: Service, needless: Any
    ) -> None:
        """It runs no dependency, so a route may have none but that which is `needless` there."""
        self._routes = [
            (route, lane)
            for lane in lanes
            for route in iter_route_contexts(app.routes)
            if route.endpoint is lane.endpoint
        ]
        for route, _ in self._routes:
            if any(each.call is not needless for each in route.dependant.dependencies):
                raise TypeError(f"{route.path} has a `Depends`, which the express lane would skip.")
        self.longest = min(IN_MEMORY_BYTES, service.settings.max_predict_bytes)  # of bodies
        self._access, self._answerer = access, service.answerer
        self._has_cors = bool(service.settings.cors_origins)
        self.headers = ((b"vary", b"Origin"),) * self._has_cors  # as the middleware adds to all
        self._remembered_way = lru_cache(MOST_REMEMBERED)(self._find_way)
        self._asked: dict[tuple[Any, bytes], Asked] = {}
        self._open: dict[Asked, _Batch] = {}
        self._queue = deque[_Batch]()
        self._tasks: set[asyncio.Task[None]] = set()

    def way_for(self, scope: Scope) -> Way | None:
        """The way for a POST that has been let in."""
        headers = [header for header in scope["headers"] if header[0] in DECIDING_HEADERS]
        query = scope["query_string"]
        find = self._remembered_way if len(query) <= LONGEST_REMEMBERED_QUERY else self._find_way
        return find(route_path(scope), query, scope.get(PUBLIC, False), *headers)

    def way_below_asgi(self, scope: Scope) -> Way | None:
        """The way for a request that no middleware would refuse, and to which CORS adds nothing."""
        headers = dict(scope["headers"])
        if scope["method"] != "POST" or (self._has_cors and b"origin" in headers):
            return None
        try:
            self._access.check(scope, route_path(scope), headers)
        except Problem:
            return None
        return self.way_for(scope)

    def add(self, rider: Rider, way: Way, body: bytes) -> None:
        """Join the batch of those that ask the same in this turn of the event loop."""
        try:
            payload = way.envelope.bare(body)
            asked = payload and self._what_is_asked(way, payload)
        except Exception:
            asked = None
        if not (payload and asked):
            rider.hand_over()
            return
        if (batch := self._open.get(asked)) is None:
            batch = self._open[asked] = _Batch(asked, [], [])
            if not self._queue:
                asyncio.get_running_loop().call_soon(self._answer_next)
            self._queue.append(batch)
        if len(body) > BATCH_BYTES and len(self._queue) + len(self._tasks) > SHORT_QUEUE:
            payload.forget()
        batch.riders.append(rider)
        batch.payloads.append(payload)
        batch.size += len(body)
        if batch.size > BATCH_BYTES or len(batch.riders) == MOST_IN_A_BATCH:
            del self._open[asked]

    def _find_way(
        self, path: str, query: bytes, is_public: bool, *headers: tuple[bytes, bytes]
    ) -> Way | None:
        scope = {"type": "http", "query_string": query, "headers": headers, PUBLIC: is_public}
        for route, lane in self._routes:
            if match := route.path_regex.match(path):
                request = Request(scope | {"path_params": match.groupdict()})
                key = path, query, is_public, request.headers.get("accept")
                with suppress(Problem):
                    return Way(lane, route.path_format or path, request, Envelope(scope), key)
        return None

    def _what_is_asked(self, way: Way, payload: Payload) -> Asked:
        key = way.key, way.lane.options_text(payload)
        if (asked := self._asked.get(key)) is None:
            asked = way.lane.asks(way.request, payload)
            if len(self._asked) >= MOST_REMEMBERED:
                self._asked.clear()
            if len(key[1]) <= LONGEST_REMEMBERED:
                self._asked[key] = asked
        return asked

    def _answer_next(self) -> None:
        """One batch to a turn of the event loop, so that a queue of them keeps no probe waiting."""
        batch = self._queue.popleft()
        if self._queue:
            asyncio.get_running_loop().call_soon(self._answer_next)
        if self._open.get(batch.asked) is batch:
            del self._open[batch.asked]
        try:
            outcomes = self._answerer.at_once(batch.asked, batch.payloads)
        except Exception:  # each meets it again alone, if it is that request's
            outcomes = [None] * len(batch.riders)
        if outcomes:
            batch.settle(outcomes)
        else:
            self._tasks.add(task := asyncio.create_task(self._answer_later(batch)))
            task.add_done_callback(self._tasks.discard)

    async def _answer_later(self, batch: _Batch) -> None:
        try:
            outcomes = await self._answerer.in_turn(batch.asked, batch.payloads)
        except Exception:
            outcomes = [None] * len(batch.riders)
        batch.settle(outcomes)
