"""Excel workbooks. The table is on the first sheet that names the wanted columns."""

import io
import re
import zipfile
import zlib
from array import array
from collections.abc import Iterator
from datetime import date, time, timedelta
from functools import reduce
from typing import IO, Any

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
from app.tables.formats.header import HEAD, Heading, Hints, find_heading
from app.tables.sheet import Row, Sheet
from app.tables.sizes import check_expanded, check_size

_PLAIN = {str, float, int, bool, type(None)}
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError)

_WEIGHT = 10  # a workbook's cell takes the memory of this many in another format
_BLOCK = 2**22
_FILLED_CELL = re.compile(
    rb"""r\s{0,9}=\s{0,9}["']([A-Za-z]{1,9})(\d{1,12})["'](?![^<>]{0,99}/>)"""
)
_ROW_NUMBER = re.compile(rb"""\sr\s{0,9}=\s{0,9}["'](\d{1,12})""")
_UNPLACED_CELL = re.compile(rb"[<:]c(?! r=)[\s/>]")
_ROW_END = re.compile(rb"[/:]row>")
_TEXT = re.compile(rb"<(?:\w{1,9}:)?si[\s/>]")
_TEXT_CELL = re.compile(rb"""["']s["'][^<]{0,99}<[\w:]{0,9}v>(\d{1,12})""")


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


def check_workbook(data: bytes, limits: Limits) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise BadInput(
                "unreadable_file",
                "The file is a zip archive, but no .xlsx workbook. Unpack it and send the table in "
                "it, or save it as .xlsx or CSV.",
            )
        members = archive.infolist()
        check_expanded(sum(member.file_size for member in members), limits)
        texts = {member for member in members if "sharedstrings" in member.filename.lower()}
        lengths = array("q")
        for member in texts:
            _measure_texts(archive.open(member), lengths, limits)
        longest = max(lengths, default=0)
        for member in members:
            area = 0 if member in texts else _measure_sheet(archive.open(member), limits)
            # A text is stored once, and copied into every cell that shows it.
            if area * longest > limits.max_train_bytes:
                blocks = _blocks(archive.open(member))
                shown = (int(at) for xml in blocks for at in _TEXT_CELL.findall(xml))
                check_expanded(sum(lengths[at] for at in shown if at < len(lengths)), limits)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """The XML in pieces that part no tag, nor a cell from its value."""
    rest = b""
    while block := file.read(_BLOCK):
        xml = rest + block
        cut = max(xml.rfind(b"</"), xml.rfind(b"/>") + 2, len(xml) - _BLOCK)
        yield xml[:cut]
        rest = xml[cut:]
    yield rest


def _measure_texts(file: IO[bytes], lengths: array[int], limits: Limits) -> None:
    for xml in _blocks(file):
        carried, *texts = _TEXT.split(xml)
        if lengths:
            lengths[-1] += len(carried)
        lengths.extend(map(len, texts))
        _check_cells(len(lengths), "The workbook has more texts than", limits)


def _measure_sheet(file: IO[bytes], limits: Limits) -> int:
    """At least how many cells a sheet spans. Its own `dimension` may be wrong."""
    is_sheet = False
    height = width = 1  # of the cells that say where they stand; any other follows the one before
    numbered = rows = run = longest_run = marks = 0
    for xml in _blocks(file):
        if not (is_sheet := is_sheet or b"sheetData" in xml):
            continue
        places = _FILLED_CELL.findall(xml)
        height = max([height, *(int(digits) for _, digits in places)])
        width = max([width, *map(_column_number, {letters for letters, _ in places})])
        if _UNPLACED_CELL.search(xml):
            runs = [len(_UNPLACED_CELL.findall(row)) for row in _ROW_END.split(xml)]
            runs[0] += run
            run, longest_run = runs[-1], max(longest_run, *runs)
        numbered = max([numbered, *map(int, _ROW_NUMBER.findall(xml))])
        rows += xml.count(b"row>") + xml.count(b"row/>")
        extent = (
            (max(height, numbered) + rows, width + longest_run) if longest_run else (height, width)
        )
        check_size(1, extent[1], limits)
        _check_cells(
            extent[0] * extent[1],
            f"A sheet reaches row {extent[0]:,} and column {extent[1]:,}, perhaps by a stray cell, "
            "so it spans more than",
            limits,
        )
        # A place may be given many times, and a merged range weighs as much as ten cells.
        marks += len(places) + 10 * xml.count(b"mergeCell ")
        _check_cells(marks, "A sheet has more than", limits)
    return extent[0] * extent[1] if is_sheet else 0


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - 64, letters.upper(), 0)


def _check_cells(count: int, finding: str, limits: Limits) -> None:
    if count * _WEIGHT > limits.max_cells:
        raise BadInput(
            "too_many_cells",
            f"{finding} the {limits.max_cells // _WEIGHT:,} cells that a workbook may have (a "
            "tenth of MOONFIT_MAX_CELLS). Delete what is not the table, or save it as CSV.",
        )
