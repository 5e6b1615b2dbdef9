"""Predictions as a workbook, in which numbers are numbers, dates are dates, and text is text."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from itertools import chain
from typing import Any

import numpy as np
import orjson

from app.errors import BadInput, TooLarge
from app.limits import Limits
from app.tables.cells.spelling import Cell, text
from app.tables.column import RawColumn
from app.tables.formats.writing import Values, kept_columns
from app.tables.sheet import Sheet

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20, 2**14, 2**15 - 1  # that Excel opens
_CELL_BYTES = 200  # of memory, while a workbook is written
_EXACT = 10**15  # Excel keeps fifteen digits
_ISO_DATE = re.compile(r"(?:19|[2-9]\d)\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d[:.\d]*)?")
_ISO_TIME = re.compile(r"\d\d:\d\d:\d\d(?:\.\d+)?")
_SHOWN = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}


def check_excel_reply(sheet: Sheet, keep: Sequence[str], answers: int, limits: Limits) -> None:
    """Refuse a reply that is too large, given how many columns of answers it has."""
    kept = kept_columns(sheet, keep)
    height, width = sheet.height + 1, 1 + len(kept) + answers
    cells = chain.from_iterable(column.distinct.cells for column in kept if not column.cells.native)
    lengths = [len(cell) for cell in cells if isinstance(cell, str)]
    if height > _MOST_ROWS or width > _MOST_COLUMNS or max(lengths, default=0) > _LONGEST_TEXT:
        raise BadInput(
            "too_large_for_excel",
            f"Excel's limits are {_MOST_ROWS:,} rows, {_MOST_COLUMNS:,} columns and "
            f"{_LONGEST_TEXT:,} characters in a cell. Ask for CSV, with `Accept: text/csv`.",
        )
    if height * width * _CELL_BYTES + sum(lengths) > limits.max_train_bytes:
        raise TooLarge(
            "body_too_large",
            f"A workbook of {height * width:,} cells would take more than the limit of "
            f"{limits.max_train_bytes:,} bytes (MOONFIT_MAX_TRAIN_BYTES) to write. Keep fewer "
            "columns, or ask for CSV, with `Accept: text/csv`.",
        )


def write_excel(
    sheet: Sheet,
    kept: Sequence[RawColumn],
    names: Sequence[str],
    pieces: Iterable[Sequence[Values]],
) -> bytes:
    """Write what `write_csv` does. It is built in memory, to leave nothing behind if stopped."""
    from xlsxwriter import Workbook

    header = ["row", *(column.name for column in kept), *names]
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as workbook:
        shown = {kind: workbook.add_format({"num_format": f}) for kind, f in _SHOWN.items()}
        worksheet = workbook.add_worksheet("Predictions")
        worksheet.freeze_panes(1, 0)
        worksheet.set_column(1, len(header) - 1, 19)  # a date that does not fit shows as ####
        for row, cells in enumerate(chain([header], _rows(sheet, kept, pieces))):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):  # `write` would take some for formulas and links
                    worksheet.write_string(row, column, cell)
                else:
                    worksheet.write(row, column, cell, shown.get(type(cell)))
    return file.getvalue()


def _rows(
    sheet: Sheet, kept: Sequence[RawColumn], pieces: Iterable[Sequence[Values]]
) -> Iterator[Sequence[Any]]:
    own = [sheet.row_numbers().tolist(), *map(_own_cells, kept)]
    answers = chain.from_iterable(
        zip(*chain(*map(_columns, piece)), strict=True) for piece in pieces
    )
    return map(tuple.__add__, zip(*own, strict=True), answers, strict=True)


def _columns(values: Values) -> Iterable[Sequence[Any]]:
    if isinstance(values, list):
        return [list(map(_exact, values))]
    # By way of JSON, a single-precision 0.1 stays 0.1.
    columns = np.ascontiguousarray(values.reshape(len(values), -1).T)
    return list(orjson.loads(orjson.dumps(columns, option=orjson.OPT_SERIALIZE_NUMPY)))


def _own_cells(column: RawColumn) -> Iterator[Any]:
    """CSV has no types, so there a column of nothing but plain numbers is one of numbers."""
    numbers = column.plain if column.sheet.separator else None
    if numbers is not None and 0 <= np.fmax.reduce(abs(numbers)) < _EXACT:
        return map(_exact, map(float, numbers))
    cells = [
        _moment(cell) if isinstance(cell, str) else _exact(cell) for cell in column.distinct.cells
    ]
    return map(cells.__getitem__, column.distinct.codes)


def _exact(cell: Cell) -> Cell:
    """A number that Excel would round or cannot hold becomes text, and NaN a gap."""
    if isinstance(cell, float) and not np.isfinite(cell):
        return text(cell) or None
    return text(cell) if isinstance(cell, int) and abs(cell) >= _EXACT else cell


def _moment(cell: str) -> date | time | str | None:
    with suppress(ValueError):
        if _ISO_TIME.fullmatch(cell):
            return time.fromisoformat(cell)
        if _ISO_DATE.fullmatch(cell):
            stamp = datetime.fromisoformat(cell)
            return stamp if stamp.time() != time() else stamp.date()
    return cell or None
