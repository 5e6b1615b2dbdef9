"""Measuring a workbook before Calamine opens it.

Calamine fills the whole rectangle around a sheet's cells, and aborts if it cannot.
"""

import io
import re
import zipfile
from array import array
from collections.abc import Iterator
from functools import reduce
from typing import IO

from app.errors import BadInput
from app.limits import Limits
from app.tables.shape import check_expanded, check_size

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
