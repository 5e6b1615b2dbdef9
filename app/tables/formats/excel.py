"""Excel workbooks. The table is on the first sheet that names the wanted columns."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import date, time, timedelta
from functools import reduce
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.spelling import Cell
from app.tables.formats import layout
from app.tables.sheet import Row, Sheet, check_expanded, check_size, no_rows

_FILLED_CELL = re.compile(
    rb"""r\s{0,9}=\s{0,9}["']([A-Za-z]{1,9})(\d{1,12})["'](?![^<>]{0,99}/>)"""
)
_ROW_NUMBER = re.compile(rb"""\sr\s{0,9}=\s{0,9}["'](\d{1,12})""")
_UNPLACED_CELL = re.compile(rb"[<:]c(?! r=)[\s/>]")
_ROW_END = re.compile(rb"[/:]row>")
_TEXT = re.compile(rb"<(?:\w{1,9}:)?si[\s/>]")
_TEXT_CELL = re.compile(rb"""["']s["'][^<]{0,99}<[\w:]{0,9}v>(\d{1,12})""")
_PLAIN = {str, float, int, bool, type(None)}


def read_excel(data: bytes, wanted: Sequence[str], limits: Limits) -> Sheet:
    try:
        _check_extent(data, limits)
        rows = _best_rows(CalamineWorkbook.from_filelike(io.BytesIO(data)), wanted)
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        OverflowError,
        RuntimeError,
        ValueError,
    ) as error:
        detail = f"The workbook cannot be read ({str(error)[:200]}). Save it again as .xlsx."
        raise BadInput("unreadable_file", detail) from None
    if not rows:
        raise no_rows()
    heading = layout.find_heading(rows[: layout.HEAD], wanted)
    return layout.finish(layout.from_rows(rows[heading.start :], heading, len(rows[0])), heading)


def _check_extent(data: bytes, limits: Limits) -> None:
    """Calamine fills the whole rectangle around a sheet's cells, and aborts if it cannot."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is a zip archive of another kind")
        check_expanded(sum(member.file_size for member in archive.infolist()), limits)
        parts = [archive.open(member).read(member.file_size) for member in archive.infolist()]
    # A text is stored once, and copied into every cell that shows it.
    lengths = [len(item) for xml in parts if b"sst" in xml[:999] for item in _TEXT.split(xml)[1:]]
    longest = max(lengths, default=0)
    for xml in parts:
        if b"sheetData" in xml:
            height, width = _extent(xml)
            check_size(height, width, limits)
            if height * width * longest > limits.max_train_bytes:
                shown = (int(match[1]) for match in _TEXT_CELL.finditer(xml))
                check_expanded(sum(lengths[at] for at in shown if at < len(lengths)), limits)


def _extent(xml: bytes) -> tuple[int, int]:
    """At least how many rows and columns a sheet spans. Its own `dimension` may be wrong."""
    letters, digits = {b"A"}, {b"1"}
    for start in range(0, len(xml), 2**22):
        if places := _FILLED_CELL.findall(xml, start, start + 2**22 + 200):
            letters.update(place[0] for place in places)
            digits.update(place[1] for place in places)
    height = max(map(int, digits))
    width = max(reduce(lambda n, letter: 26 * n + letter - 64, s.upper(), 0) for s in letters)
    if _UNPLACED_CELL.search(xml):  # such a cell follows the one before it
        rows = _ROW_END.split(xml)
        height = max([height, *map(int, _ROW_NUMBER.findall(xml))]) + len(rows)
        width += max(len(_UNPLACED_CELL.findall(row)) for row in rows)
    return height, width


def _best_rows(workbook: CalamineWorkbook, wanted: Sequence[str]) -> list[Row]:
    best: list[Row] = []
    most = -1
    for about in workbook.sheets_metadata:
        if about.visible != SheetVisibleEnum.Visible or most >= len(wanted):
            continue
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        grid: list[Any] = sheet.to_python(
            skip_empty_area=False, preserve_errors=True, empty_as_none=True
        )
        rows: list[Row] = [
            row if _PLAIN.issuperset(map(type, row)) else list(map(_cell, row)) for row in grid
        ]
        if rows and (matches := layout.find_heading(rows[: layout.HEAD], wanted).matches) > most:
            best, most = rows, matches
    return best


def _cell(value: Cell | date | time | timedelta | CellError) -> Cell:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.value if isinstance(value, CellError) else value
