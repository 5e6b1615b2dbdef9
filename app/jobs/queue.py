"""The queue of trainings, and each job's run from its start to its stored version."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from typing import Any, Protocol

from app import metrics
from app.errors import Busy, Conflict, NotFound, Problem, Unavailable, fault, missing_extra
from app.handlers.options import TrainOptions
from app.handlers.payload import Payload
from app.handlers.train import LiveVersion, TrainingResult, train
from app.jobs.memory import MemoryWatch
from app.jobs.pool import Pool
from app.settings import Settings
from app.store import modelfile
from app.store.cache import ModelCache
from app.store.description import Curve
from app.store.jobs import SERVER_LOST, Job, JobStore, holding_job_lock
from app.store.promotion import Candidate
from core.training.ensemble import OnProgress

log = logging.getLogger(__name__)

POLL_SECONDS = 0.3  # how soon progress shows, and a cancel on another replica is seen
HEARTBEAT_SECONDS = 1.5

Ending = asyncio.Task[bytes | Problem]


class JobRun:
    def __init__(self, job: Job, job_store: JobStore, models: ModelCache) -> None:
        self.job = job  # as last read from, or written to, the store
        self.wake = asyncio.Event()  # makes the next look at the record happen at once
        self._job_store, self._models, self._registry = job_store, models, models.registry
        self._updates: dict[str, Any] = {}

    def report(self, fraction: float, curve: Curve) -> None:
        progress = min(round(fraction, 3), 0.99)
        self._updates = {"status": "running", "progress": progress, "curve": curve}

    async def complete(
        self, training: Coroutine[Any, Any, TrainingResult], options: TrainOptions
    ) -> bytes | Problem:
        """The reply to `/train`, or why there is none; the record then says the same."""
        result: bytes | Problem
        try:
            training_result = await self._with_heartbeat(training)
            self._updates = {}
            result = await self._with_heartbeat(
                asyncio.to_thread(self._publish, training_result, options)
            )
            with suppress(Problem):  # whoever sees the success must get the new version
                await self._models.settle(self.job.model)
        except Problem as problem:
            result = problem
        except asyncio.CancelledError:
            result = SERVER_LOST
        except Exception as error:
            result = fault(error)
        with suppress(Problem):  # with the store down, the record ends for want of heartbeats
            self.job = await asyncio.to_thread(self._job_store.end, self.job.id, result)
        status = self.job.status if self.job.ended else "failed"
        metrics.JOBS.labels(status).inc()
        log.info("Job %s for model %s: %s", self.job.id, self.job.model, status)
        return result

    async def _with_heartbeat[Result](self, step: Coroutine[Any, Any, Result]) -> Result:
        """Await a step, writing heartbeats and progress, and watching for a cancel."""
        work = asyncio.create_task(step)
        work.add_done_callback(lambda _: self.wake.set())
        try:
            while True:
                gauge = metrics.JOBS_QUEUED if self.job.status == "queued" else metrics.JOBS_RUNNING
                with gauge.track_inprogress():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.wake.wait(), POLL_SECONDS)
                    self.wake.clear()
                    if work.done():
                        return work.result()
                    with suppress(Unavailable, NotFound):
                        self.job = await asyncio.to_thread(self._sync_record)
                _stop_if_ended(self.job)
        finally:
            work.cancel()

    def _sync_record(self) -> Job:
        updates, self._updates = self._updates, {}
        if updates or time.time() - self.job.updated > HEARTBEAT_SECONDS:
            return self._job_store.advance(self.job.id, **updates)
        return self._job_store.get(self.job.id)

    def _publish(self, training_result: TrainingResult, options: TrainOptions) -> bytes:
        name, description = self.job.model, training_result.description
        # In this order, a delete either cancels the job or voids the number that it holds.
        number = self._registry.reserve(name)
        storing = {"status": "running", "progress": 1, "curve": description.curve}
        _stop_if_ended(self._job_store.advance(self.job.id, version=number, **storing))
        file, evidence = training_result.file, training_result.evidence
        candidate = Candidate(
            file,
            modelfile.decode(file, "The new file"),
            evidence,
            self.job.created,
            options.threshold,
        )
        return training_result.reply(
            self._registry.publish(name, number, candidate, options.promote)
        )


def _stop_if_ended(job: Job) -> None:
    if job.status == "cancelled":
        raise Conflict("cancelled", f"The job was cancelled, or {job.model!r} was deleted.")
    if job.ended:
        raise SERVER_LOST


class Runner(Protocol):
    async def run(
        self,
        task: Callable[..., TrainingResult],
        payload: Payload,
        *arguments: Any,
        report: OnProgress,
    ) -> TrainingResult: ...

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
        self, settings: Settings, job_store: JobStore, models: ModelCache, memory: MemoryWatch
    ) -> None:
        self._settings, self._job_store, self._models = settings, job_store, models
        self._runner = open_runner(settings, memory)
        self._places = asyncio.Semaphore(settings.job_slots + settings.max_queued_jobs)
        self._admitted: dict[str, tuple[JobRun, Ending]] = {}

    async def submit(self, payload: Payload, options: TrainOptions) -> tuple[Job, Ending]:
        """Admit a training, which owns the payload from then on."""
        await self._admit()
        job = Job(model=options.name or f"model-{secrets.token_hex(6)}")
        try:
            await asyncio.to_thread(self._job_store.add, job)
        except BaseException:
            self._places.release()
            raise
        run = JobRun(job, self._job_store, self._models)
        ending = asyncio.create_task(self._run_to_end(run, payload, options))
        self._admitted[job.id] = run, ending
        return job, ending

    async def train_without_storing(self, payload: Payload, options: TrainOptions) -> bytes:
        """Train in turn with the jobs, but leave no record and no version."""
        await self._admit()
        try:
            training_result = await self._runner.run(
                train, payload, options, None, self._settings.limits, 1, report=lambda *_: None
            )
        finally:
            self._places.release()
        return training_result.reply(training_result.description)

    async def cancel(self, id: str) -> Job:
        job = await asyncio.to_thread(self._job_store.advance, id, status="cancelled")
        if id in self._admitted:
            run, _ = self._admitted[id]
            run.wake.set()
        return job

    async def close(self) -> None:
        if endings := [ending for _, ending in self._admitted.values() if ending.cancel()]:
            await asyncio.wait(endings, timeout=1)
        await self._runner.close()

    async def _admit(self) -> None:
        if self._places.locked():
            raise Busy("queue_full", "The job queue is full (max_queued_jobs). Try again shortly.")
        await self._places.acquire()

    async def _train(self, run: JobRun, payload: Payload, options: TrainOptions) -> TrainingResult:
        settings = self._settings
        other_jobs = len(self._admitted) - 1
        idle_cores = max(1, settings.cores // settings.workers - other_jobs)
        live = None
        with suppress(Conflict, NotFound):  # the cache keeps it for the promotion gate
            index = await self._models.index(run.job.model)
            live = LiveVersion.of(await self._models.load(index, None))
        return await self._runner.run(
            train, payload, options, live, settings.limits, idle_cores, report=run.report
        )

    async def _run_to_end(
        self, run: JobRun, payload: Payload, options: TrainOptions
    ) -> bytes | Problem:
        training = self._train(run, payload, options)
        with closing(payload), holding_job_lock(run.job.id):
            result = await run.complete(training, options)
        del self._admitted[run.job.id]
        self._places.release()
        with suppress(Problem):
            await asyncio.to_thread(self._job_store.prune, self._settings.job_history)
        return result
