"""The Open Inference Protocol (V2) over REST, as KServe and Triton clients speak it."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from app import __version__
from app.api import body
from app.api.auth import PUBLIC
from app.api.batcher import BatchedEndpoint
from app.api.dispatch import RequestSpec
from app.api.openapi import errors, json_body, query_schemas
from app.api.service import Service, Services, service_of
from app.handlers import tensors
from app.handlers.options import ModelVersion, Options
from app.handlers.payload import Payload, validate
from app.handlers.replies import JSON
from app.handlers.v2 import Infer, input_metadata, output_metadata
from app.store.modelfile import Loaded


class Error(BaseModel):
    error: str


router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses=errors(JSON, Error))

TENSOR = {"name": "X", "datatype": "FP32", "shape": [2, 2], "data": [0, 1, 1, 1]}
EXAMPLES = {"XOR": {"inputs": [TENSOR]}}


@router.get("")
async def server_metadata() -> dict[str, Any]:
    return {"name": "moonfit", "version": __version__, "extensions": ["binary_tensor_data"]}


@router.get("/health/live")
@router.get("/health/ready")
async def server_health() -> dict[str, bool]:
    return {"live": True, "ready": True}


def _for_each_version[Endpoint](
    add: Callable[..., Callable[[Endpoint], Any]], suffix: str = "", **documentation: Any
) -> Callable[[Endpoint], Endpoint]:
    """Add a route twice: for the live version, and for a numbered one."""
    schemas = query_schemas(ModelVersion)

    def decorate(endpoint: Endpoint) -> Endpoint:
        for path in ("/models/{model}", "/models/{model}/versions/{version}"):
            parameters = [
                {"name": name, "in": "path", "required": True, "schema": schema}
                for name, schema in schemas.items()
                if f"{{{name}}}" in path
            ]
            add(path + suffix, openapi_extra={"parameters": parameters, **documentation})(endpoint)
        return endpoint

    return decorate


@_for_each_version(router.get)
async def model_metadata(request: Request, service: Services) -> dict[str, Any]:
    loaded = await _addressed(request, service)
    return {
        "name": loaded.name,
        "versions": list(map(str, (await service.models.index(loaded.name)).versions)),
        "platform": "moonfit",
        "inputs": input_metadata(loaded.trained.schema),
        "outputs": output_metadata(loaded.trained.schema),
    }


@_for_each_version(router.get, "/ready")
async def model_ready(request: Request, service: Services) -> dict[str, Any]:
    return {"name": (await _addressed(request, service)).name, "ready": True}


@_for_each_version(router.post, "/infer", requestBody=json_body(tensors.InferRequest, EXAMPLES))
async def infer(request: Request) -> Response:
    """Predict from one tensor `X` of shape [rows, features], or from one tensor for each column."""
    service = await service_of(request)
    with closing(await body.receive(request, service.settings, "max_predict_bytes")) as payload:
        return await service.dispatcher.dispatch(request, payload, _spec(request, payload))


def _spec(request: Request, payload: Payload) -> RequestSpec:
    validate(Options, payload.query)
    address = validate(ModelVersion, request.path_params)
    return RequestSpec(address.model, address.version, Infer, request.scope.get(PUBLIC, False))


BATCHED = BatchedEndpoint(infer, spec_of=_spec, options_text=lambda _: b"")


async def _addressed(request: Request, service: Service) -> Loaded:
    address = validate(ModelVersion, request.path_params)
    return await service.models.get(address.model, address.version)
