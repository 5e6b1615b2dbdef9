"""The express lane: predictions whose bodies are small, answered a batch at a time.

An ASGI task and FastAPI's router would cost a request more than its prediction does. Here a request
is only parsed, and later sliced. What its head decides is known from its connection's last request,
what its options decide is known from the first that gave them, and the rest runs once a batch.

The lane holds no rule of its own, and gives only 200s. Whatever it cannot finish, an error
included, it hands over to the route in FastAPI, which starts afresh.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from fastapi import FastAPI, Request
from fastapi.routing import iter_route_contexts
from starlette.types import Scope

from app.api.access import Access
from app.api.asking import Answerer, Asked, Outcome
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
class _Group:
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
        self._open: dict[Asked, _Group] = {}
        self._queue = deque[_Group]()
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
        if (group := self._open.get(asked)) is None:
            group = self._open[asked] = _Group(asked, [], [])
            if not self._queue:
                asyncio.get_running_loop().call_soon(self._answer_next)
            self._queue.append(group)
        if len(body) > BATCH_BYTES and len(self._queue) + len(self._tasks) > SHORT_QUEUE:
            payload.forget()
        group.riders.append(rider)
        group.payloads.append(payload)
        group.size += len(body)
        if group.size > BATCH_BYTES or len(group.riders) == MOST_IN_A_BATCH:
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

    def _answer_next(self) -> None:
        """One batch to a turn of the event loop, so that a queue of them keeps no probe waiting."""
        group = self._queue.popleft()
        if self._queue:
            asyncio.get_running_loop().call_soon(self._answer_next)
        if self._open.get(group.asked) is group:
            del self._open[group.asked]
        try:
            outcomes = self._answerer.at_once(group.asked, group.payloads)
        except Exception:  # each meets it again alone, if it is that request's
            outcomes = [None] * len(group.riders)
        if outcomes:
            group.settle(outcomes)
        else:
            self._tasks.add(task := asyncio.create_task(self._answer_later(group)))
            task.add_done_callback(self._tasks.discard)

    async def _answer_later(self, group: _Group) -> None:
        try:
            outcomes = await self._answerer.in_turn(group.asked, group.payloads)
        except Exception:
            outcomes = [None] * len(group.riders)
        group.settle(outcomes)
