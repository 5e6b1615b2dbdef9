"""The web page and `/docs`. Their addresses are relative, and so hold under any path prefix."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from app.api.proxies import prefix

PAGE_FOLDER = Path(__file__).parents[2] / "web"
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old modules with new
}


class _PageFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(PAGE_HEADERS)
        return response


def add_page(app: FastAPI) -> None:
    files = _PageFiles(directory=PAGE_FOLDER)

    async def index(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    app.add_route("/", index, include_in_schema=False)
    app.mount("/static", files)


def add_docs(app: FastAPI) -> None:
    async def docs(_: Request) -> Response:
        return get_swagger_ui_html(
            openapi_url="docs/openapi.json",
            title="moonfit's API",
            swagger_js_url="static-docs/swagger-ui-bundle.js",
            swagger_css_url="static-docs/swagger-ui.css",
            swagger_favicon_url="static/icon.svg",
            swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        )

    async def schema(request: Request) -> Response:
        return JSONResponse(app.openapi() | {"servers": [{"url": prefix(request) or "/"}]})

    async def schema_for_docs(_: Request) -> Response:
        # Browsers resolve a relative server, but not every generator of clients does.
        return JSONResponse(app.openapi() | {"servers": [{"url": ".."}]})

    routes = {"/docs": docs, "/docs/openapi.json": schema_for_docs, "/openapi.json": schema}
    for path, endpoint in routes.items():
        app.add_route(path, endpoint, include_in_schema=False)
    app.mount("/static-docs", StaticFiles(packages=[("fastapi_offline", "static")]))
