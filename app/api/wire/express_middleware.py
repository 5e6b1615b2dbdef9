"""The way into the express lane for requests that came through ASGI: a browser's, or a test's."""

import asyncio
from contextlib import suppress

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.wire.express import HANDED_OVER, Express, Way
from app.work.replies import Reply

PATIENCE_SECONDS = 0.5  # past this, the route knows how long to wait for a body


class ExpressMiddleware:
    def __init__(self, app: ASGIApp, express: Express) -> None:
        self._app, self._express = app, express

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        first: Message = {}
        if way := self._way_for(scope):
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    first = await receive()
            if first.get("body") and not first.get("more_body"):
                self._express.add(rider := _Rider(), way, first["body"])
                if reply := await rider.reply:
                    scope["route"] = way  # whose `path` the log reads
                    response = Response(reply.body, 200, reply.headers, reply.media_type)
                    await response(scope, receive, send)
                    return
        await self._app(scope, _starting_with(first, receive) if first else receive, send)

    def _way_for(self, scope: Scope) -> Way | None:
        if scope.get("method") != "POST" or HANDED_OVER in scope:
            return None
        length = int(dict(scope["headers"]).get(b"content-length", 0))
        return self._express.way_for(scope) if 0 < length <= self._express.longest else None


class _Rider:
    def __init__(self) -> None:
        self.reply = asyncio.Future[Reply | None]()

    def deliver(self, reply: Reply | None) -> None:
        if not self.reply.cancelled():
            self.reply.set_result(reply)

    def hand_over(self) -> None:
        self.deliver(None)


def _starting_with(first: Message, receive: Receive) -> Receive:
    unread = [first]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
