"""A caller's own cells in a workbook: numbers and dates as such, and all else as it came."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from typing import NamedTuple

import numpy as np

from app.errors import BadInput
from app.tables import kinds
from app.tables.cells.amounts import amount
from app.tables.cells.spelling import Cell, has_padded_fractions, text
from app.tables.cells.times import iso
from app.tables.column import RawColumn
from app.tables.schema import Feature, Schema

_EXACT = 10**15  # Excel keeps fifteen digits
# Digits and marks alone. A plus, a unit or the E of 12E3 would be lost in a number.
_NUMBER = re.compile(r"[-(]?(?!0\d)[\d.,'\s]+(?:e[+-]\d+)?[-)]?")
_DAY = re.compile(r"(?:\W*[^\W_]+\b){3}")  # and not only a month or a quarter
_ZONE = re.compile(r":\d\d(?:[.,]\d+)?(?: ?[ap]m)? ?(?![ap]m)[-+a-z]", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[:.\d]*)?")
_ISO_TIME = re.compile(r"\d\d:\d\d:\d\d(?:\.\d+)?")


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
    """A number that Excel would round or cannot hold becomes text, and NaN a gap."""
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
