"""The application, put together."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from app import __version__
from app.api import openapi
from app.api.auth import Access
from app.api.batcher import BatchingMiddleware, MicroBatcher
from app.api.gateway import Gateway, problem_response, route_path
from app.api.proxies import without_final_slash
from app.api.routes import models, monitoring, operations, predict, train, v2
from app.api.routes.page import add_docs, add_page
from app.api.service import Service
from app.errors import problem_json
from app.handlers import tensors
from app.handlers.options import NetworkOptions, Options
from app.handlers.payload import invalid, validate
from app.settings import Settings

EXPOSED_HEADERS = ["Location", "Retry-After", "X-Request-Id", "Content-Disposition"]
EXPOSED_HEADERS += ["Moonfit-Model", "Moonfit-Version", "Moonfit-Warnings", "Moonfit-Threshold"]
EXPOSED_HEADERS += [tensors.HEADER_LENGTH]


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()
    service = Service(settings)
    app = FastAPI(
        title="moonfit",
        version=__version__,
        summary="Send a table, get a model, ask it for predictions.",
        openapi_url=None,
        redirect_slashes=False,
        lifespan=lambda _: service.running(),
        dependencies=[Depends(_refuse_unknown_query)],
        exception_handlers={HTTPException: _no_such_route, RequestValidationError: _bad_parameter},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = service
    for module in (train, predict, models, monitoring, operations):
        app.include_router(module.router, responses=openapi.PROBLEMS)
    app.include_router(v2.router)
    openapi.complete(
        app, NetworkOptions, tensors.RequestInput, tensors.RequestedOutput, tensors.Parameters
    )
    add_page(app)
    add_docs(app)

    access, endpoints = Access(settings), [predict.BATCHED, v2.BATCHED]
    app.state.access = access
    app.state.batcher = MicroBatcher(app, endpoints, access, service, _refuse_unknown_query)
    app.add_middleware(BatchingMiddleware, batcher=app.state.batcher)
    app.add_middleware(Gateway, access=access, request_log=service.request_log)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["*"],
            expose_headers=EXPOSED_HEADERS,
        )
    return app


async def _refuse_unknown_query(request: Request) -> None:
    route: APIRoute = request.scope["route"]
    known = {field.alias for field in route.dependant.query_params}
    documented = (route.openapi_extra or {}).get("parameters", [])
    if not any(parameter["in"] == "query" for parameter in documented):  # those check their own
        validate(Options, {key: None for key in request.query_params if key not in known})


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    if error.status_code == 404 and route_path(request.scope).endswith("/"):
        return without_final_slash(request)
    code = "wrong_method" if error.status_code == 405 else "unknown_route"
    detail = f"There is no {request.method} at this path; /docs lists the routes."
    return problem_response(
        request.scope, problem_json(error.status_code, code, detail), error.headers
    )


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    findings = [finding | {"loc": finding["loc"][1:]} for finding in error.errors()]
    return problem_response(request.scope, invalid(findings).to_json())
