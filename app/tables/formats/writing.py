"""Predictions as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from app.tables.cells.spelling import Cell, text
from app.tables.column import RawColumn
from app.tables.sheet import Header, Listed, Sheet

_FORMULA = re.compile(r"\s*+[=+@]|\s*+-(?![\d.,]++(?:[eE][+-]?\d++)?$)|[\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_CELLS_AT_ONCE = 200_000


def write_csv(
    sheet: Sheet, keep: Sequence[str], columns: Mapping[str, NDArray[Any] | Sequence[Any]]
) -> bytes:
    """Write `row`, then the sheet's columns named in `keep`, then `columns`."""
    names = sheet.header
    header = Header(names)
    kept = [header.require(name, "keep") for name in dict.fromkeys(keep)]
    table = [
        sheet.row_numbers(),
        *(_spell(*RawColumn(names[at], sheet.column(at), sheet).distinct) for at in kept),
        *map(_prepare, columns.values()),
    ]
    parts = [b",".join(map(_field, ["row", *(names[at] for at in kept), *columns]))]
    step = _CELLS_AT_ONCE // len(table) + 1
    for start in range(0, sheet.height, step):
        fields = [_fields(column[start : start + step]) for column in table]
        parts.append(b"\n".join(map(b",".join, zip(*fields, strict=True))))
    return b"\n".join([*parts, b""])


def _prepare(values: NDArray[Any] | Sequence[Any]) -> NDArray[Any]:
    """Leave numbers as they are, and spell anything else."""
    if not isinstance(values, np.ndarray):
        return _spell(*Listed(values).distinct())
    return values if values.dtype.kind in "iuf" else _prepare(values.tolist())


def _spell(cells: list[Cell], codes: NDArray[np.integer]) -> NDArray[np.object_]:
    return np.array(list(map(_field, cells)), object).take(codes)


def _fields(values: NDArray[Any]) -> list[bytes]:
    if values.dtype == object:
        return list(values.tolist())
    json = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return json[1:-1].replace(b"null", b"").split(b",")


def _field(cell: Cell) -> bytes:
    spelled = cell if isinstance(cell, str) else text(cell)
    if _FORMULA.match(spelled):
        spelled = "'" + spelled
    if _NEEDS_QUOTES.search(spelled):
        spelled = '"' + spelled.replace('"', '""') + '"'
    return spelled.encode(errors="replace")
