"""Parquet files. A column is measured and read only when it is used, so it can spoil no other."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial

import pyarrow as pa
import pyarrow.parquet as pq

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.spelling import quote
from app.tables.formats.arrow import ArrowCells, to_arrow
from app.tables.sheet import Cells, Listed, Sheet, numbered
from app.tables.sizes import check_expanded, check_size

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_BATCH = 256  # rows of text that are spelled out between two looks at their size


def read_parquet(data: bytes, limits: Limits) -> Sheet:
    with _blaming("The Parquet file", "Write it again"):
        source = _Source(data, limits)
        # pandas stores its row labels as a column of its own.
        fields = [each for each in source.schema if not each.name.startswith("__index_level_")]
        check_size(source.height, len(fields), limits)
        source.spend(sum(group.total_byte_size for group in source.groups))
    nested = cache(lambda: Listed([[]] * source.height))
    earlier: Counter[str] = Counter()  # fields of each name
    cells: list[Cells] = []
    for field in fields:
        read = cache(partial(source.read, field, earlier[field.name]))
        cells.append(nested() if pa.types.is_nested(_stored(field.type)) else ArrowCells(read))
        earlier[field.name] += 1
    return Sheet(numbered(each.name for each in fields), source.height, len(fields), tuple(cells))


@contextmanager
def _blaming(what: str, advice: str, column: str | None = None) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError) as error:
        detail = f"{what} cannot be read ({str(error)[:200]}). {advice}."
        raise BadInput("unreadable_file", detail, column=column) from None


class _Source:
    """A file, and how far it has expanded."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        # As nanoseconds, INT96 would wrap around after the year 2262.
        opened = partial(pq.ParquetFile, pa.BufferReader(data), coerce_int96_timestamp_unit="us")
        self._spelled = file = opened()
        # Text stays a dictionary: spelled out, a long value that repeats could fill any memory.
        self._compact = opened(metadata=file.metadata, read_dictionary=range(len(file.schema)))
        self.schema = file.schema_arrow
        self.groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
        self.height = sum(group.num_rows for group in self.groups)
        self._leaves = defaultdict(list)
        for at, leaf in enumerate(file.schema):
            self._leaves[leaf.path].append((at, leaf))
        self._limits, self._spent = limits, 0

    def spend(self, size: int) -> None:
        self._spent += size
        check_expanded(self._spent, self._limits)

    def read(self, field: pa.Field, repeat: int) -> pa.ChunkedArray:
        with _blaming(f"Column {quote(field.name)}", "Write it again, or `ignore` it", field.name):
            index, leaf = self._leaves[field.name][repeat]
            if leaf.physical_type == "FIXED_LEN_BYTE_ARRAY":  # even a null takes its full length
                self.spend(leaf.length * self.height)
            try:
                column = self._compact.reader.read_all([index], use_threads=False).column(0)
            except OSError:  # Arrow makes no dictionary of text in the delta encodings
                column = self._in_batches(index)
            column = _simplified(column)
            column.validate(full=True)
            if len(column) != self.height:
                raise ValueError("its rows are not as many as the file says")
            return column

    def _in_batches(self, index: int) -> pa.ChunkedArray:
        chunks = []
        for batch in self._spelled.reader.iter_batches(_BATCH, range(len(self.groups)), [index]):
            self.spend(batch.nbytes)
            chunks.append(batch.column(0))
        return pa.chunked_array(chunks)


def _stored(kind: pa.DataType) -> pa.DataType:
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def _simplified(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Bring Arrow's many types down to numbers, booleans, instants, text and bytes."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _simplified(pa.chunked_array([chunk.storage for chunk in column.chunks]))
    if pa.types.is_dictionary(kind):
        return column.cast(pa.dictionary(pa.int32(), pa.binary()))
    if pa.types.is_decimal(kind) and not kind.scale:  # perhaps codes, whose every digit counts
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
        return column.cast(pa.string()).cast(pa.binary())
    if pa.types.is_decimal(kind):  # by way of text, to get the nearest float
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return column.cast(pa.float64())
    if pa.types.is_duration(kind):
        ticks = ArrowCells(column.cast(pa.int64())).as_numeric().values
        return pa.chunked_array([to_arrow(ticks / _PER_SECOND[kind.unit])])
    if pa.types.is_timestamp(kind):  # stored as UTC, whatever zone it is shown in
        return column.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_temporal(kind):
        return column
    return column if pa.types.is_fixed_size_binary(kind) else column.cast(pa.binary())
