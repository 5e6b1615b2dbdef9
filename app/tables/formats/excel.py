"""Excel workbooks. The table is on the first sheet that names the wanted columns."""

import io
import zipfile
import zlib
from datetime import date, time, timedelta
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.spelling import Cell, fold, quote, text
from app.tables.formats import layout
from app.tables.formats.excel_size import check_workbook
from app.tables.formats.heading import HEAD, Heading, Hints, find_heading
from app.tables.sheet import Row, Sheet

_PLAIN = {str, float, int, bool, type(None)}
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError)


def read_excel(data: bytes, hints: Hints, limits: Limits) -> Sheet:
    try:
        check_workbook(data, limits)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        if hints.sheet is not None:
            name = _named(hints.sheet, [each.name for each in sheets], visible)
        else:
            name = visible[0] if len(visible) == 1 else _likeliest(workbook, visible, hints)
        worksheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        rows = _rows(worksheet)
        heading = _unmerge(rows, worksheet.merged_cell_ranges, find_heading(rows[:HEAD], hints))
    except (*_DAMAGE, RuntimeError, ValueError) as error:
        detail = f"The workbook cannot be read ({str(error)[:200]}). Save it again as .xlsx."
        raise BadInput("unreadable_file", detail) from None
    if not rows:
        raise BadInput("no_rows", f"The sheet {quote(name)} is empty: it has 0 rows.")
    body: list[Row] = [*rows[heading.start :]]
    sheet = layout.finish(Sheet(None, len(body), len(rows[0]), body, typed=False), heading, hints)
    sheet.origin = sheet.origin._replace(sheet=name, sheets=tuple(visible))
    return sheet


def _named(choice: str | int, names: list[str], visible: list[str]) -> str:
    """The sheet of this name, or else the visible one of this number."""
    numbered = {str(number): name for number, name in enumerate(visible, 1)}
    if name := (numbered | {fold(name): name for name in names}).get(fold(choice)):
        return name
    detail = f"The workbook has no sheet {quote(choice)}. Its sheets are {quote(*visible)}."
    raise BadInput("unknown_sheet", detail)


def _likeliest(workbook: CalamineWorkbook, names: list[str], hints: Hints) -> str:
    """The first sheet with most of the wanted names; failing any, the first that is no cover."""
    matches, areas = {}, {}
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        matches[name] = find_heading(_rows(sheet, HEAD), hints).matches
        areas[name] = sheet.height * sheet.width
        if 0 < len(hints.wanted) == matches[name]:
            return name
    enough = max(areas.values()) / 10
    return max(names, key=lambda name: (matches[name], matches[name] > 0 or areas[name] > enough))


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[list[Cell]]:
    grid: list[Any] = sheet.to_python(False, most, preserve_errors=True, empty_as_none=True)
    return [row if _PLAIN.issuperset(map(type, row)) else list(map(_cell, row)) for row in grid]


def _cell(value: Cell | date | time | timedelta | CellError) -> Cell:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.value if isinstance(value, CellError) else value


def _unmerge(
    rows: list[list[Cell]], merged: list[tuple[tuple[int, int], tuple[int, int]]], heading: Heading
) -> Heading:
    """Repeat each merged cell down its rows. A header with such cells ends where they do."""
    start = heading.start
    done: dict[int, int] = {}  # for each column, the last row that was filled
    for (top, left), (bottom, _) in sorted(merged):
        bottom = min(bottom, len(rows) - 1)
        # In a sound file no two overlap, and passing over those that do bounds the work.
        if done.get(left, -1) < top < bottom and left < len(rows[top]):
            done[left] = bottom
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
            if heading.names and top < heading.start and text(rows[top][left]):
                start = max(start, bottom + 1)
    return heading._replace(start=start, names=rows[start - 1]) if heading.names else heading
