"""Predictions as CSV that is safe to open in a spreadsheet."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from app.errors import BadInput
from app.tables.cells.spelling import Cell, text
from app.tables.column import RawColumn
from app.tables.sheet import Header, Listed, Sheet

_FORMULA = re.compile(r"\s*+[=+@]|\s*+-(?![\d.,]++(?:[eE][+-]?\d++)?$)|[\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_KEPT_BYTES_AT_ONCE = 2_000_000

Values = NDArray[Any] | list[Any]  # for each row a cell, or in a matrix several numbers


class Style(NamedTuple):
    """How a CSV reply is spelled."""

    separator: bytes = b","
    decimal: str = "."
    start: bytes = b""

    @classmethod
    def like(cls, sheet: Sheet) -> Style:
        """That of the file that was sent, with the mark by which Excel knows UTF-8."""
        separator = sheet.separator.strip(" ") or ","
        decimal = sheet.decimal or ("," if separator == ";" else ".")
        return cls((";" if separator == decimal else separator).encode(), decimal, BOM_UTF8)

    def field(self, cell: Cell) -> bytes:
        spelled = cell if isinstance(cell, str) else text(cell)
        if isinstance(cell, float):
            spelled = spelled.replace(".", self.decimal)
        elif _FORMULA.match(spelled):
            spelled = "'" + spelled
        field = spelled.encode(errors="replace")
        if self.separator in field or (isinstance(cell, str) and _NEEDS_QUOTES.search(cell)):
            return b'"' + field.replace(b'"', b'""') + b'"'
        return field

    def spell(self, cells: list[Cell]) -> NDArray[np.object_]:
        return np.array(list(map(self.field, cells)), object)

    def fields(self, values: Values) -> list[bytes]:
        """For each row its field, or the fields of a matrix's row, joined."""
        if isinstance(values, list):
            cells, codes = Listed(values).distinct()
            return list(self.spell(cells)[codes].tolist())
        json = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
        marks = bytes.maketrans(b",.", self.separator + self.decimal.encode())
        json = json.replace(b"null", b"").translate(marks)
        if values.ndim == 1:
            return json[1:-1].split(self.separator)
        return json[2:-2].split(b"]" + self.separator + b"[")


def kept_columns(
    sheet: Sheet, keep: Sequence[str], own: Sequence[str] | None = ()
) -> list[RawColumn]:
    """The columns to repeat in a reply. `*` is all but lists, unless a column has that name.

    `own` are the reply's own columns, or None where kept ones stand apart, as in JSON.
    """
    header, taken = Header(sheet.header), set() if own is None else {"row", *own}

    @cache
    def column_at(at: int) -> RawColumn:
        name = header.names[at]
        if name in taken:  # an old `prediction` must not pass for the new one
            while name in taken or name in header.names:
                name += "_"
        return RawColumn(name, sheet.column(at), sheet)

    positions: list[int] = []
    for name in dict.fromkeys(keep):
        if name == "*" and header.find(name) is None:
            positions += [at for at in range(sheet.width) if _is_flat(column_at(at))]
        else:
            positions.append(header.require(name, "keep"))
    return list(map(column_at, dict.fromkeys(positions)))


def _is_flat(column: RawColumn) -> bool:
    try:
        return bool(column.distinct)
    except BadInput as problem:
        if problem.code != "nested_cell":
            raise
        return False


def write_columns(names: Sequence[str], columns: Sequence[Values]) -> bytes:
    """Write a small table of its own."""
    style = Style()
    lines = [map(style.field, names), *zip(*map(style.fields, columns), strict=True)]
    return b"".join(style.separator.join(line) + b"\n" for line in lines)


def write_csv(
    sheet: Sheet,
    kept: Sequence[RawColumn],
    names: Sequence[str],
    pieces: Iterable[Sequence[Values]],
    style: Style,
) -> Iterator[bytes]:
    """Write `row`, then the `kept` columns, then the columns `names`.

    Those come in pieces of consecutive rows, where a matrix stands for several columns.
    """
    spelled = [style.spell(column.distinct.cells) for column in kept]
    step = 1 + _KEPT_BYTES_AT_ONCE // (1 + sum(max(map(len, each)) for each in spelled))
    header = map(style.field, ["row", *(column.name for column in kept), *names])
    yield style.start + style.separator.join(header) + b"\n"
    numbers, end = sheet.row_numbers(), 0
    for piece in pieces:
        rows = slice(end, end := end + len(piece[0]))
        own = [each[c.distinct.codes[rows]] for c, each in zip(kept, spelled, strict=True)]
        lines = zip(style.fields(numbers[rows]), *own, *map(style.fields, piece), strict=True)
        while joined := b"\n".join(map(style.separator.join, islice(lines, step))):
            yield joined + b"\n"
