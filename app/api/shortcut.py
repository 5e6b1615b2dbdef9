"""The way of predictions past FastAPI's router, which costs more than they do."""

from collections.abc import Callable, Collection
from typing import Any

from fastapi import FastAPI, Request
from fastapi.routing import RouteContext, iter_route_contexts
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.gateway import route_path

Function = Callable[..., Any]


class Shortcut:
    """Calls the endpoints of `routes` itself. The router still has them, and describes them."""

    def __init__(self, app: ASGIApp, routes: list[RouteContext]) -> None:
        self._app = app
        self._routes = [(route.path_regex.match, route.original_route) for route in routes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            path = route_path(scope)
            for matches, route in self._routes:
                if match := matches(path):
                    scope["route"], scope["path_params"] = route, match.groupdict()
                    response = await scope["route"].endpoint(Request(scope, receive))
                    await response(scope, receive, send)
                    return
        await self._app(scope, receive, send)


def add_shortcut(app: FastAPI, endpoints: Collection[Function], needless: Function) -> None:
    """It runs no dependency, so a route may have none but that which is `needless` there."""
    routes = [route for route in iter_route_contexts(app.routes) if route.endpoint in endpoints]
    for route in routes:
        if any(each.call is not needless for each in route.dependant.dependencies):
            raise TypeError(f"{route.path} has a `Depends`, which its shortcut would skip.")
    app.add_middleware(Shortcut, routes=routes)
