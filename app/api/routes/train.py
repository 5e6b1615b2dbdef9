"""`POST /train`, the jobs that it starts, and `POST /columns`, which previews a table."""

import asyncio
from contextlib import closing, suppress
from itertools import islice
from typing import Annotated, Literal

import orjson
from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from app.api import body
from app.api.openapi import JobReply, ProblemDetails, TrainReply, takes_table
from app.api.proxies import prefix
from app.api.service import PageSize, Service, Services
from app.errors import BadInput, Conflict, NotFound, Problem
from app.handlers.options import PreviewOptions, TrainOptions
from app.handlers.payload import Payload
from app.handlers.replies import JSON
from app.handlers.train import preview
from app.store.description import Description, FeatureSummary, Warnings
from app.store.jobs import Job
from app.store.registry import Version
from app.tables.schema import Label, Task
from app.tables.training.series import Forecast

router = APIRouter(tags=["Training"])

JobId = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]
EXAMPLES = {
    "XOR, as arrays": {
        "name": "example-xor",
        "X": [[0, 0], [0, 1], [1, 0], [1, 1]],
        "y": [0, 1, 1, 0],
        "X_test": [[1, 0]],
        "preset": "textbook",
    },
    "Records, with text and a missing value": {
        "name": "example-churn",
        "target": "left",
        "X": [
            {"plan": plan, "age": age, "left": left}
            for plan, age, left in [
                ("gold", 41, "no"),
                ("gold", 56, "no"),
                ("gold", None, "no"),
                ("basic", 60, "no"),
                ("basic", 23, "yes"),
                ("basic", 31, "yes"),
                ("basic", 27, "yes"),
                ("gold", 19, "yes"),
            ]
        ],
    },
}


class JobList(BaseModel):
    jobs: list[Job]


@router.post(
    "/train",
    status_code=201,
    responses={
        200: {"model": Description, "description": "With `store` false."},
        201: {"model": TrainReply},
        202: {"model": JobReply},
    },
    openapi_extra=takes_table(TrainOptions, EXAMPLES),
)
async def train(request: Request, service: Services) -> Response:
    """Train a model on a table, and store it as the next version of its name."""
    payload = await body.receive(request, service.settings, "max_train_bytes")
    try:
        options = await service.options(payload, TrainOptions)
        if not options.store:
            return await _train_without_storing(request, service, payload, options)
        if await request.is_disconnected():  # it gave up while its table was being unpacked
            raise ClientDisconnect
        job, ending = await service.jobs.submit(payload, options)
    except BaseException:
        payload.close()
        raise
    if not options.wait:
        return _job_response(request, service, job, 202)
    try:
        result = await body.while_connected(request, asyncio.shield(ending))
    except ClientDisconnect:
        await service.jobs.cancel(job.id)
        raise
    if isinstance(result, Problem):
        raise result
    location = f"{prefix(request)}/models/{job.model}"
    return Response(result, 201, {"Location": location}, JSON)


async def _train_without_storing(
    request: Request, service: Service, payload: Payload, options: TrainOptions
) -> Response:
    if not options.wait:
        raise BadInput("invalid_option", "With `store` false there is no job, so you must `wait`.")
    with closing(payload):
        reply = await body.while_connected(
            request, service.jobs.train_without_storing(payload, options)
        )
    return Response(reply, media_type=JSON)


@router.get("/jobs")
def list_jobs(service: Services, limit: PageSize = 100) -> JobList:
    """The newest jobs first, without their results."""
    return JobList(jobs=list(islice(service.job_store.newest_first(), limit)))


@router.get("/jobs/{id}", response_model=JobReply)
def get_job(id: JobId, request: Request, service: Services) -> Response:
    """A job's progress and loss curve so far, and in the end its result or its error."""
    return _job_response(request, service, service.job_store.get(id))


@router.delete("/jobs/{id}", response_model=JobReply)
async def cancel_job(id: JobId, request: Request, service: Services) -> Response:
    """Cancel a job. One that has ended, or is storing its model, stays as it is."""
    return await asyncio.to_thread(_job_response, request, service, await service.jobs.cancel(id))


def _job_response(request: Request, service: Service, job: Job, status: int = 200) -> Response:
    result = orjson.Fragment(service.job_store.result(job) or _from_version(service, job))
    content = orjson.dumps(job.model_dump() | {"result": result})
    location = f"{prefix(request)}/jobs/{job.id}"
    return Response(content, status, {"Location": location}, JSON)


def _from_version(service: Service, job: Job) -> bytes:
    """The result that a crash or a full store left unwritten, without the `X_test` predictions."""
    if job.status == "succeeded" and job.version and not job.forgotten:
        with suppress(KeyError, NotFound, Conflict):
            index = service.registry.index(job.model)
            about = service.registry.open(index, job.version)[1].description
            return Version.of(index, job.version, about).model_dump_json().encode()
    return b"null"


class SkippedRow(BaseModel):
    row: int
    reason: Literal["title", "blank", "header", "units", "totals"]


class Columns(BaseModel):
    columns: list[str]
    rows: int
    features: list[FeatureSummary] = Field(
        description="One for each column, as in a training's reply, with `distinct` and `empty`."
    )
    first_rows: list[list[Label | None]] = Field(description="Up to ten, as they were understood.")
    likely_target: str | None = Field(description="A guess, by the columns' names and contents.")
    looks_like_series: bool = Field(description="Whether `horizon` would find series in it.")
    forecast: Forecast | None = Field(None, description="With a `target` and a `horizon`.")
    target: str | None = None
    task: Task | None = Field(None, description="With a `target`.")
    classes: list[Label] | None = None
    sheet: str | None = Field(description="Of a workbook, the sheet that was read.")
    sheets: list[str]
    header: bool
    header_row: int | None
    skipped_rows: list[SkippedRow] = Field(description="The first hundred for each reason.")
    separator: str | None
    decimal: str | None = Field(description="The decimal mark of a CSV file, if it shows one.")
    warnings: Warnings
    problem: ProblemDetails | None = Field(description="Why `/train` would refuse the table.")


@router.post("/columns", openapi_extra=takes_table(PreviewOptions, {"Record": {"X": {"age": 41}}}))
async def columns(request: Request, service: Services) -> Columns:
    """A table as `/train` would read it: its layout, its columns' types and its first rows."""
    with closing(await body.receive(request, service.settings, "max_train_bytes")) as payload:
        work = service.request_workers.run(preview, payload, service.settings.limits)
        return Columns(**await body.while_connected(request, work))
