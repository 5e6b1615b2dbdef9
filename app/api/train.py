"""`POST /train`, and the jobs that it starts."""

import asyncio
from contextlib import closing, suppress
from itertools import islice
from typing import Annotated

import orjson
from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from app.api import body
from app.api.documentation import JobReply, TrainReply, takes_table
from app.api.proxies import prefix
from app.api.service import PageSize, Service, Services
from app.errors import BadInput, Conflict, NotFound, Problem
from app.store.description import Description
from app.store.ledger import Job
from app.store.registry import Version
from app.work.options import TrainOptions
from app.work.payload import Payload
from app.work.replies import JSON

router = APIRouter(tags=["Training"])

JobId = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]
EXAMPLES = {
    "XOR, as arrays": {
        "name": "xor",
        "X": [[0, 0], [0, 1], [1, 0], [1, 1]],
        "y": [0, 1, 1, 0],
        "X_test": [[1, 0]],
        "preset": "textbook",
    },
    "Records, with text and a gap": {
        "name": "churn",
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
            return await _try_out(request, service, payload, options)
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


async def _try_out(
    request: Request, service: Service, payload: Payload, options: TrainOptions
) -> Response:
    if not options.wait:
        raise BadInput("invalid_option", "With `store` false there is no job, so you must `wait`.")
    with closing(payload):
        reply = await body.while_connected(request, service.jobs.try_out(payload, options))
    return Response(reply, media_type=JSON)


@router.get("/jobs")
def list_jobs(service: Services, limit: PageSize = 100) -> JobList:
    """The newest jobs first, without their results."""
    return JobList(jobs=list(islice(service.ledger.newest_first(), limit)))


@router.get("/jobs/{id}", response_model=JobReply)
def get_job(id: JobId, request: Request, service: Services) -> Response:
    """A job's progress and loss curve so far, and in the end its result or its error."""
    return _job_response(request, service, service.ledger.get(id))


@router.delete("/jobs/{id}", response_model=JobReply)
async def cancel_job(id: JobId, request: Request, service: Services) -> Response:
    """Cancel a job. One that has ended, or is storing its model, stays as it is."""
    return await asyncio.to_thread(_job_response, request, service, await service.jobs.cancel(id))


def _job_response(request: Request, service: Service, job: Job, status: int = 200) -> Response:
    result = orjson.Fragment(service.ledger.result(job) or _from_version(service, job))
    content = orjson.dumps(job.model_dump() | {"result": result})
    location = f"{prefix(request)}/jobs/{job.id}"
    return Response(content, status, {"Location": location}, JSON)


def _from_version(service: Service, job: Job) -> bytes:
    """The result that a crash or a full store left unwritten, but for the answers for `X_test`."""
    if job.status == "succeeded" and job.version and not job.forgotten:
        with suppress(KeyError, NotFound, Conflict):
            index = service.registry.index(job.model)
            about = service.registry.open(index, job.version)[1].description
            return Version.of(index, job.version, about).model_dump_json().encode()
    return b"null"
