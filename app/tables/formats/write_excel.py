"""Predictions as a workbook, in which numbers are numbers, dates are dates, and text is text."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson

from app.errors import BadInput, TooLarge
from app.limits import Limits
from app.tables import kinds
from app.tables.cells.amounts import amount
from app.tables.cells.spelling import Cell, has_padded_fractions, text
from app.tables.cells.times import iso
from app.tables.column import RawColumn
from app.tables.formats.write_csv import Values, kept_columns
from app.tables.schema import Feature, Schema
from app.tables.sheet import Sheet

_MAX_ROWS, _MAX_COLUMNS, _LONGEST_TEXT = 2**20, 2**14, 2**15 - 1  # that Excel opens
_CELL_BYTES = 200  # of memory, while a workbook is written

_EXACT = 10**15  # Excel keeps fifteen digits
# Digits and marks alone. A plus, a unit or the E of 12E3 would be lost in a number.
_NUMBER = re.compile(r"[-(]?(?!0\d)[\d.,'\s]+(?:e[+-]\d+)?[-)]?")
_DAY = re.compile(r"(?:\W*[^\W_]+\b){3}")  # and not only a month or a quarter
_ZONE = re.compile(r":\d\d(?:[.,]\d+)?(?: ?[ap]m)? ?(?![ap]m)[-+a-z]", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[:.\d]*)?")
_ISO_TIME = re.compile(r"\d\d:\d\d:\d\d(?:\.\d+)?")


def check_excel_reply(sheet: Sheet, keep: Sequence[str], answers: int, limits: Limits) -> None:
    """Refuse a reply that is too large, given how many columns of answers it has."""
    kept = kept_columns(sheet, keep)
    height, width = sheet.height + 1, 1 + len(kept) + answers
    cells = chain.from_iterable(column.distinct.cells for column in kept if not column.cells.native)
    lengths = [len(cell) for cell in cells if isinstance(cell, str)]
    if height > _MAX_ROWS or width > _MAX_COLUMNS or max(lengths, default=0) > _LONGEST_TEXT:
        raise BadInput(
            "too_large_for_excel",
            f"Excel's limits are {_MAX_ROWS:,} rows, {_MAX_COLUMNS:,} columns and "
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
    schema: Schema,
) -> bytes:
    """Write what `write_csv` does. It is built in memory, to leave nothing behind if stopped."""
    from xlsxwriter import Workbook

    header = ["row", *(column.name for column in kept), *names]
    own = [sheet.row_numbers().tolist(), *(typed_cells(column, schema) for column in kept)]
    answers = chain.from_iterable(
        zip(*chain(*map(_columns, piece)), strict=True) for piece in pieces
    )
    rows = map(tuple.__add__, zip(*own, strict=True), answers, strict=True)
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as workbook:
        style = cache(lambda shown: workbook.add_format({"num_format": shown}))
        worksheet = workbook.add_worksheet("Predictions")
        worksheet.freeze_panes(1, 0)
        worksheet.set_column(1, len(header) - 1, 19)  # a date that does not fit shows as ####
        for row, cells in enumerate(chain([header], rows)):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):  # `write` would take some for formulas and links
                    worksheet.write_string(row, column, cell)
                elif isinstance(cell, Formatted):
                    worksheet.write(row, column, cell.value, style(cell.format))
                else:
                    worksheet.write(row, column, cell)
    return file.getvalue()


def _columns(values: Values) -> Iterable[Sequence[Any]]:
    if isinstance(values, list):
        return [list(map(for_excel, values))]
    # By way of JSON, a single-precision 0.1 stays 0.1.
    columns = np.ascontiguousarray(values.reshape(len(values), -1).T)
    return list(orjson.loads(orjson.dumps(columns, option=orjson.OPT_SERIALIZE_NUMPY)))


class Formatted(NamedTuple):
    value: float | datetime | time
    format: str


def typed_cells(column: RawColumn, schema: Schema) -> Iterator[Cell | Formatted]:
    """Each row's cell. CSV has no types, so there the reader tells what is a number or a date."""
    cells, codes = column.distinct
    typed = [_from_iso(cell) if isinstance(cell, str) else for_excel(cell) for cell in cells]
    if column.sheet.separator and (feature := _feature(column, schema)):
        values = np.empty(len(cells))
        values[codes] = kinds.read(replace(column, bad_cells="gap"), feature)
        convert = _number if feature.kind == "number" else _date
        for at in np.flatnonzero(~np.isnan(values)).tolist():
            typed[at] = convert(text(cells[at]), float(values[at])) or typed[at]
    return map(typed.__getitem__, codes)


def for_excel(cell: Cell) -> Cell:
    """A number that Excel would round or cannot hold becomes text, and NaN an empty cell."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return text(cell) or None
    return text(cell) if isinstance(cell, int) and abs(cell) >= _EXACT else cell


def _feature(column: RawColumn, schema: Schema) -> Feature | None:
    """How the model reads a column of numbers or dates, or else how a training would."""
    feature = None
    with suppress(BadInput):
        feature = schema.find(column.name, column.sheet.header)
    if feature is None or feature.kind == "ignored":
        feature = kinds.numbers.infer(column) or kinds.dates.infer(column)
        if has_padded_fractions(column.distinct.cells):  # 1.10 is the version after 1.9
            return None
    if feature is None or feature.kind not in ("number", "date"):
        return None
    return replace(feature, gaps=(), exposure=False)


def _number(cell: str, value: float) -> Formatted | None:
    """A number that shows as many decimals as the cell did."""
    if not _NUMBER.fullmatch(cell) or abs(value) >= _EXACT or not (number := amount(cell)):
        return None
    fraction = re.search(r"[.,](\d*0)[-)]?$", cell)
    is_decimal = fraction and not (number.doubt and abs(value) >= 1000)  # 1,500 may be whole
    return Formatted(value, f"0.{'0' * len(fraction[1])}" if fraction and is_decimal else "General")


def _date(cell: str, seconds: float) -> Formatted | None:
    if not _DAY.match(cell) or _ZONE.search(cell) or _ISO_DATE.fullmatch(cell):
        return None
    typed = _from_iso(iso(seconds))
    return typed if isinstance(typed, Formatted) else None


def _from_iso(cell: str) -> Formatted | str | None:
    with suppress(ValueError):
        if _ISO_TIME.fullmatch(cell):
            return Formatted(time.fromisoformat(cell), "hh:mm:ss")
        if _ISO_DATE.fullmatch(cell) and (stamp := datetime.fromisoformat(cell)).year >= 1900:
            return Formatted(stamp, "yyyy-mm-dd" + " hh:mm:ss" * (stamp.time() != time()))
    return cell or None
