"""The prediction log, as Parquet files of ids and predictions, and its join with outcomes.

Arrow is slow to import, so only processes that meet an id import this module.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from app.monitoring.records import OUTCOMES, PREDICTIONS, Records, day_in
from app.store.blobs import in_parallel
from app.tables.formats.arrow import ArrowCells, to_arrow
from app.tables.sheet import Cells
from core.table import Array, Indices

JOINED_AT_ONCE = 4_000_000  # logged rows, which bounds the memory of a join


class Matched(NamedTuple):
    """Logged predictions with their outcomes."""

    version: Indices
    scores: Array  # (rows, classes) probabilities, or numbers
    predicted: Indices  # the class that was given out
    baseline: Array  # of a forecaster, the seasonal naive forecast
    actual: Array

    def take(self, rows: Indices | slice) -> Matched:
        return Matched._make(each[rows] for each in self)


def as_ids(parts: Sequence[list[str] | pa.Array]) -> pa.Array:
    """Join the ids of several requests."""
    arrays: list[pa.Array] = []
    for is_list, group in groupby(parts, lambda part: isinstance(part, list)):
        run = list(group)
        arrays += [_from_texts(chain.from_iterable(run))] if is_list else run
    return pa.concat_arrays(arrays)


def ids_in(cells: Cells) -> pa.Array | None:
    """A large file's column of plain texts or whole numbers, without a Python object for each."""
    if not isinstance(cells, ArrowCells):
        return None
    column = cells.array()
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    if column.null_count or not (is_text or pa.types.is_integer(column.type)):
        return None
    texts = pc.utf8_trim_whitespace(column.cast(pa.large_string())).combine_chunks()
    return None if pc.any(pc.ends_with(texts, ".0")).as_py() else texts


