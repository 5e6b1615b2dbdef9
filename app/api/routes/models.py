"""Stored models: list, describe, promote, delete, and move between servers."""

import asyncio
import time
from contextlib import closing
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from app.api import body
from app.api.openapi import FILE, json_body, takes_file
from app.api.service import ModelName, PageSize, Services
from app.errors import BadInput
from app.handlers.forecast import SeriesReply, series_to_draw
from app.handlers.options import ImportOptions, Promotion, VersionNumber
from app.handlers.payload import Payload, validate
from app.handlers.replies import BINARY
from app.handlers.transfer import open_model_file, to_onnx
from app.monitoring.records import Status
from app.store.blobs import in_parallel
from app.store.description import Summary
from app.store.index import Index
from app.store.promotion import Candidate, GateResult
from app.store.registry import Place, Version, delete_model

router = APIRouter(prefix="/models", tags=["Models"])

FILES_AT_ONCE = 4  # each is read whole
WhichVersion = Annotated[VersionNumber | None, Query(description="By default, the live one.")]


class Listed(Status, Summary, Place):
    """A version in brief, with its name's last use and verdict."""

    damaged: str | None = Field(description="What is wrong with its file, if anything.")


class ModelList(BaseModel):
    models: list[Listed]
    next: str | None = Field(description="Give this as `after` for the next page.")


class CheckedVersion(GateResult, Summary):
    version: int
    live: bool
    damaged: str | None = Field(description="What is wrong with its file, if anything.")


class VersionList(BaseModel):
    model: str
    live: int | None
    versions: list[CheckedVersion]
    next: int | None = Field(description="Give this as `before` for the next page.")


@router.get("")
def list_models(service: Services, limit: PageSize = 100, after: str = "") -> ModelList:
    """Each model's live version, by name."""
    indexes = list(islice(service.registry.indexes(after), limit + 1))

    def listed(index: Index) -> Listed:
        facts = dict(index.versions[index.shown]) | dict(
            service.monitor.records(index.name).status()
        )
        damage = service.registry.damage(index, index.shown)
        return Listed(**facts, **index.place(index.shown), damaged=damage)

    models = list(in_parallel(listed, indexes[:limit], FILES_AT_ONCE))
    return ModelList(models=models, next=models[-1].model if len(indexes) > limit else None)


@router.get("/{name}")
async def describe(name: ModelName, service: Services, version: WhichVersion = None) -> Version:
    """A version, as `/train` described it."""
    index = await service.models.index(name)
    loaded = await service.models.load(index, version or index.shown)
    return Version.of(index, loaded.version, loaded.trained.description)


@router.get("/{name}/versions")
def list_versions(
    name: ModelName,
    service: Services,
    limit: PageSize = 100,
    before: Annotated[VersionNumber | None, Query(description="The last page's `next`.")] = None,
) -> VersionList:
    """A name's versions in brief, the newest first, each with a check of its file."""
    index = service.registry.index(name)
    index.check_exists()

    def checked(number: int) -> CheckedVersion:
        facts = dict(index.versions[number], version=number, live=number == index.live)
        return CheckedVersion(**facts, damaged=service.registry.damage(index, number))

    numbers = sorted((n for n in index.versions if not before or n < before), reverse=True)
    page = list(in_parallel(checked, numbers[:limit], FILES_AT_ONCE))
    following = page[-1].version if len(numbers) > limit else None
    return VersionList(model=name, live=index.live, versions=page, next=following)


@router.get("/{name}/series")
async def series(
    name: ModelName,
    service: Services,
    index: Annotated[int, Query(ge=0, description="The series' place, by name.")] = 0,
    version: WhichVersion = None,
) -> SeriesReply:
    """One series of a forecaster: its recent history, its backtest and its forecast."""
    return await asyncio.to_thread(series_to_draw, await service.models.get(name, version), index)


@router.delete("/{name}", status_code=204)
async def delete(
    name: ModelName,
    service: Services,
    version: Annotated[VersionNumber | None, Query(description="By default, all.")] = None,
    keep_model: Annotated[
        bool | None, Query(description="Unless false, refuse a `version` that is the last.")
    ] = None,
) -> None:
    """Delete a version, or the whole model along with its unfinished jobs."""
    if keep_model and not version:
        raise BadInput("invalid_option", "`keep_model` needs the `version` to delete.")
    await asyncio.to_thread(
        delete_model, service.registry, service.job_store, name, version, keep_model is not False
    )
    if not (await service.models.index(name)).versions:
        await service.monitor.delete(name)


@router.put(
    "/{name}/live", openapi_extra={"requestBody": json_body(Promotion, {"1": {"version": 1}})}
)
async def promote(name: ModelName, request: Request, service: Services) -> Version:
    """Make a version the live one, be it newer or older."""
    with closing(await body.receive(request, service.settings, "max_predict_bytes")) as payload:
        version = (await service.options(payload, Promotion)).version
    await asyncio.to_thread(service.registry.promote, name, version)
    await service.models.settle(name)
    return await describe(name, service, version)


@router.get(
    "/{name}/export",
    response_class=Response,
    responses={200: {"content": {BINARY: {"schema": FILE}}}},
)
async def export(
    name: ModelName,
    service: Services,
    format: Literal["moonfit", "onnx"] = "moonfit",
    version: WhichVersion = None,
) -> Response:
    """A version as a file: for another moonfit to import, or for ONNX Runtime."""
    index = await service.models.index(name)
    number = index.find(version or index.shown)
    data, trained = await asyncio.to_thread(service.registry.open, index, number)
    if format == "onnx":
        threshold = index.threshold_of(number, trained.description.positive)
        data = await service.request_workers.run(to_onnx, Payload(data), threshold)
    disposition = f'attachment; filename="{name}-{number}.{format}"'
    return Response(data, headers={"Content-Disposition": disposition}, media_type=BINARY)


@router.post(
    "/{name}/import", status_code=201, openapi_extra=takes_file(ImportOptions, (BINARY,), {})
)
async def import_(name: ModelName, request: Request, service: Services) -> Version:
    """Store an exported file as the next version of a name."""
    with closing(await body.receive(request, service.settings, "max_train_bytes")) as payload:
        promote = validate(ImportOptions, payload.query).promote
        trained = await service.request_workers.run(open_model_file, payload)
        candidate = Candidate(await asyncio.to_thread(payload.read), trained, submitted=time.time())
    registry = service.registry
    number = await asyncio.to_thread(registry.reserve, name)
    version = await asyncio.to_thread(registry.publish, name, number, candidate, promote)
    await service.models.settle(name)
    return version
