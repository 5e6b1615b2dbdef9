"""The trainings that this process has admitted."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, Protocol

from app.errors import Busy, Problem, Unavailable, missing_extra
from app.jobs.lifecycle import Lifecycle
from app.jobs.memory import MemoryWatch
from app.jobs.pool import Pool
from app.settings import Settings
from app.store import presence
from app.store.cache import ModelCache
from app.store.ledger import Job, Ledger
from app.work.options import TrainOptions
from app.work.payload import Payload
from app.work.training import OnProgress, Outcome, train

Ending = asyncio.Task[bytes | Problem]


class Runner(Protocol):
    async def run(
        self, task: Callable[..., Outcome], payload: Payload, *arguments: Any, report: OnProgress
    ) -> Outcome: ...

    async def close(self) -> None: ...


def open_runner(settings: Settings, memory: MemoryWatch) -> Runner:
    if not settings.dask_address:
        return Pool(settings.job_slots, memory)
    try:
        from app.jobs.cluster import Cluster
    except ImportError:
        raise Unavailable("missing_extra", missing_extra("cluster", "Training on Dask")) from None
    return Cluster(settings.dask_address, settings.dask_wait)


class JobQueue:
    def __init__(
        self, settings: Settings, ledger: Ledger, models: ModelCache, memory: MemoryWatch
    ) -> None:
        self._settings, self._ledger, self._models = settings, ledger, models
        self._runner = open_runner(settings, memory)
        self._places = asyncio.Semaphore(settings.job_slots + settings.max_queued_jobs)
        self._admitted: dict[str, tuple[Lifecycle, Ending]] = {}

    async def submit(self, payload: Payload, options: TrainOptions) -> tuple[Job, Ending]:
        """Admit a training, which owns the payload from then on."""
        await self._admit()
        job = Job(model=options.name or f"model-{secrets.token_hex(6)}")
        try:
            await asyncio.to_thread(self._ledger.add, job)
        except BaseException:
            self._places.release()
            raise
        lifecycle = Lifecycle(job, self._ledger, self._models)
        ending = asyncio.create_task(self._see_through(lifecycle, payload, options))
        self._admitted[job.id] = lifecycle, ending
        return job, ending

    async def try_out(self, payload: Payload, options: TrainOptions) -> bytes:
        """Train in turn with the jobs, but leave no record and no version."""
        await self._admit()
        try:
            outcome = await self._runner.run(
                train, payload, options, None, self._settings.limits, 1, report=lambda *_: None
            )
        finally:
            self._places.release()
        return outcome.reply(outcome.candidate.trained.description)

    async def cancel(self, id: str) -> Job:
        job = await asyncio.to_thread(self._ledger.advance, id, status="cancelled")
        if id in self._admitted:
            lifecycle, _ = self._admitted[id]
            lifecycle.wake.set()
        return job

    async def close(self) -> None:
        if endings := [ending for _, ending in self._admitted.values() if ending.cancel()]:
            await asyncio.wait(endings, timeout=1)
        await self._runner.close()

    async def _admit(self) -> None:
        if self._places.locked():
            raise Busy("queue_full", "The job queue is full (max_queued_jobs). Try again shortly.")
        await self._places.acquire()

    async def _train(
        self, lifecycle: Lifecycle, payload: Payload, options: TrainOptions
    ) -> Outcome:
        settings, registry = self._settings, self._models.registry
        other_jobs = len(self._admitted) - 1
        idle_cores = max(1, settings.cores // settings.workers - other_jobs)
        live = await asyncio.to_thread(lambda: registry.live(registry.index(lifecycle.job.model)))
        return await self._runner.run(
            train, payload, options, live, settings.limits, idle_cores, report=lifecycle.report
        )

    async def _see_through(
        self, lifecycle: Lifecycle, payload: Payload, options: TrainOptions
    ) -> bytes | Problem:
        training = self._train(lifecycle, payload, options)
        with closing(payload), presence.attending(lifecycle.job.id):
            result = await lifecycle.complete(training, options.promote)
        del self._admitted[lifecycle.job.id]
        self._places.release()
        with suppress(Problem):
            await asyncio.to_thread(self._ledger.prune, self._settings.job_history)
        return result
