"""JSON tables: arrays, records, one record, columns, or one row on each line."""

import io
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, cast

import numpy as np
import orjson
import simdjson

from app.errors import BadInput
from app.limits import MIB, Limits
from app.tables.cells.spelling import Cell, fold
from app.tables.sheet import Row, Sheet, from_columns, no_rows, numbered, ragged
from app.tables.sizes import check_cells, check_size

CONTAINERS = (simdjson.Array, simdjson.Object)
# Records that fill less than this share of their table would turn a small body into a huge one.
_MIN_FILLED = 0.02
_ALWAYS_SMALL = 100_000  # cells
_FEW_NESTED = 100  # lists and objects


def read_json(
    rows: object, columns: Sequence[str] | None, limits: Limits, source: bytes = b""
) -> Sheet:
    """Read the value of `X`, as simdjson gives it. The sheet keeps no hold on the parser.

    Pass the body it was parsed from as `source`: large numeric arrays are then checked for
    nesting several times faster.
    """
    names = None if columns is None else numbered(columns)
    if isinstance(rows, simdjson.Object):
        (whole,) = _load(_minified([rows]), limits)
        if names is None and (sheet := _from_columns(cast(dict[str, Any], whole), limits)):
            return sheet
        return _from_rows([whole], names, limits)
    if not isinstance(rows, simdjson.Array):
        raise _not_a_row(None)
    if not (height := len(rows)):
        raise no_rows()
    first: object = rows[0]
    if not isinstance(first, CONTAINERS):
        raise _not_a_row(1)
    width = len(first)
    check_size(height, width or 1, limits)
    is_matrix = (
        width and isinstance(first, simdjson.Array) and (names is None or len(names) == width)
    )
    if is_matrix and (sheet := _from_numbers(rows, names, height, width, source)):
        return sheet
    if 0 < len(source) <= MIB and source.count(b"[") + source.count(b"{") < height + _FEW_NESTED:
        loaded = orjson.loads(rows.mini)  # too small to need watching
        return (names is None and _from_like_records(loaded)) or _from_rows(loaded, names, limits)
    return _from_rows(_load(_minified(rows), limits), names, limits)


def read_json_file(data: bytes, limits: Limits) -> Sheet:
    try:
        rows = simdjson.Parser().parse(data)
    except (ValueError, RuntimeError) as error:
        raise invalid_json("The file", data, error) from None
    return read_json(rows, None, limits, data)


def invalid_json(what: str, data: bytes, error: Exception | str, advice: str = "") -> BadInput:
    cause = str(error).rpartition(": ")[2].partition(".")[0]
    if b"NaN" in data or b"Infinity" in data:
        advice += " JSON has no NaN or Infinity: write null for a gap."
    return BadInput("invalid_json", f"{what} is not valid JSON ({cause}).{advice}")


def read_json_numbers(data: bytes, names: tuple[Any, ...], limits: Limits) -> Sheet | None:
    """Read an array of rows if they are nothing but numbers, one for each name."""
    try:
        rows: Any = simdjson.Parser().parse(data)
    except ValueError, RuntimeError:
        return None
    check_size(len(rows), len(names), limits)
    return _from_numbers(rows, names, len(rows), len(names), data)


