"""What every request passes: an id, the access check, one shape for errors, a count, a log line.

This is plain ASGI middleware, as it sits on the path of every prediction.
"""

import asyncio
import itertools
import re
import secrets
import time
from collections.abc import Mapping
from typing import Any

import orjson
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access import Access
from app.api.request_log import RequestLog
from app.errors import Problem, Unavailable, fault

REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
CLIENT_LEFT = 499  # as nginx logs it


def route_path(scope: Scope) -> str:
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def problem_response(
    scope: Scope, problem: Mapping[str, Any], headers: Mapping[str, str] | None = None
) -> Response:
    if route_path(scope).startswith("/v2"):
        status = 400 if problem["status"] == 422 else problem["status"]
        body = orjson.dumps({"error": problem["detail"]})
        return Response(body, status, headers, "application/json")
    return Response(orjson.dumps(problem), problem["status"], headers, "application/problem+json")


class Gateway:
    def __init__(self, app: ASGIApp, access: Access, request_log: RequestLog) -> None:
        self._app, self._access, self._request_log = app, access, request_log
        self._ids = itertools.count(secrets.randbits(63))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), CLIENT_LEFT
        path, headers = route_path(scope), dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and REQUEST_ID.fullmatch(request_id)):
            request_id = b"%016x" % next(self._ids)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            self._access.check(scope, path, headers)
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            problem = _as_problem(error, request_id.decode())
            if status == CLIENT_LEFT:  # nothing has been sent yet
                response = problem_response(scope, problem.to_json(), problem.headers)
                await response(scope, receive, send_with_id)
        self._request_log.add(scope, path, request_id, status, time.perf_counter() - started)


def _as_problem(error: BaseException, request_id: str) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, asyncio.CancelledError):
        return Unavailable(
            "server_stopped", "The server stopped before it could finish. Try again."
        )
    return fault(error, request_id)
