"""Columns that stay in Arrow's memory, so that a large file costs no Python object per cell.

Arrays cross to and from NumPy by their buffers: Arrow's own conversions import pandas wherever
it is installed, which takes longer than reading most files.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from app.tables.cells.spelling import MISSING_SPELLINGS, PADDING, Cell
from app.tables.cells.times import EARLIEST
from app.tables.sheet import Cells, Numeric
from core.table import Array, Indices, Mask

_MISSING = "(?i)^(" + "|".join(map(re.escape, sorted(MISSING_SPELLINGS))) + ")$"
_PROBE = 64  # a cast that fails is slow to say so, so each is first tried on this many cells


@dataclass(frozen=True, slots=True)
class ArrowCells(Cells):
    source: pa.ChunkedArray | Callable[[], pa.ChunkedArray]  # a function is called at first need
    rows: Indices | None = None  # taken only when read, so that the table is never held twice

    @property
    def whole(self) -> pa.ChunkedArray:
        return self.source() if callable(self.source) else self.source

    @property
    def native(self) -> bool:
        return bool(pa.types.is_integer(self.whole.type) or pa.types.is_floating(self.whole.type))

    def take(self, rows: Indices) -> ArrowCells:
        return ArrowCells(self.source, rows if self.rows is None else self.rows[rows])

    def distinct(self) -> tuple[list[Cell], Indices]:
        array = self._array()
        if pa.types.is_dictionary(array.type):
            encoded = array.unify_dictionaries()
        else:
            encoded = array.dictionary_encode()
        values = encoded.chunk(0).dictionary
        indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks]).cast(pa.int32())
        codes = _to_numpy(indices, np.int32, len(values))
        # A stored dictionary may list values that no row has. The last code is for null.
        used = np.bincount(codes, minlength=len(values) + 1) > 0
        if not used[:-1].all():
            values = values.take(to_arrow(np.flatnonzero(used[:-1])))
            codes = (np.cumsum(used) - 1)[codes]
        if pa.types.is_temporal(values.type):
            values = values.cast(pa.string())
        cells = values.to_pylist()
        if pa.types.is_fixed_size_binary(values.type):  # such as a UUID
            cells = [cell.hex() for cell in cells]
        elif pa.types.is_binary(values.type):
            cells = [cell.decode(errors="backslashreplace") for cell in cells]
        return cells + [None] * int(used[-1]), codes

    def hashed(self, hash_spans: Callable[[bytes, Indices], Indices]) -> Indices | None:
        def of(chunk: pa.Array) -> Indices:
            if pa.types.is_dictionary(chunk.type):  # spelled out, it might fill any memory
                return of(chunk.dictionary)[np.from_dlpack(chunk.indices)]
            texts = pc.utf8_trim_whitespace(chunk.cast(pa.large_string()))
            if pc.any(pc.match_substring_regex(texts, r"(\.0+|:00)$")).as_py():
                raise pa.ArrowInvalid
            _, offsets, data = texts.buffers()
            return hash_spans(data.to_pybytes(), np.frombuffer(offsets, np.int64, len(texts) + 1))

        array = self._array()
        is_text = pa.types.is_string(array.type) or pa.types.is_dictionary(array.type)
        if not array.null_count and (is_text or pa.types.is_integer(array.type)):
            with suppress(pa.ArrowInvalid):
                return np.concatenate([of(chunk) for chunk in array.chunks if len(chunk)])
        return None

    def numbers(self, decimal: str = ".") -> Array | None:
        if self.native:
            return self.as_numeric().numbers()
        if self.whole.type != pa.string():
            return None
        texts = self._array()
        if decimal != "." and pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        if decimal == ",":
            texts = pc.replace_substring(texts, ",", ".")
        parsed = _parse(texts, pa.float64())
        return None if parsed is None else ArrowCells(parsed).numbers()

    def as_numeric(self) -> Numeric:
        return Numeric(_to_numpy(self._array().cast("f8", safe=False), np.float64, np.nan))

    def instants(self) -> Array | None:
        kind, array = self.whole.type, None
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            array = self._array().cast(pa.timestamp("us"), safe=False)
        elif pa.types.is_string(kind):
            texts = self._array()
            array = _parse(texts, pa.timestamp("us")) or _parse(texts, pa.timestamp("us", "UTC"))
        if array is None or array.null_count == len(array):
            return None
        microseconds = array.cast(pa.int64()).cast(pa.float64(), safe=False)
        seconds: Array = _to_numpy(microseconds, np.float64, np.nan) / 1e6
        return None if (seconds < EARLIEST).any() else seconds  # the year 0 is a placeholder

    def reads(self, spelled: str) -> Mask:
        trimmed = pc.utf8_trim(pc.utf8_trim_whitespace(self._array()), PADDING)
        same = _to_numpy(pc.binary_length(trimmed), np.int32, 0) == len(spelled.encode())
        if spelled and same.any():
            starts = pc.starts_with(pc.utf8_lower(trimmed), spelled.lower())
            same &= _to_numpy(starts.cast(pa.uint8()), np.uint8, 0) > 0
        return np.asarray(same)

    def _array(self) -> pa.ChunkedArray:
        if self.rows is None:
            return self.whole
        # Only the span of the rows is joined into one chunk, which `take` would do to all.
        first, last = int(self.rows.min()), int(self.rows.max())
        return self.whole.slice(first, last - first + 1).take(to_arrow(self.rows - first))


def _parse(texts: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    for prepare in (_without_empties, _without_missing):
        with suppress(pa.ArrowInvalid):
            prepare(texts.slice(0, _PROBE)).cast(kind)
            prepared = prepare(texts)
            parsed = prepared.cast(kind)
            return None if kind == pa.float64() and _has_codes(prepared) else parsed
    return None


def _without_empties(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    filled = pc.binary_length(texts).cast(pa.bool_())
    if pc.all(filled).as_py():
        return texts
    return pc.if_else(filled, texts, pa.nulls(len(texts), pa.string()))


def _without_missing(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.ascii_trim_whitespace(texts)
    gaps = pc.match_substring_regex(texts, _MISSING)
    return pc.if_else(gaps, pa.nulls(len(texts), pa.string()), texts)


def _has_codes(texts: pa.ChunkedArray) -> bool:
    with_zero = texts.filter(pc.starts_with(texts, "0"))
    return bool(pc.any(pc.match_substring_regex(with_zero, "^0[0-9]")).as_py())


def to_arrow(values: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def _to_numpy(array: pa.ChunkedArray, dtype: DTypeLike, null: float) -> NDArray[Any]:
    values, start = np.empty(len(array), dtype), 0
    for chunk in filter(len, array.chunks):
        validity, data = chunk.buffers()
        span = slice(chunk.offset, chunk.offset + len(chunk))
        part = values[start : start + len(chunk)]
        part[:] = np.frombuffer(data, dtype, span.stop)[span]
        if chunk.null_count:
            valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
            part[valid[span] == 0] = null
        start += len(chunk)
    return values
