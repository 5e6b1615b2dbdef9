"""A model's monitoring records in the store: their keys, a day's counts, and expiry."""

import hashlib
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from app.store.blobs import Blobs, in_parallel
from app.store.description import Description
from core.profile import Profile, count_cells, prediction_table
from core.table import Array, Table

ROOT = "monitoring"
TRAFFIC, PREDICTIONS, OUTCOMES = "traffic", "predictions", "outcomes"

Verdict = Literal["healthy", "drifted", "decayed", "unused"]


class Counts(BaseModel):
    """Histograms in the bins of one version's profile, as (columns, bins) and (1, bins)."""

    columns: list[list[int]]
    predictions: list[list[int]]

    @classmethod
    def of(cls, profile: Profile, table: Table, scores: Array) -> Counts:
        predictions = prediction_table(scores, profile.positive)
        return cls.model_construct(
            columns=count_cells(table, profile.columns).counts.tolist(),
            predictions=count_cells(predictions, profile.references[0]).counts.tolist(),
        )

    def __add__(self, other: Counts) -> Counts:
        return Counts.model_construct(
            columns=np.add(self.columns, other.columns).tolist(),
            predictions=np.add(self.predictions, other.predictions).tolist(),
        )


class Traffic(BaseModel):
    """What a model was asked in some time. It holds counts, and no row."""

    rows: int = 0
    dropped: int = 0  # rows with an id that could not be logged
    last: float = 0  # in seconds since 1970
    warnings: dict[str, Counter[str]] = {}  # rows, by code and column
    histograms: dict[int, Counts] = {}  # by version
    segments: dict[str, int] = {}  # the bytes of each file of the prediction log

    def __add__(self, other: Traffic) -> Traffic:
        histograms = self.histograms | other.histograms
        for version in self.histograms.keys() & other.histograms.keys():
            histograms[version] = self.histograms[version] + other.histograms[version]
        return Traffic.model_construct(
            rows=self.rows + other.rows,
            dropped=self.dropped + other.dropped,
            last=max(self.last, other.last),
            warnings={
                code: self.warnings.get(code, Counter()) + other.warnings.get(code, Counter())
                for code in self.warnings | other.warnings
            },
            histograms=histograms,
            segments=self.segments | other.segments,
        )


class Status(BaseModel):
    """What lists and alerts show, without the cost of a report."""

    last_used: str | None = None
    verdict: Verdict = "unused"


@dataclass(frozen=True)
class Records:
    """Every file's name starts with its day, in UTC."""

    blobs: Blobs
    name: str

    def key(self, kind: str, file: str) -> str:
        return f"{ROOT}/{self.name}/{kind}/{file}"

    def files(self, kind: str, since: date | None = None) -> list[str]:
        names = self.blobs.names(f"{ROOT}/{self.name}/{kind}")
        return [name for name in names if name >= (since or date.min).isoformat()]

    def add_traffic(self, day: date, traffic: Traffic) -> None:
        def added(stored: bytes | None) -> bytes:
            return (_parse(Traffic, stored) + traffic).model_dump_json().encode()

        self.blobs.update(self.key(TRAFFIC, day.isoformat()), added)

    def traffic(self, since: date | None = None) -> dict[date, Traffic]:
        files = self.files(TRAFFIC, since)
        stored = in_parallel(self.blobs.get, [self.key(TRAFFIC, file) for file in files])
        return {
            day_in(file): _parse(Traffic, data) for file, data in zip(files, stored, strict=True)
        }

    def status(self) -> Status:
        return _parse(Status, self.blobs.get(f"{ROOT}/{self.name}/status"))

    def set_status(self, status: Status) -> None:
        self.blobs.put(f"{ROOT}/{self.name}/status", status.model_dump_json().encode())

    def expire(self, days: int, max_bytes: int) -> None:
        """Drop all that is older than so many days, and the oldest of the log past its size."""
        oldest = today() - timedelta(days)
        traffic, segments = self.traffic(oldest), self.files(PREDICTIONS, oldest)
        sizes = {file: size for day in traffic.values() for file, size in day.segments.items()}
        kept = np.cumsum([sizes.get(file, 0) for file in reversed(segments)]) <= max_bytes
        excess = segments[: len(segments) - max(int(kept.sum()), 1)]
        logged_since = day_in(segments[len(excess)]) if excess else oldest
        for kind, first in (TRAFFIC, oldest), (PREDICTIONS, oldest), (OUTCOMES, logged_since):
            self._delete(kind, [file for file in self.files(kind) if day_in(file) < first])
        self._delete(PREDICTIONS, excess)

    def delete(self) -> None:
        for kind in (OUTCOMES, PREDICTIONS, TRAFFIC):
            self._delete(kind, self.files(kind))
        self.blobs.delete(f"{ROOT}/{self.name}/status")

    def _delete(self, kind: str, files: list[str]) -> None:
        list(in_parallel(self.blobs.delete, [self.key(kind, file) for file in files]))


def all_records(blobs: Blobs) -> Iterator[Records]:
    return (Records(blobs, name) for name in blobs.names(ROOT))


def task_of(about: Description) -> str:
    """Part of a file's name. Versions that share it can be scored together."""
    task = (about.target or "").casefold(), about.classes, about.positive
    return hashlib.sha256(repr(task).encode()).hexdigest()[:8]


def day_at(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


def today() -> date:
    return day_at(time.time())


def day_in(file: str) -> date:
    return date.fromisoformat(file[:10])


def _parse[Record: BaseModel](kind: type[Record], data: bytes | None) -> Record:
    with suppress(ValidationError):  # a damaged record starts again from nothing
        return kind.model_validate_json(data or b"{}")
    return kind()