def _from_texts(ids: Iterable[str]) -> pa.Array:
    # From its buffers, as `pa.array` would import pandas wherever that is installed.
    encoded = [each.encode(errors="replace") for each in ids]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def log_rows(
    ids: pa.Array, times: Array, version: int, scores: Array, predicted: Indices, baseline: Array
) -> pa.Table:
    """Rows without an id are left out."""
    flat = to_arrow(scores.ravel())
    columns = {
        "id": ids,
        "time": to_arrow(times),
        "version": to_arrow(np.full(len(ids), version, np.int32)),
        "scores": pa.FixedSizeListArray.from_arrays(flat, scores.size // len(ids)),
        "predicted": to_arrow(predicted.astype(np.int32)),
        "baseline": to_arrow(baseline),
    }
    return pa.table(columns).filter(pc.binary_length(ids).cast(pa.bool_()))


def to_parquet(tables: Sequence[pa.Table]) -> bytes:
    pq.write_table(
        pa.concat_tables(tables), file := io.BytesIO(), use_dictionary=["time", "version"]
    )
    return file.getvalue()


def add_outcomes(records: Records, task: str, ids: pa.Array, actual: Array, now: float) -> int:
    """Join outcomes to the last prediction for each id before `now`, and return how many matched.

    They replace any earlier outcome of their ids. Of an id that is here twice, the last counts.
    """
    encoded = ids.dictionary_encode()
    distinct, codes = encoded.dictionary, _numbers(encoded.indices)
    outcome, day_of = np.empty(len(distinct)), np.zeros(len(distinct), np.int32)
    outcome[codes] = actual
    latest = np.empty(len(distinct), np.intp)
    earlier_outcomes = _files(records, OUTCOMES, task)
    for day, table, places in _with_places(records, PREDICTIONS, task, distinct):
        times = _numbers(table["time"])
        rows = np.flatnonzero((places >= 0) & (day_of[places] == 0) & (times <= now))
        rows = rows[np.argsort(times[rows], kind="stable")]
        latest[places[rows]] = rows
        if len(rows := rows[latest[places[rows]] == rows]):
            day_of[places[rows]] = day.toordinal()
            new = table.take(to_arrow(rows)).append_column(
                "actual", to_arrow(outcome[places[rows]])
            )
            _replace(records, day, task, new["id"], new)
    # An id that was predicted again has its earlier outcome on another day.
    for day, table, places in (
        _with_places(records, OUTCOMES, task, distinct) if earlier_outcomes else ()
    ):
        if len(moved := np.flatnonzero((places >= 0) & (day_of[places] > day.toordinal()))):
            _replace(records, day, task, table["id"].take(to_arrow(moved)))
    return int(np.count_nonzero(day_of[codes]))


def matched(records: Records, task: str, days: Sequence[date]) -> Iterator[Matched | None]:
    """Those of each day of prediction."""

    def of_day(day: date) -> Matched | None:
        if (
            table := _read(records.blobs.get(_outcomes_key(records, day, task)), Matched._fields)
        ) is None:
            return None
        scores = _numbers(pc.list_flatten(table["scores"])).reshape(len(table), -1)
        others = {name: _numbers(table[name]) for name in Matched._fields if name != "scores"}
        return Matched(scores=scores if scores.shape[1] > 1 else scores[:, 0], **others)

    return in_parallel(of_day, list(days), 4)


def _with_places(
    records: Records, kind: str, task: str, ids: pa.Array
) -> Iterator[tuple[date, pa.Table, Indices]]:
    """Yield each day's rows, the latest day first, with their places among `ids` or else -1."""

    def looked_up(days: dict[date, pa.Table]) -> Iterator[tuple[date, pa.Table, Indices]]:
        found = pc.index_in(pa.concat_tables(days.values())["id"], ids).combine_chunks()
        places = np.where(_numbers(found.is_valid().cast(pa.int8())), _numbers(found), -1)
        starts = np.cumsum(list(map(len, days.values())))[:-1]
        return zip(days, days.values(), np.split(places, starts), strict=True)

    # Each look-up builds a hash table of all the ids, so it takes many days at once.
    days: dict[date, pa.Table] = {}
    for day, files in groupby(reversed(_files(records, kind, task)), day_in):
        keys = [records.key(kind, file) for file in files]
        if tables := list(
            filter(None, in_parallel(lambda k: _read(records.blobs.get(k)), keys, 4))
        ):
            days[day] = pa.concat_tables(tables[::-1])
        if sum(map(len, days.values())) >= JOINED_AT_ONCE:
            yield from looked_up(days)
            days = {}
    yield from looked_up(days) if days else ()


def _replace(records: Records, day: date, task: str, ids: pa.ChunkedArray, *new: pa.Table) -> None:
    """Take these ids out of a day's outcomes, and add new rows, in one step among all servers."""

    def replaced(stored: bytes | None) -> bytes:
        if (old := _read(stored)) is None:
            return to_parquet(new) if new else b""
        return to_parquet([old.filter(pc.invert(pc.is_in(old["id"], ids.combine_chunks()))), *new])

    records.blobs.update(_outcomes_key(records, day, task), replaced)


def _outcomes_key(records: Records, day: date, task: str) -> str:
    return records.key(OUTCOMES, f"{day}.{task}.parquet")


def _files(records: Records, kind: str, task: str) -> list[str]:
    return [file for file in records.files(kind) if file.endswith(f".{task}.parquet")]


def _read(data: bytes | None, columns: Sequence[str] | None = None) -> pa.Table | None:
    """None if there are no rows, or the file is gone or damaged."""
    with suppress(pa.ArrowException, OSError):
        return pq.ParquetFile(pa.BufferReader(data or b"")).read(columns, use_threads=False) or None
    return None


def _numbers(column: pa.Array | pa.ChunkedArray) -> Any:
    """The values, with anything at all for a null."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    kind = np.dtype(f"{'f' if pa.types.is_floating(array.type) else 'i'}{array.type.byte_width}")
    return np.frombuffer(array.buffers()[1], kind, len(array), array.offset * kind.itemsize)
