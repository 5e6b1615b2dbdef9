"""`POST /predict`, and the other routes that put rows to a model."""

import re
from contextlib import closing

from fastapi import APIRouter, Request, Response

from app.api import body
from app.api.access import PUBLIC
from app.api.asking import Asked, Kind
from app.api.documentation import FILE, EvaluateReply, PredictReply, takes_table
from app.api.reports import DriftReply, EffectsReply
from app.api.service import ModelName, Service, Services, service_of
from app.api.wire.express import Lane
from app.work.drift import Drift
from app.work.effects import Effects
from app.work.options import DriftOptions, EffectsOptions, EvaluateOptions, PredictOptions
from app.work.predicting import Evaluate, Predict
from app.work.replies import CSV, JSON, XLSX

router = APIRouter(tags=["Prediction"])

EXAMPLES = {
    "XOR, once trained": {"model": "xor", "X": [[0, 1], [1, 1]]},
    "One record, once trained": {"model": "churn", "X": {"plan": "gold", "age": 41}},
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
        return await service.answerer.answer(request, payload, _asked(request, options))


def _asked(request: Request, options: PredictOptions) -> Asked:
    is_public = request.scope.get(PUBLIC, False)
    return Asked(options.model, options.version, Predict, options, _media_type(request), is_public)


LANE = Lane(
    predict,
    asks=lambda request, payload: _asked(request, payload.options(PredictOptions)),
    options_text=lambda payload: payload.options_text(PredictOptions),
)


@router.post(
    "/models/{name}/evaluate",
    response_model=EvaluateReply,
    openapi_extra=takes_table(EvaluateOptions, {"XOR": {"X": [[0, 1], [1, 1]], "y": [1, 0]}}),
)
async def evaluate(name: ModelName, request: Request, service: Services) -> Response:
    """Score a version on labelled rows."""
    return await _ask(name, request, service, Evaluate, EvaluateOptions)


@router.post(
    "/models/{name}/effects",
    responses={200: {"model": EffectsReply, "content": {CSV: FILES[CSV]}}},
    openapi_extra=takes_table(EffectsOptions, {"XOR": {"X": [[0, 1], [1, 1]], "column": "x1"}}),
)
async def effects(name: ModelName, request: Request, service: Services) -> Response:
    """The mean answer for these rows as one column goes through its values: partial dependence."""
    return await _ask(name, request, service, Effects, EffectsOptions, _media_type(request))


@router.post(
    "/models/{name}/drift",
    response_model=DriftReply,
    openapi_extra=takes_table(DriftOptions, {"XOR": {"X": [[0, 1], [1, 1]]}}),
)
async def drift(name: ModelName, request: Request, service: Services) -> Response:
    """Compare these rows, and the answers for them, with those of training."""
    return await _ask(name, request, service, Drift, DriftOptions)


async def _ask(
    name: str,
    request: Request,
    service: Service,
    kind: Kind,
    declared: type[EvaluateOptions | DriftOptions | EffectsOptions],
    *arguments: str,
) -> Response:
    with closing(await body.receive(request, service.settings, "max_predict_bytes")) as payload:
        options = await service.options(payload, declared)
        asked = Asked(name, options.version, kind, options, *arguments)
        return await service.answerer.answer(request, payload, asked)


def _media_type(request: Request) -> str:
    """The first that is named of those that a reply can have."""
    named = REPLY_TYPE.search(request.headers.get("accept", "").lower())
    return named[0] if named else JSON
