"""One job, from the start of its work to its stored version, with its record kept up to date."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from app import metrics
from app.errors import Conflict, NotFound, Problem, Unavailable, fault
from app.store.cache import ModelCache
from app.store.description import Curve
from app.store.ledger import SERVER_LOST, Job, Ledger
from app.work.training import Outcome

log = logging.getLogger(__name__)

POLL_SECONDS = 0.3  # how soon progress shows, and a cancel on another replica is seen
HEARTBEAT_SECONDS = 1.5


class Lifecycle:
    def __init__(self, job: Job, ledger: Ledger, models: ModelCache) -> None:
        self.job = job  # as last read from, or written to, the store
        self.wake = asyncio.Event()  # makes the next look at the record happen at once
        self._ledger, self._models, self._registry = ledger, models, models.registry
        self._news: dict[str, Any] = {}

    def report(self, fraction: float, curve: Curve) -> None:
        progress = min(round(fraction, 3), 0.99)
        self._news = {"status": "running", "progress": progress, "curve": curve}

    async def complete(
        self, training: Coroutine[Any, Any, Outcome], promote: bool | None
    ) -> bytes | Problem:
        """The reply to `/train`, or why there is none; the record then says the same."""
        result: bytes | Problem
        try:
            outcome = await self._attend(training)
            self._news = {}
            result = await self._attend(asyncio.to_thread(self._publish, outcome, promote))
            with suppress(Problem):  # whoever sees the success must get the new version
                await self._models.settle(self.job.model)
        except Problem as problem:
            result = problem
        except asyncio.CancelledError:
            result = SERVER_LOST
        except Exception as error:
            result = fault(error)
        with suppress(Problem):  # with the store down, the record ends for want of heartbeats
            self.job = await asyncio.to_thread(self._ledger.end, self.job.id, result)
        status = self.job.status if self.job.ended else "failed"
        metrics.JOBS.labels(status).inc()
        log.info("Job %s for model %s: %s", self.job.id, self.job.model, status)
        return result

    async def _attend[Result](self, step: Coroutine[Any, Any, Result]) -> Result:
        """Await a step, trading news with the record meanwhile."""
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
                        self.job = await asyncio.to_thread(self._trade_news)
                _stop_if_ended(self.job)
        finally:
            work.cancel()

    def _trade_news(self) -> Job:
        news, self._news = self._news, {}
        if news or time.time() - self.job.updated > HEARTBEAT_SECONDS:
            return self._ledger.advance(self.job.id, **news)
        return self._ledger.get(self.job.id)

    def _publish(self, outcome: Outcome, promote: bool | None) -> bytes:
        name, description = self.job.model, outcome.candidate.trained.description
        # In this order, a delete either cancels the job or voids the number that it holds.
        number = self._registry.reserve(name)
        storing = {"status": "running", "progress": 1, "curve": description.curve}
        _stop_if_ended(self._ledger.advance(self.job.id, version=number, **storing))
        candidate = outcome.candidate._replace(submitted=self.job.created)
        return outcome.reply(self._registry.publish(name, number, candidate, promote))


def _stop_if_ended(job: Job) -> None:
    if job.status == "cancelled":
        raise Conflict("cancelled", f"The job was cancelled, or {job.model!r} was deleted.")
    if job.ended:
        raise SERVER_LOST
