"""The collaborators that routes work with, made once for each server process."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, Path, Query, Request

from app.api.dispatch import Dispatcher
from app.api.request_log import RequestLog
from app.api.spool import Spool
from app.errors import Unavailable
from app.handlers.options import NAME_PATTERN, Options
from app.handlers.payload import Payload
from app.jobs.memory import MemoryWatch
from app.jobs.pool import Pool
from app.jobs.queue import JobQueue
from app.monitoring.monitor import Monitor
from app.settings import Settings
from app.store.blobs import MARKER, open_blobs
from app.store.cache import ModelCache
from app.store.jobs import JobStore
from app.store.registry import Registry

STORE_THREADS = 64


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.blobs = open_blobs(settings.store)
        self.request_log = RequestLog(settings.log_requests)
        self.registry = Registry(self.blobs)
        self.registry.finish_deletes()
        self.job_store = JobStore(self.blobs, self.registry.has)
        self.models = ModelCache(self.registry, settings.room_for_models, settings.has_peers)
        memory = MemoryWatch(settings.max_worker_bytes, settings.room_for_workers)
        self.jobs = JobQueue(settings, self.job_store, self.models, memory)
        # Apart from the jobs' workers, so that a request never waits for a training.
        self.request_workers = Pool(settings.job_slots, memory)
        self.monitor = Monitor(self.blobs, self.registry, settings)
        spool = Spool(settings.max_reply_bytes)
        self.dispatcher = Dispatcher(
            self.models,
            self.request_workers,
            self.request_log,
            settings.limits,
            spool,
            self.monitor.recorder,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        threads = ThreadPoolExecutor(STORE_THREADS + 2 * self.settings.job_slots)
        asyncio.get_running_loop().set_default_executor(threads)
        monitoring = asyncio.create_task(self.monitor.run())
        yield
        await self.monitor.recorder.flush()
        monitoring.cancel()
        await self.jobs.close()
        await self.request_workers.close()
        self.request_log.flush()

    def check_store(self) -> None:
        if self.blobs.get(MARKER) is None:
            raise Unavailable("store_unavailable", "The store has gone. Is it still mounted?")
        self.blobs.check_writable()

    async def options[Chosen: Options](self, payload: Payload, kind: type[Chosen]) -> Chosen:
        if payload.is_large and payload.is_json:
            return await self.request_workers.run(Payload.options, payload, kind)
        return payload.options(kind)


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Services = Annotated[Service, Depends(service_of)]
ModelName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["xor"])]
PageSize = Annotated[int, Query(ge=1, le=1000)]
