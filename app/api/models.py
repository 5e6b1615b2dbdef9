"""Stored models: list, describe, promote, delete, and move between servers."""

import asyncio
from contextlib import closing
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from app.api import body
from app.api.documentation import FILE, json_body, takes_file
from app.api.service import ModelName, Services
from app.store.description import Summary
from app.store.registry import Place, Version
from app.work import transfer
from app.work.options import ImportOptions, Promotion, VersionNumber
from app.work.payload import Payload, validate

router = APIRouter(prefix="/models", tags=["Models"])

BINARY = "application/octet-stream"
WhichVersion = Annotated[VersionNumber | None, Query(description="By default, the live one.")]


class Listed(Summary, Place):
    """A version in brief."""


class ModelList(BaseModel):
    models: list[Listed]
    next: str | None = Field(description="Give this as `after` for the next page.")


@router.get("")
def list_models(
    service: Services, limit: Annotated[int, Query(ge=1, le=1000)] = 100, after: str = ""
) -> ModelList:
    """Each model's live version, by name."""
    indexes = list(islice(service.registry.indexes(after), limit + 1))
    models = [
        Listed(**dict(index.versions[index.shown]), **index.place(index.shown))
        for index in indexes[:limit]
    ]
    return ModelList(models=models, next=models[-1].model if len(indexes) > limit else None)


@router.get("/{name}")
async def describe(name: ModelName, service: Services, version: WhichVersion = None) -> Version:
    """A version, as `/train` described it."""
    index = await service.models.index(name)
    loaded = await service.models.load(name, index.find(version or index.shown))
    return Version(**dict(loaded.trained.description), **index.place(loaded.version))


@router.delete("/{name}", status_code=204)
async def delete(
    name: ModelName,
    service: Services,
    version: Annotated[VersionNumber | None, Query(description="By default, all.")] = None,
) -> None:
    """Delete a version, or the whole model along with its unfinished jobs."""
    if version or not await service.jobs.cancel_all(name):
        index = await service.models.index(name)
        index.find(version or index.shown)
    await asyncio.to_thread(service.registry.delete, name, version)
    await service.models.index(name)


@router.put(
    "/{name}/live", openapi_extra={"requestBody": json_body(Promotion, {"1": {"version": 1}})}
)
async def promote(name: ModelName, request: Request, service: Services) -> Version:
    """Make a version the live one, be it newer or older."""
    with closing(await body.receive(request, service.settings, "max_predict_bytes")) as payload:
        version = (await service.options(payload, Promotion)).version
    await describe(name, service, version)  # a damaged file must not go live
    await asyncio.to_thread(service.registry.promote, name, version)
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
    number = (await describe(name, service, version)).version
    data = await asyncio.to_thread(service.registry.read, name, number)
    if format == "onnx":
        data = await service.helpers.run(transfer.to_onnx, Payload(data))
    disposition = f'attachment; filename="{name}-{number}.{format}"'
    return Response(data, headers={"Content-Disposition": disposition}, media_type=BINARY)


@router.post(
    "/{name}/import", status_code=201, openapi_extra=takes_file(ImportOptions, (BINARY,), {})
)
async def import_(name: ModelName, request: Request, service: Services) -> Version:
    """Store an exported file as the next version of a name."""
    with closing(await body.receive(request, service.settings, "max_train_bytes")) as payload:
        promote = validate(ImportOptions, payload.query).promote
        description = await service.helpers.run(transfer.inspect, payload)
        data = await asyncio.to_thread(payload.read)
    registry = service.registry
    number = await asyncio.to_thread(registry.reserve, name)
    version = await asyncio.to_thread(registry.publish, name, number, data, description, promote)
    await service.models.index(name)
    return version
