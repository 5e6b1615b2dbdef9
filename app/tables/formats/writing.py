"""Predictions as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from app.tables.cells.spelling import Cell, text
from app.tables.column import RawColumn
from app.tables.sheet import Header, Listed, Sheet

_FORMULA = re.compile(r"\s*+[=+@]|\s*+-(?![\d.,]++(?:[eE][+-]?\d++)?$)|[\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_KEPT_BYTES_AT_ONCE = 2_000_000

Values = NDArray[Any] | list[Any]  # for each row a cell, or in a matrix several numbers


def write_csv(
    sheet: Sheet, keep: Sequence[str], names: Sequence[str], pieces: Iterable[Sequence[Values]]
) -> Iterator[bytes]:
    """Write `row`, then the sheet's columns named in `keep`, then the columns `names`.

    Those come in pieces of consecutive rows, where a matrix stands for several columns.
    """
    header = Header(sheet.header)
    positions = [header.require(name, "keep") for name in dict.fromkeys(keep)]
    kept = [RawColumn(header.names[at], sheet.column(at), sheet) for at in positions]
    spelled = [_spell(column.distinct.cells) for column in kept]
    step = 1 + _KEPT_BYTES_AT_ONCE // (1 + sum(max(map(len, each)) for each in spelled))
    yield b",".join(map(_field, ["row", *(column.name for column in kept), *names])) + b"\n"
    numbers, end = sheet.row_numbers(), 0
    for piece in pieces:
        rows = slice(end, end := end + len(piece[0]))
        own = [each[c.distinct.codes[rows]] for c, each in zip(kept, spelled, strict=True)]
        lines = zip(_fields(numbers[rows]), *own, *map(_fields, piece), strict=True)
        while joined := b"\n".join(map(b",".join, islice(lines, step))):
            yield joined + b"\n"


def _spell(cells: list[Cell]) -> NDArray[np.object_]:
    return np.array(list(map(_field, cells)), object)


def _fields(values: Values) -> list[bytes]:
    """For each row its field, or the fields of a matrix's row, joined."""
    if isinstance(values, list):
        cells, codes = Listed(values).distinct()
        return list(_spell(cells)[codes].tolist())
    json = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    json = json.replace(b"null", b"")
    return json[1:-1].split(b",") if values.ndim == 1 else json[2:-2].split(b"],[")


def _field(cell: Cell) -> bytes:
    spelled = cell if isinstance(cell, str) else text(cell)
    if _FORMULA.match(spelled):
        spelled = "'" + spelled
    if _NEEDS_QUOTES.search(spelled):
        spelled = '"' + spelled.replace('"', '""') + '"'
    return spelled.encode(errors="replace")
