"""Where the table lies in a file made for people: under titles and units, above totals."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.tables.cells.amounts import quantity, settle
from app.tables.cells.spelling import Cell, fold, is_gap, text
from app.tables.cells.times import moment
from app.tables.sheet import UNNAMED, Cells, Row, Sheet, no_rows, ragged
from core.notices import Notice

HEAD = 100  # how many rows are searched for the header
_DASHES = "-\N{EN DASH}\N{EM DASH}"
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|average|mean|合計|合计)"
    r"( ?[:(].*| general| result)?"
)


class Heading(NamedTuple):
    matches: int  # how many of the wanted names it has
    start: int  # the index of the first row of data
    names: Row | None


def is_blank(row: Row) -> bool:
    return not any(map(text, row))


def find_heading(head: Sequence[Row], wanted: Sequence[str]) -> Heading:
    """The first row that names the wanted columns, or else the first that looks like a table's."""
    sought = set(map(fold, wanted))
    filled = [len(row) - row.count("") - row.count(None) for row in head]
    fullest = max(filled, default=0)
    best, found = (0, False), None
    for index, row in enumerate(head):
        if is_blank(row):
            continue
        score = len(sought.intersection(map(fold, row))), 2 * filled[index] > fullest
        if score > best or found is None:
            best, found = score, index
        if best == (len(sought), True):
            break
    if found is None:
        return Heading(0, 0, None)
    if not best[0] and any(map(_is_number, head[found])):
        return Heading(0, found, None)
    return Heading(best[0], found + 1, head[found])


def fit_row(row: Row, number: int, heading: Heading, width: int) -> Row:
    """Give a row `width` cells. Only blank cells, past the last name, may be spare or absent."""
    if len(row) > width and is_blank(row[width:]):
        return row[:width]
    if len(row) < width and heading.names and is_blank(heading.names[len(row) :]):
        return [*row, *[""] * (width - len(row))]
    raise ragged(number, len(row), width)


def from_rows(rows: Iterable[Row], heading: Heading, width: int) -> Sheet:
    """Make a sheet of the rows under the heading, passing over blank ones."""
    lines, kept = [], []
    for number, row in enumerate(rows, heading.start + 1):
        if not is_blank(row):
            lines.append(number)
            kept.append(row if len(row) == width else fit_row(row, number, heading, width))
    return Sheet(None, len(kept), width, kept, np.array(lines), typed=False)


def finish(sheet: Sheet, heading: Heading) -> Sheet:
    """Name the columns, and leave out what is not data."""
    if not sheet.height:
        raise no_rows()
    names = [text(cell) for cell in heading.names or ()]
    names += [""] * (sheet.width - len(names))
    kept = [at for at, name in enumerate(names) if name or not _is_empty(sheet, at, heading)]
    if len(kept) < sheet.width:
        sheet = replace(sheet, width=len(kept), cells=tuple(map(sheet.column, kept)))
    if heading.names:
        sheet.names = tuple(names[at] or f"{UNNAMED}{at + 1})" for at in kept)
    else:
        message = "The first row holds values and no known name, so columns are taken by position."
        sheet.warnings = (Notice("no_header", message),)
    if sheet.height > 1 and _starts_with_units(sheet):
        sheet = _leave_out(sheet, 0, "units")
    for _ in range(3):  # a total may stand with a subtotal or a mean
        if sheet.height < 3 or not _ends_with_totals(sheet):
            break
        sheet = _leave_out(sheet, sheet.height - 1, "totals")
    return sheet


def _is_empty(sheet: Sheet, position: int, heading: Heading) -> bool:
    # With no header, an empty column still holds a position.
    return bool(heading.names) and is_blank(sheet.column(position).distinct()[0])


def _leave_out(sheet: Sheet, index: int, what: str) -> Sheet:
    message = f"Row {sheet.row_numbers()[index]} looks like a row of {what}, and is left out."
    sheet = sheet.take(np.delete(np.arange(sheet.height), index))
    return replace(sheet, warnings=(*sheet.warnings, Notice(f"{what}_row", message, count=1)))


def _row(sheet: Sheet, index: int) -> Iterator[Cell]:
    if isinstance(sheet.cells, list):
        return iter(sheet.cells[index])
    rows = np.array([index])
    return (sheet.column(at).take(rows).distinct()[0][0] for at in range(sheet.width))


def _is_number(cell: Cell) -> bool:
    number = quantity(cell)
    return number is not None and not math.isnan(number.value)


def _starts_with_units(sheet: Sheet) -> bool:
    """Whether the first row has no number, and words where the rows below have numbers."""
    if any(_is_number(cell) or moment(cell) for cell in _row(sheet, 0)):
        return False
    if not any(text(cell).strip(_DASHES) for cell in _row(sheet, 0)):
        return True  # no column has a unit, or this is a rule under the header
    below = zip(*(_row(sheet, index) for index in range(1, min(sheet.height, 4))), strict=True)
    over_numbers = [
        any(map(_is_number, cells)) and all(map(quantity, cells))
        for cell, cells in zip(_row(sheet, 0), below, strict=True)
        if not is_gap(cell)
    ]
    # One word among a row's usual text is more likely a slip in a true row.
    return sum(over_numbers) > 1 or (over_numbers == [True] and sheet.width > 1)


def _ends_with_totals(sheet: Sheet) -> bool:
    last = list(_row(sheet, sheet.height - 1))
    numbers = [at for at, cell in enumerate(last) if _is_number(cell)]
    words = [at for at, cell in enumerate(last) if quantity(cell) is None]
    sums = (_ends_with_sum(sheet.column(at), sheet.decimal) for at in numbers)
    titles = [at for at in words if _TOTAL.fullmatch(fold(last[at]))]
    if not titles:
        return len(words) < 2 and len(numbers) > 1 and sheet.height > 4 and all(sums)
    cells, codes = sheet.column(titles[0]).distinct()
    title = fold(last[titles[0]])
    alone = np.array([fold(cell) == title for cell in cells])[codes].sum() == 1
    return bool(alone and len(words) == 1) or any(sums)


def _ends_with_sum(column: Cells, decimal: str) -> bool:
    values = column.numbers(decimal)
    if values is None:
        cells, codes = column.distinct()
        read = [settle(n, decimal or ".") if n else math.nan for n in map(quantity, cells)]
        values = np.array(read, np.float64)[codes]
    parts = np.nan_to_num(values[:-1])
    with np.errstate(over="ignore", invalid="ignore"):
        total = parts.sum()
    return int(np.count_nonzero(parts)) > 1 and math.isclose(total, values[-1], rel_tol=1e-4)
