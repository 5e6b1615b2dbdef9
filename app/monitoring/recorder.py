"""Gathers each model's traffic in memory, and writes it to the store in batches, off the loop."""

import asyncio
import logging
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

import core
from app.errors import Problem
from app.monitoring.ids import NO_ID, hash_texts
from app.monitoring.log import Logged, joined, to_parquet
from app.monitoring.records import PREDICTIONS, Counts, Records, Traffic, day_at, task_of
from app.store.blobs import Blobs
from app.store.modelfile import Trained
from app.store.registry import Registry
from core import Notice
from core.table import Array, Indices, Table

log = logging.getLogger(__name__)

FLUSH_SECONDS = 1.0
SAMPLED_ROWS = 4096  # of each version's traffic between two flushes, for its histograms
SEGMENT_ROWS = 50_000  # a file of the log is written again, with more rows, until it has so many
MAX_UNSAVED_ROWS = 2_000_000  # of the log; past that, while the store fails, rows are dropped


class Served(NamedTuple):
    """What monitoring is told of one request."""

    rows: int
    warnings: Sequence[Notice]
    sample: Table  # all of the rows, or of many a random sample
    sample_scores: Array
    ids: list[str] | Indices | None = None  # if the caller named a column; of many, their hashes
    scores: Array | None = None  # with ids: for all rows
    threshold: float | None = None
    baseline: Array | None = None  # of a forecaster


@dataclass
class _Pending:
    """One version's traffic since the last flush."""

    trained: Trained
    rows: int = 0
    dropped: int = 0
    last: float = 0
    warnings: list[Notice] = field(default_factory=list)
    sampled: list[Served] = field(default_factory=list)
    logged: list[tuple[float, Served]] = field(default_factory=list)


@dataclass
class _Unsaved:
    """One day's records of a version. They stay here until the store has taken them."""

    traffic: Traffic = field(default_factory=Traffic)
    file: str = ""
    segment: list[Logged] = field(default_factory=list)
    new_rows: int = 0  # among those, the ones that the file lacks


class Recorder:
    def __init__(self, blobs: Blobs, registry: Registry) -> None:
        self._blobs, self._registry = blobs, registry
        self._pending: dict[tuple[str, int], _Pending] = {}
        self._unsaved: dict[tuple[str, int, date], _Unsaved] = {}
        self._unsaved_rows = 0
        self._flushing = asyncio.Lock()
        self.written = Counter[str]()  # bytes of the log by name, for whoever sweeps it

    def add(self, name: str, version: int, trained: Trained, served: Served) -> None:
        """It runs for every request, so it only appends."""
        if (pending := self._pending.get((name, version))) is None:
            pending = self._pending[name, version] = _Pending(trained)
        if pending.rows < SAMPLED_ROWS:
            pending.sampled.append(served)
        pending.rows += served.rows
        pending.last = time.time()
        pending.warnings += served.warnings
        if served.ids is not None and self._unsaved_rows > MAX_UNSAVED_ROWS:
            pending.dropped += served.rows
        elif served.ids is not None:
            self._unsaved_rows += served.rows
            pending.logged.append((pending.last, served))

    async def flush(self) -> None:
        async with self._flushing:
            pending, self._pending = self._pending, {}
            if pending or any(
                each.traffic.rows or each.new_rows for each in self._unsaved.values()
            ):
                await asyncio.to_thread(self._write, pending)
            waiting = (served.rows for each in self._pending.values() for _, served in each.logged)
            self._unsaved_rows = sum(waiting) + sum(
                each.new_rows for each in self._unsaved.values()
            )

    def unsaved(self, name: str) -> list[tuple[date, Traffic]]:
        """What a failing store has not taken yet."""
        own = list(self._unsaved.items())
        return [
            (day, each.traffic) for (key, _, day), each in own if key == name and each.traffic.rows
        ]

    def _write(self, pending: dict[tuple[str, int], _Pending]) -> None:
        for (name, version), own in pending.items():
            unsaved = self._unsaved.setdefault((name, version, day_at(own.last)), _Unsaved())
            unsaved.traffic += _traffic(version, own)
            if own.logged:
                stamp = f"{day_at(own.last)}.{own.last:.3f}.{secrets.token_hex(4)}"
                unsaved.file = unsaved.file or f"{stamp}.{task_of(own.trained.description)}.parquet"
                unsaved.segment.append(rows := _log_rows(version, own))
                unsaved.new_rows += rows.rows
        for (name, version, day), unsaved in list(self._unsaved.items()):
            with suppress(Problem):  # the next flush tries again
                has_news = unsaved.traffic.rows or unsaved.new_rows
                is_deleted = has_news and not self._registry.has(name, version)
                if has_news and not is_deleted:
                    self._save(Records(self._blobs, name), day, unsaved)
                if is_deleted or not unsaved.segment or day < day_at(time.time()):
                    del self._unsaved[name, version, day]

    def _save(self, records: Records, day: date, unsaved: _Unsaved) -> None:
        try:
            if unsaved.new_rows and (rows := joined(unsaved.segment)):
                data = to_parquet(rows)
                self._blobs.put(records.key(PREDICTIONS, unsaved.file), data)
                unsaved.traffic.segments[unsaved.file], unsaved.new_rows = len(data), 0
                self.written[records.name] += len(data)
                if rows.rows >= SEGMENT_ROWS:
                    unsaved.file, unsaved.segment = "", []
        finally:  # the counts are small, and may fit where the log does not
            records.add_traffic(day, unsaved.traffic)
            unsaved.traffic = Traffic()
            self.written[records.name] += 1


def _traffic(version: int, pending: _Pending) -> Traffic:
    traffic = Traffic(rows=pending.rows, dropped=pending.dropped, last=pending.last)
    for notice in pending.warnings:
        traffic.warnings.setdefault(notice.code, Counter())[notice.column or ""] += (
            notice.count or 1
        )
    if profile := pending.trained.model.profile:
        table = core.join([each.sample for each in pending.sampled])
        scores = np.concatenate([each.sample_scores for each in pending.sampled])
        traffic.histograms[version] = Counts.of(profile, table, scores)
    return traffic


def _log_rows(version: int, pending: _Pending) -> Logged:
    times, requests = zip(*pending.logged, strict=True)
    sizes, about = [each.rows for each in requests], pending.trained.description
    scores = np.concatenate([each.scores for each in requests])
    predicted, baseline = np.zeros(len(scores), np.intp), np.zeros(len(scores))
    if about.classes:
        runs = groupby(requests, lambda each: each.threshold)
        predicted = np.concatenate(
            [
                core.decide(np.vstack([each.scores for each in run]), about.positive_index, own)
                for own, run in runs
            ]
        )
    elif about.forecast:
        baseline = np.concatenate([each.baseline for each in requests])
    hashes: list[Indices] = []
    for are_texts, run in groupby((each.ids for each in requests), lambda ids: type(ids) is list):
        parts = list(run)
        hashes += [hash_texts(chain.from_iterable(parts))] if are_texts else parts
    ids, versions = np.concatenate(hashes), np.full(len(scores), version, np.int32)
    columns = ids, np.repeat(times, sizes), versions, scores, predicted.astype(np.int32), baseline
    return Logged(*columns, actual=np.zeros(len(ids))).take(ids != NO_ID)
