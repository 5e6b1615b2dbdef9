"""The express lane: predictions whose bodies are small, answered a batch at a time.

An ASGI task and FastAPI's router would cost a request more than its prediction does. Here a request
is only parsed, and later sliced. What its head decides is known from its connection's last request,
what its options decide is known from the first that gave them, and the rest runs once a batch.

The lane holds no rule of its own, and gives only 200s. Whatever it cannot finish, an error
included, it hands over to the route in FastAPI, which starts afresh.
"""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from fastapi import FastAPI, Request
from fastapi.routing import iter_route_contexts
from starlette.types import Scope

from app.api.access import Access
from app.api.asking import Answerer, Asked
from app.api.body import Envelope
from app.errors import Problem
from app.work.payload import Payload
from app.work.replies import Reply

BATCH_BYTES = 2**14  # of bodies; past this, another forward pass wastes nothing
MOST_IN_A_BATCH = 64
SHORT_QUEUE = 16  # batches
MOST_REMEMBERED, LONGEST_REMEMBERED = 256, 2**14  # sets of options, and the bytes of one


class Lane(NamedTuple):
    """How an endpoint's requests ride."""

    endpoint: Callable[..., Any]
    asks: Callable[[Request, Payload], Asked]
    options_text: Callable[[Payload], bytes]  # all that `asks` reads of the body


@dataclass(frozen=True, slots=True)
class Way:
    """What a request's head decides."""

    lane: Lane
    route: str
    request: Request
    envelope: Envelope
    key: tuple[Any, ...]  # all that `asks` reads of the head


class Rider(Protocol):
    def deliver(self, reply: Reply) -> None: ...

    def hand_over(self) -> None: ...


@dataclass(slots=True)
class _Batch:
    riders: list[Rider] = field(default_factory=list)
    payloads: list[Payload] = field(default_factory=list)
    size: int = 0


class Express:
    def __init__(
        self, app: FastAPI, lanes: Iterable[Lane], access: Access, answerer: Answerer, needless: Any
    ) -> None:
        """It runs no dependency, so a route may have none but that which is `needless` there."""
        self._access, self._answerer = access, answerer
        self._routes = [
            (route, lane)
            for lane in lanes
            for route in iter_route_contexts(app.routes)
            if route.endpoint is lane.endpoint
        ]
        for route, _ in self._routes:
            if any(each.call is not needless for each in route.dependant.dependencies):
                raise TypeError(f"{route.path} has a `Depends`, which the express lane would skip.")
        self._asked: dict[tuple[Any, bytes], Asked] = {}
        self._open: dict[Asked, _Batch] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def way_for(self, scope: Scope) -> Way | None:
        path, headers = scope["path"], dict(scope["headers"])
        if scope["method"] != "POST" or b"origin" in headers:  # whose reply CORS must see
            return None
        for route, lane in self._routes:
            if match := route.path_regex.match(path):
                try:
                    self._access.check(scope, path, headers)
                    envelope = Envelope(scope)
                except Problem:
                    return None
                request = Request({**scope, "path_params": match.groupdict()})
                key = path, scope["query_string"], request.headers.get("accept")
                return Way(lane, route.path_format or path, request, envelope, key)
        return None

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
            batch = self._open[asked] = _Batch()
            self._tasks.add(asyncio.create_task(self._answer(asked, batch)))
        if len(self._tasks) > SHORT_QUEUE and len(body) > BATCH_BYTES:
            payload.forget()
        batch.riders.append(rider)
        batch.payloads.append(payload)
        batch.size += len(body)
        if batch.size > BATCH_BYTES or len(batch.riders) == MOST_IN_A_BATCH:
            del self._open[asked]

    def _what_is_asked(self, way: Way, payload: Payload) -> Asked:
        key = way.key, way.lane.options_text(payload)
        if (asked := self._asked.get(key)) is None:
            asked = way.lane.asks(way.request, payload)
            if len(self._asked) >= MOST_REMEMBERED:
                self._asked.clear()
            if len(key[1]) <= LONGEST_REMEMBERED:
                self._asked[key] = asked
        return asked

    async def _answer(self, asked: Asked, batch: _Batch) -> None:
        if self._open.get(asked) is batch:
            del self._open[asked]
        try:
            replies = await self._answerer.at_once(asked, batch.payloads)
        except Exception:  # each meets it again alone, if it is that request's
            replies = [None] * len(batch.riders)
        for rider, reply in zip(batch.riders, replies, strict=True):
            if isinstance(reply, Reply):
                rider.deliver(reply)
            else:
                rider.hand_over()
        self._tasks.discard(asyncio.current_task())