def read_json_lines(data: bytes, limits: Limits) -> Sheet:
    lines = io.BytesIO(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    numbers = array("q")

    def filled() -> Iterator[tuple[int, bytes]]:
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                numbers.append(number)
                yield number, line

    sheet = _from_rows(_load(filled(), limits), None, limits)
    sheet.lines = np.array(numbers)
    return sheet


def _from_numbers(
    rows: Any, names: tuple[str, ...] | None, height: int, width: int, source: bytes
) -> Sheet | None:
    """Copy rows of nothing but numbers straight into a matrix."""
    try:
        values = np.frombuffer(rows.as_buffer(of_type="d"))
        if values.size != height * width or (height > 1 and set(map(len, rows)) != {width}):
            return None
    except TypeError:
        return None
    if np.vdot(values, values) >= 2.0**106:  # a code of 19 digits would lose some as a float
        return None
    # The buffer is flattened, so only a count of brackets shows a cell such as [2].
    if source.count(b"[") != height + 1 + bool(names) and rows.mini.count(b"[") != height + 1:
        return None
    return Sheet(names, height, width, values.reshape(height, width))


def _from_columns(members: dict[str, Any], limits: Limits) -> Sheet | None:
    """Read an object whose members are all lists, or all keyed by the same row labels."""
    if set(map(type, members.values())) not in ({list}, {dict}):
        return None
    if isinstance(first := next(iter(members.values())), dict):
        if any(cells.keys() != first.keys() for cells in members.values()):
            return None
        members = {name: [cells[row] for row in first] for name, cells in members.items()}
    check_size(max(map(len, members.values())), len(members), limits)
    return from_columns(members)


def _minified(rows: Iterable[Any]) -> Iterator[tuple[int, bytes]]:
    # Back to text, as simdjson's as_list writes out of bounds on an array of over 2**24 items.
    for number, row in enumerate(rows, 1):
        if not isinstance(row, CONTAINERS):
            raise _not_a_row(number)
        yield number, row.mini


def _load(rows: Iterable[tuple[int, bytes]], limits: Limits) -> Iterator[object]:
    """Parse row after row, but none that would take far more memory than a table may."""
    nested = 0
    for number, json in rows:
        nested += json.count(b"[") + json.count(b"{") - 1
        if nested > 0 or len(json) > limits.max_cells:
            # Half of the commas may well stand in text, and a list weighs as much as ten cells.
            check_cells(max(json.count(b",") // 2, 10 * nested), limits)
        try:
            yield orjson.loads(json)
        except orjson.JSONDecodeError as error:
            problem = invalid_json(f"Row {number}", json, error.msg, " Put one row on each line.")
            problem.row = number
            raise problem from None


def _from_rows(rows: Iterable[Any], names: tuple[str, ...] | None, limits: Limits) -> Sheet:
    rest = iter(rows)
    if (first := next(rest, ())) == ():
        raise no_rows()
    if not isinstance(first, dict):
        return _from_arrays(chain([first], rest), names, limits)
    if names is not None:
        raise BadInput(
            "columns_with_records",
            "`columns` names the values of array rows, but these rows are objects. Leave it out.",
        )
    return _from_records(chain([first], rest), tuple(first), limits)


def _from_arrays(arrays: Iterable[Any], names: tuple[str, ...] | None, limits: Limits) -> Sheet:
    rows: list[Row] = []
    width = None if names is None else len(names)
    for number, row in enumerate(arrays, 1):
        if not isinstance(row, list):
            raise _not_a_row(number)
        width = len(row) if width is None else width
        if len(row) != width:
            raise ragged(number, len(row), width)
        check_size(number, width, limits)
        rows.append(row)
    return Sheet(names, len(rows), len(rows[0]), rows)


def _from_like_records(records: list[Any]) -> Sheet | None:
    """Read records that all have the same keys, in no loop of Python's own."""
    if set(map(type, records)) != {dict} or len(set(map(len, records))) > 1 or len(records[0]) < 2:
        return None
    names = tuple(records[0])
    try:
        return Sheet(names, len(records), len(names), list(map(itemgetter(*names), records)))
    except KeyError:
        return None


def _from_records(records: Iterable[Any], first: tuple[str, ...], limits: Limits) -> Sheet:
    names = list(first)
    rows: list[Row] = []
    positions: dict[str, int] = {}
    layouts: dict[tuple[str, ...], list[int]] = {}
    filled = 0
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise _not_a_row(number)
        keys = tuple(record)
        if keys == first:
            rows.append(tuple(record.values()))
        else:
            if keys not in layouts:
                positions = positions or {name: at for at, name in enumerate(first)}
                layouts[keys] = [positions.setdefault(name, len(positions)) for name in keys]
                names += [name for name in keys if positions[name] >= len(names)]
            row = [None] * len(names)
            for position, cell in zip(layouts[keys], record.values(), strict=True):
                row[position] = cell
            rows.append(row)
        filled += len(keys)
        check_size(number, len(names) or 1, limits)
        if number * len(names) > _ALWAYS_SMALL + filled / _MIN_FILLED:
            raise BadInput(
                "too_sparse",
                f"By row {number} the rows have {len(names):,} different keys, and each has under "
                f"{_MIN_FILLED:.0%} of them. Use the same keys in every row, with null for gaps.",
                row=number,
            )
    if not names:
        raise no_rows()
    if len(names) == len(first):
        return Sheet(first, len(rows), len(first), rows)
    # Records may spell one key in several ways, unless some record has two of them.
    shared = {name for keys in (first, *layouts) for name in _alike(keys)}
    merged: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        merged.setdefault(name if fold(name) in shared else fold(name), []).append(at)
    rows = [[_first_cell(row, places) for places in merged.values()] for row in rows]
    return Sheet(tuple(names[at] for at, *_ in merged.values()), len(rows), len(merged), rows)


def _alike(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(map(fold, names)).items() if count > 1]


def _first_cell(row: Row, places: list[int]) -> Cell:
    for at in places:
        if at < len(row) and row[at] is not None:
            return row[at]
    return None


def _not_a_row(number: int | None) -> BadInput:
    return BadInput(
        "not_rows",
        ("The rows are not a list" if number is None else f"Row {number} has the wrong form")
        + ". Send a list of arrays, as in [[1, 2], [3, 4]], or a list of objects, as in "
        '[{"age": 41}].',
        row=number,
    )
