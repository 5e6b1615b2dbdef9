"""Around every route: an id, the access check, one shape for errors, a count and a log line."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

import orjson
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.auth import Access
from app.api.request_log import CLIENT_LEFT, RequestLog
from app.errors import Problem, Unavailable, fault
from app.handlers.replies import JSON

PROBLEM_JSON = "application/problem+json"
METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}


def route_path(scope: Scope) -> str:
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def problem_response(
    scope: Scope, problem: Mapping[str, Any], headers: Mapping[str, str] | None = None
) -> Response:
    if route_path(scope).startswith("/v2"):
        status = 400 if problem["status"] == 422 else problem["status"]
        body = orjson.dumps({"error": problem["detail"]})
        return Response(body, status, headers, JSON)
    return Response(orjson.dumps(problem), problem["status"], headers, PROBLEM_JSON)


class Gateway:
    def __init__(self, app: ASGIApp, access: Access, request_log: RequestLog) -> None:
        self._app, self._access, self._request_log = app, access, request_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), CLIENT_LEFT
        path, headers = route_path(scope), dict(scope["headers"])
        request_id = self._request_log.id_for(headers.get(b"x-request-id"))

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
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in METHODS else "other"
        self._request_log.add(
            route, method, path, request_id, status, time.perf_counter() - started
        )


def _as_problem(error: BaseException, request_id: str) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, asyncio.CancelledError):
        return Unavailable(
            "server_stopped", "The server stopped before it could finish. Try again."
        )
    return fault(error, request_id)
