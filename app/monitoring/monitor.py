"""A server process's monitoring: it flushes, keeps verdicts fresh, expires records and reports."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache, partial

from app import metrics
from app.errors import Conflict, NotFound, Problem
from app.monitoring.log import Logged, add_outcomes, outcome_days, outcomes
from app.monitoring.recorder import FLUSH_SECONDS, Recorder
from app.monitoring.records import Records, Traffic, all_records, task_of, today
from app.monitoring.report import Judge, MonitorReply, Period, Reference, periods, status
from app.settings import Settings
from app.store.blobs import Blobs
from app.store.index import Index
from app.store.modelfile import Loaded
from app.store.registry import Registry
from core.table import Array, Indices

log = logging.getLogger(__name__)

REFRESH_SECONDS, GAUGE_SECONDS, SWEEP_SECONDS = 3, 60, 3600
IDLE_RATIO = 100  # a refresh waits so many times as long as the last one took
VERDICT_DAYS = 120  # how far back a verdict looks for traffic and outcomes
KEPT_REFERENCES = 512


class Monitor:
    def __init__(self, blobs: Blobs, registry: Registry, settings: Settings) -> None:
        self.recorder = Recorder(blobs, registry)
        self._blobs, self._registry, self._settings = blobs, registry, settings
        self._reference = lru_cache(KEPT_REFERENCES)(self._read_reference)
        self._uploading = asyncio.Lock()  # one join at a time, for its memory
        self._unswept: dict[str, int] = {}  # bytes that were written since, by name

    def records(self, name: str) -> Records:
        return Records(self._blobs, name)

    async def run(self) -> None:
        """The background work, until it is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_repeat(self.recorder.flush, FLUSH_SECONDS, 0))
            for chore, seconds in (
                (self._refresh_verdicts, REFRESH_SECONDS),
                (self._set_gauges, GAUGE_SECONDS),
                (self._sweep, SWEEP_SECONDS),
            ):
                tasks.create_task(_repeat(partial(asyncio.to_thread, chore), seconds, IDLE_RATIO))

    async def add_outcomes(self, loaded: Loaded, ids: Indices, actual: Array) -> int:
        now, task = time.time(), task_of(loaded.trained.description)
        await self._catch_up()
        async with self._uploading:
            records = self.records(loaded.name)
            matched = await asyncio.to_thread(add_outcomes, records, task, ids, actual, now)
        with suppress(Problem):
            await asyncio.to_thread(self._refresh, loaded.name)
        return matched

    async def report(self, name: str, by: Period, since: date | None) -> MonitorReply:
        await self.recorder.flush()
        return await asyncio.to_thread(self._report, name, by, since)

    async def delete(self, name: str) -> None:
        """Call it once the model is gone, so that no later flush brings records back."""
        await self.recorder.flush()
        await asyncio.to_thread(self.records(name).delete)
        metrics.TROUBLE.labels(metrics.model_label(name)).set(0)

    async def _catch_up(self) -> None:
        """Have in the store all that was predicted until now, here or by peers."""
        await self.recorder.flush()
        if self._settings.has_peers:
            await asyncio.sleep(1.5 * FLUSH_SECONDS)

    def _report(self, name: str, by: Period, since: date | None) -> MonitorReply:
        index = self._registry.index(name)
        judge, traffic = self._judge(index), self.records(name).traffic(since)
        for day, unsaved in self.recorder.unsaved(name):
            if day >= (since or day):
                traffic[day] = traffic.get(day, Traffic()) + unsaved
        by_day = dict(self._outcomes(name, judge, since))
        found, reasons = status(judge, index.shown, traffic, by_day.values())
        return MonitorReply(
            **dict(found),
            model=name,
            version=index.shown,
            reasons=reasons,
            promised=judge.about.summary().metrics,
            dropped=sum(day.dropped for day in traffic.values()),
            periods=periods(judge, traffic, by_day, by),
        )

    def _refresh(self, name: str) -> None:
        index, records = self._registry.index(name), self.records(name)
        judge, since = self._judge(index), today() - timedelta(VERDICT_DAYS)
        latest = (rows for _, rows in self._outcomes(name, judge, since))
        found, _ = status(judge, index.shown, records.traffic(since), latest)
        records.set_status(found)
        _set_gauge(records)

    def _refresh_verdicts(self) -> None:
        """Those of the models that this process has served since the last time."""
        while self.recorder.written:
            name, size = self.recorder.written.popitem()
            self._unswept[name] = self._unswept.get(name, 0) + size
            with suppress(NotFound, Conflict):
                self._refresh(name)
            if self._unswept[name] > self._settings.monitor_bytes / 10:
                self._expire(self.records(name))

    def _set_gauges(self) -> None:
        for records in all_records(self._blobs):
            _set_gauge(records)

    def _sweep(self) -> None:
        for records in all_records(self._blobs):
            self._expire(records)

    def _expire(self, records: Records) -> None:
        self._unswept.pop(records.name, None)
        if self._registry.index(records.name).versions:
            records.expire(self._settings.monitor_days, self._settings.monitor_bytes)
        else:  # a crash, or a peer's last flush, outlived its delete
            records.delete()

    def _judge(self, index: Index) -> Judge:
        def reference(version: int) -> Reference | None:
            entry = index.versions.get(version)
            return self._reference(index.name, version, entry.checksum) if entry else None

        _, trained = self._registry.open(index, index.find(index.shown))
        return Judge(trained.description, reference)

    def _read_reference(self, name: str, version: int, checksum: str | None) -> Reference | None:
        with suppress(KeyError, NotFound, Conflict):
            return Reference.of(self._registry.open(self._registry.index(name), version)[1])
        return None

    def _outcomes(
        self, name: str, judge: Judge, since: date | None
    ) -> Iterator[tuple[date, Logged]]:
        """By the day of their prediction, the latest first."""
        records, task = self.records(name), task_of(judge.about)
        return outcomes(records, task, outcome_days(records, task, since))


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float, idle_ratio: float) -> None:
    while True:
        started = time.monotonic()
        try:
            await chore()
        except Problem:  # the store is down, and says so elsewhere
            pass
        except Exception:
            log.exception("Monitoring failed")
        await asyncio.sleep(max(seconds, min(idle_ratio * (time.monotonic() - started), 60)))


def _set_gauge(records: Records) -> None:
    has_trouble = records.status().verdict in ("drifted", "decayed")
    metrics.TROUBLE.labels(metrics.model_label(records.name)).set(has_trouble)
