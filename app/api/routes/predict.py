"""`POST /predict`, and the other routes that put rows to a model."""

import re
from contextlib import closing

from fastapi import APIRouter, Request, Response

from app.api import body
from app.api.auth import PUBLIC
from app.api.batcher import BatchedEndpoint
from app.api.dispatch import HandlerType, RequestSpec
from app.api.openapi import FILE, PredictReply, takes_table
from app.api.service import ModelName, Service, Services, service_of
from app.handlers.drift import Drift, DriftReply
from app.handlers.effects import Effects, EffectsReply
from app.handlers.evaluate import Evaluate, EvaluateReply
from app.handlers.options import DriftOptions, EffectsOptions, EvaluateOptions, PredictOptions
from app.handlers.predict import Predict
from app.handlers.replies import CSV, JSON, XLSX

router = APIRouter(tags=["Prediction"])

EXAMPLES = {
    "XOR, once trained": {"model": "example-xor", "X": [[0, 1], [1, 1]]},
    "One record, once trained": {"model": "example-churn", "X": {"plan": "gold", "age": 41}},
}
FILES = {CSV: {"schema": {"type": "string"}}, XLSX: {"schema": FILE}}
REPLY_TYPE = re.compile("|".join(map(re.escape, (JSON, CSV, XLSX))))


@router.post(
    "/predict",
    responses={200: {"model": PredictReply, "content": FILES}},
    openapi_extra=takes_table(PredictOptions, EXAMPLES),
)
async def predict(request: Request) -> Response:
    """Predict for each row.

    `Accept` may ask for CSV or for an Excel workbook. The headers `Moonfit-Version` and
    `Moonfit-Warnings` (a JSON list) then carry the rest.
    """
    service = await service_of(request)
    with closing(await body.receive(request, service.settings, "max_predict_bytes")) as payload:
        options = await service.options(payload, PredictOptions)
        return await service.dispatcher.dispatch(request, payload, _spec(request, options))


def _spec(request: Request, options: PredictOptions) -> RequestSpec:
    is_public = request.scope.get(PUBLIC, False)
    return RequestSpec(
        options.model, options.version, Predict, options, _media_type(request), is_public
    )


BATCHED = BatchedEndpoint(
    predict,
    spec_of=lambda request, payload: _spec(request, payload.options(PredictOptions)),
    options_text=lambda payload: payload.options_text(PredictOptions),
)


@router.post(
    "/models/{name}/evaluate",
    response_model=EvaluateReply,
    openapi_extra=takes_table(EvaluateOptions, {"XOR": {"X": [[0, 1], [1, 1]], "y": [1, 0]}}),
)
async def evaluate(name: ModelName, request: Request, service: Services) -> Response:
    """Score a version on labelled rows."""
    return await _handle(name, request, service, Evaluate, EvaluateOptions)


@router.post(
    "/models/{name}/effects",
    responses={200: {"model": EffectsReply, "content": {CSV: FILES[CSV]}}},
    openapi_extra=takes_table(EffectsOptions, {"XOR": {"X": [[0, 1], [1, 1]], "column": "x1"}}),
)
async def effects(name: ModelName, request: Request, service: Services) -> Response:
    """Partial dependence: the mean prediction for these rows as one column varies."""
    return await _handle(name, request, service, Effects, EffectsOptions, _media_type(request))


@router.post(
    "/models/{name}/drift",
    response_model=DriftReply,
    openapi_extra=takes_table(DriftOptions, {"XOR": {"X": [[0, 1], [1, 1]]}}),
)
async def drift(name: ModelName, request: Request, service: Services) -> Response:
    """Compare these rows, and their predictions, with those of training."""
    return await _handle(name, request, service, Drift, DriftOptions)


async def _handle(
    name: str,
    request: Request,
    service: Service,
    handler_type: HandlerType,
    declared: type[EvaluateOptions | DriftOptions | EffectsOptions],
    *arguments: str,
) -> Response:
    with closing(await body.receive(request, service.settings, "max_predict_bytes")) as payload:
        options = await service.options(payload, declared)
        spec = RequestSpec(name, options.version, handler_type, options, *arguments)
        return await service.dispatcher.dispatch(request, payload, spec)


def _media_type(request: Request) -> str:
    """The first that is named of those that a reply can have."""
    named = REPLY_TYPE.search(request.headers.get("accept", "").lower())
    return named[0] if named else JSON
