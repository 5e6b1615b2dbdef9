"""The prediction log, as Parquet files, and its join with outcomes."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from app.monitoring.records import OUTCOMES, PREDICTIONS, Records, day_in
from app.store.blobs import in_parallel
from core.table import Array, Indices, Mask

FILES_AT_ONCE = 4


class Logged(NamedTuple):
    """Logged predictions, as columns."""

    id: Indices  # its hash
    time: Array
    version: Indices
    scores: Array  # (rows, classes) probabilities, or numbers
    predicted: Indices  # the class that was given out
    baseline: Array  # of a forecaster, the seasonal naive forecast
    actual: Array  # 0 until an outcome is joined

    @property
    def rows(self) -> int:
        return len(self.id)

    def take(self, rows: Indices | Mask) -> Logged:
        return Logged._make(each[rows] for each in self)


def joined(parts: Sequence[Logged]) -> Logged | None:
    """None if there are no rows."""
    if len(parts := [each for each in parts if each.rows]) < 2:
        return parts[0] if parts else None
    return Logged._make(map(np.concatenate, zip(*parts, strict=True)))


def add_outcomes(records: Records, task: str, ids: Indices, actual: Array, now: float) -> int:
    """Join outcomes to the last prediction for each id before `now`, and return how many matched.

    They replace any earlier outcome of their ids. Of an id that is here twice, the last counts.
    """
    distinct, last, counts = _last_of_each(ids, np.arange(len(ids)))
    day_of = np.zeros(len(distinct), np.int32)
    days_with_outcomes = outcome_days(records, task)
    for day, logged in _predictions(records, task):
        rows, places = _among(logged.id, distinct)
        is_open = (day_of[places] == 0) & (logged.time[rows] <= now)
        rows, places = rows[is_open], places[is_open]
        places, latest, _ = _last_of_each(places, rows, logged.time[rows])
        if len(places):
            day_of[places] = day.toordinal()
            new = logged.take(rows[latest])._replace(actual=actual[last[places]])
            _replace(records, day, task, new.id, new)
    # An id that was predicted again has its earlier outcome on another day.
    earlier = [day for day in days_with_outcomes if day.toordinal() < day_of.max()]
    for day, old in outcomes(records, task, earlier):
        rows, places = _among(old.id, distinct)
        if len(moved := rows[day_of[places] > day.toordinal()]):
            _replace(records, day, task, old.id[moved])
    return int(counts[day_of > 0].sum())


def outcome_days(records: Records, task: str, since: date | None = None) -> list[date]:
    """The days of prediction that have outcomes, the latest first."""
    return [day_in(file) for file in _files(records, OUTCOMES, task, since)]


def outcomes(records: Records, task: str, days: list[date]) -> Iterator[tuple[date, Logged]]:
    keys = [_outcomes_key(records, day, task) for day in days]
    return ((day, own) for day, own in zip(days, _read(records, keys), strict=True) if own)


def to_parquet(logged: Logged) -> bytes:
    # Arrow is slow to import, so only processes that meet an id do.
    import pyarrow as pa
    import pyarrow.parquet as pq

    from app.tables.formats.arrow import to_arrow

    columns = {name: to_arrow(values.ravel()) for name, values in logged._asdict().items()}
    if logged.scores.ndim == 2:
        columns["scores"] = pa.FixedSizeListArray.from_arrays(
            columns["scores"], logged.scores.shape[1]
        )
    repetitive = ["time", "version", "predicted", "baseline", "actual"]
    pq.write_table(
        pa.table(columns), file := io.BytesIO(), use_dictionary=repetitive, compression="none"
    )
    return file.getvalue()


def from_parquet(data: bytes | None) -> Logged | None:
    """None if the file is gone, empty or damaged."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def values(column: Any) -> Any:
        if pa.types.is_fixed_size_list(column.type):
            return values(column.flatten()).reshape(len(column), -1)
        return np.from_dlpack(column)

    with suppress(pa.ArrowException, OSError, KeyError):
        table = pq.ParquetFile(pa.BufferReader(data or b"")).read(use_threads=False)
        return Logged._make(values(table[name].combine_chunks()) for name in Logged._fields)
    return None


def _predictions(records: Records, task: str) -> Iterator[tuple[date, Logged]]:
    """The latest day first."""
    for day, files in groupby(_files(records, PREDICTIONS, task), day_in):
        keys = [records.key(PREDICTIONS, file) for file in files]
        if logged := joined(list(filter(None, _read(records, keys[::-1])))):
            yield day, logged


def _replace(records: Records, day: date, task: str, ids: Indices, *new: Logged) -> None:
    """Take these sorted ids out of a day's outcomes, and add rows, atomically."""

    def replaced(stored: bytes | None) -> bytes:
        old = filter(None, [from_parquet(stored)])
        kept = [each.take(np.delete(np.arange(each.rows), _among(each.id, ids)[0])) for each in old]
        return to_parquet(rows) if (rows := joined([*kept, *new])) else b""

    records.blobs.update(_outcomes_key(records, day, task), replaced)


def _among(ids: Indices, wanted: Indices) -> tuple[Indices, Indices]:
    """Return the rows whose id is among the sorted `wanted`, by id, and their places there."""
    order = ids.argsort()  # a search for sorted values stays in the processor's cache
    places = wanted.searchsorted(ordered := ids[order])
    is_found = wanted.take(places, mode="clip") == ordered
    return order[is_found], places[is_found]


def _last_of_each(keys: Indices, *ranks: Array | Indices) -> tuple[Indices, Indices, Indices]:
    """Return the sorted distinct keys, the row of each that ranks highest, and their counts.

    The last of `ranks` decides first.
    """
    order = keys.argsort()
    is_last = np.append(np.diff(keys[order]) != 0, True)[: len(keys)]
    if not is_last.all():  # a sort by two columns is far slower, and only repeats need it
        repeats = np.flatnonzero(~is_last | ~np.roll(is_last, 1))
        some = order[repeats]
        order[repeats] = some[np.lexsort([each[some] for each in (*ranks, keys)])]
    ends = np.flatnonzero(is_last)
    return keys[order[ends]], order[ends], np.diff(ends, prepend=-1)


def _read(records: Records, keys: list[str]) -> Iterator[Logged | None]:
    return in_parallel(lambda key: from_parquet(records.blobs.get(key)), keys, FILES_AT_ONCE)


def _outcomes_key(records: Records, day: date, task: str) -> str:
    return records.key(OUTCOMES, f"{day}.{task}.parquet")


def _files(records: Records, kind: str, task: str, since: date | None = None) -> list[str]:
    files = reversed(records.files(kind, since))
    return [file for file in files if file.endswith(f".{task}.parquet")]
