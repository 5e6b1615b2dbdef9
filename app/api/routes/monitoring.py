"""A model in production: its outcomes, its report, and its threshold."""

import asyncio
from contextlib import closing
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query, Request

from app.api import body
from app.api.openapi import json_body, takes_table
from app.api.routes.models import describe
from app.api.service import ModelName, Services
from app.handlers.options import OutcomeOptions, ThresholdChoice
from app.handlers.outcomes import OutcomesReply, read_outcomes
from app.handlers.outputs import check_threshold
from app.monitoring.report import MonitorReply, Period
from app.store.index import Threshold
from app.store.registry import Version
from core import Notice

router = APIRouter(prefix="/models", tags=["Monitoring"])

NONE_MATCHED = Notice(
    "none_matched",
    "No id has a logged prediction. Predict with `id` first, and spell the ids alike: they are "
    "compared as text, so 10,001 is not 10001.",
)
OUTCOMES = {"One order": {"id": "order", "X": [{"order": "A17", "y": 1}]}}


@router.post("/{name}/outcomes", openapi_extra=takes_table(OutcomeOptions, OUTCOMES))
async def outcomes(name: ModelName, request: Request, service: Services) -> OutcomesReply:
    """Join true labels, by their ids, to the predictions that were logged with `id`."""
    with closing(await body.receive(request, service.settings, "max_predict_bytes")) as payload:
        index = await service.models.index(name)
        loaded = await service.models.load(index, index.shown)
        schema, limits = loaded.trained.schema, service.settings.limits
        work = service.request_workers.run(read_outcomes, payload, schema, limits)
        ids, actual, warnings = await body.while_connected(request, work)
    matched = await service.monitor.add_outcomes(loaded, ids, actual)
    warnings += [NONE_MATCHED] * (not matched)
    return OutcomesReply(
        model=name, matched=matched, unmatched=len(ids) - matched, warnings=warnings
    )


@router.get("/{name}/monitor")
async def monitor(
    name: ModelName,
    service: Services,
    by: Annotated[Period, Query(description="The length of a period.")] = "day",
    since: Annotated[date | None, Query(description="The first day, in UTC.")] = None,
) -> MonitorReply:
    """Use, drift and metrics on outcomes, period by period, and a verdict."""
    return await service.monitor.report(name, by, since)


@router.put(
    "/{name}/threshold",
    openapi_extra={"requestBody": json_body(ThresholdChoice, {"10%": {"threshold": 0.1}})},
)
async def set_threshold(name: ModelName, request: Request, service: Services) -> Version:
    """Set the probability from which the model predicts `positive`, or with null remove it."""
    with closing(await body.receive(request, service.settings, "max_predict_bytes")) as payload:
        value = (await service.options(payload, ThresholdChoice)).threshold
    shown = await describe(name, service)
    check_threshold(value, shown.classes)
    threshold = None
    if value is not None and shown.positive is not None:
        threshold = Threshold(value=value, positive=shown.positive)
    await asyncio.to_thread(service.registry.set_threshold, name, threshold)
    await service.models.settle(name, always=True)
    return await describe(name, service)
