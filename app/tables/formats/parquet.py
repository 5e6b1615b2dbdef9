"""Parquet files, whose metadata is checked before anything is expanded."""

import pyarrow as pa
import pyarrow.parquet as pq

from app.errors import BadInput
from app.limits import Limits
from app.tables.formats.arrow_cells import ArrowCells
from app.tables.sheet import Cells, Listed, Sheet, check_expanded, check_size


def read_parquet(data: bytes, limits: Limits) -> Sheet:
    try:
        return _read(data, limits)
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        detail = f"The Parquet file cannot be read ({str(error)[:200]}). Write it again."
        raise BadInput("unreadable_file", detail) from None


def _read(data: bytes, limits: Limits) -> Sheet:
    file = pq.ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    height = sum(group.num_rows for group in groups)
    # pandas stores its row labels as a column of its own.
    fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
    check_size(height, len(fields), limits)
    check_expanded(sum(group.total_byte_size for group in groups), limits)

    # Text stays a dictionary: spelled out, a long value that repeats could fill any memory.
    flat = [field.name for field in fields if not pa.types.is_nested(field.type)]
    file = pq.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=flat)
    table = file.read(flat)
    table.validate(full=True)
    if flat and table.num_rows != height:
        raise ValueError("its rows are not as many as its metadata says")
    columns = dict(zip(table.column_names, map(_cells, table.columns), strict=True))
    cells = tuple(columns.get(field.name) or Listed([[]] * height) for field in fields)
    return Sheet(tuple(field.name for field in fields), height, len(fields), cells)


def _cells(column: pa.ChunkedArray) -> Cells:
    """Bring Arrow's many types down to numbers, booleans, times and text."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _cells(pa.chunked_array([chunk.storage for chunk in column.chunks]))
    if pa.types.is_dictionary(kind):
        return ArrowCells(column.cast(pa.dictionary(pa.int32(), pa.string())))
    if pa.types.is_fixed_size_binary(kind):
        return Listed([value and value.hex() for value in column.to_pylist()])
    if pa.types.is_decimal(kind):  # by way of text, to get the nearest float
        return ArrowCells(column.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return ArrowCells(column.cast(pa.float64()))
    if pa.types.is_duration(kind):
        return ArrowCells(column.cast(pa.duration("s"), safe=False).cast(pa.int64()))
    if pa.types.is_timestamp(kind):  # stored as UTC, whatever zone it is shown in
        return ArrowCells(column.cast(pa.timestamp("us"), safe=False))
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind):
        return ArrowCells(column)
    return ArrowCells(column.cast(pa.string()))
