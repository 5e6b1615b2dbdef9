"""The layout of a file made for people: which row is its header, and which rows are data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import eq

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import fold, quote, text
from app.tables.cells.times import moment
from app.tables.formats.header import (
    HEAD,
    Heading,
    Hints,
    fits,
    is_blank,
    is_number,
    words_over_numbers,
)
from app.tables.formats.totals import find_totals
from app.tables.sheet import UNNAMED, Origin, Row, Sheet, no_rows, numbered, ragged
from core.notices import Notice
from core.table import Indices

_DASHES = "-\N{EN DASH}\N{EM DASH}"
_NO_HEADER = Notice(
    "no_header",
    "The first row holds values and no known name, so columns are taken by position. If it is "
    "the header, send `header=true`.",
)
# Why a row is left out: the code and the words of its warning.
_REASONS = {
    "blank": ("blank_row", "is blank"),
    "header": ("repeated_header", "repeats the header"),
    "units": ("units_row", "looks like a row of units"),
    "totals": ("totals_row", "looks like a row of totals"),
}


def fitted(rows: Iterable[Row], heading: Heading, width: int) -> Iterator[Row]:
    """Give each row `width` cells."""
    for number, row in enumerate(rows, heading.start + 1):
        if len(row) == width:
            yield row
        elif fits(row, heading, width):
            yield [*row, *[""] * width][:width]
        else:
            raise ragged(number, len(row), width)


def finish(sheet: Sheet, heading: Heading, hints: Hints) -> Sheet:
    """From all that stands under the heading, name the columns and leave out what is not data."""
    names = [text(cell) for cell in heading.names or ()]
    names += [""] * (sheet.width - len(names))
    if not sheet.height:
        raise no_rows(heading.names)
    sheet.lines = np.arange(heading.start + 1, heading.start + 1 + sheet.height)
    sheet.origin = Origin(heading.start if heading.names else None)
    # A lone column has no other way to show a missing value, and that gets its prediction.
    if sheet.width > 1 or not hints.schema:
        sheet = _leave_out(sheet, _rows_that_read(sheet, [""] * sheet.width), "blank", hints)
    is_guess = hints.header is None and not (hints.schema and heading.matches)
    if is_guess and heading.names is None:
        sheet.warnings += (_NO_HEADER,)
    elif is_guess and _recur(names, sheet):
        sheet.warnings += (_doubt_header(heading, hints),)
    elif heading.names and sheet.width > 1:
        sheet = _leave_out(sheet, _rows_that_read(sheet, names), "header", hints)
    if heading.names:
        sheet = _named(sheet, names)
    if sheet.height > 1 and _starts_with_units(sheet, hints):
        sheet = _leave_out(sheet, [0], "units", hints)
    totals, titled = find_totals(sheet, hints)
    if len(titled):
        lines = sheet.row_numbers()[titled]
        message = f"Row {lines[0]} is titled like a total, but does not add up. It is kept."
        sheet.warnings += (Notice("doubtful_total", message, count=len(lines)),)
    return _leave_out(sheet, totals, "totals", hints)


def _named(sheet: Sheet, names: list[str]) -> Sheet:
    """Name the columns, and drop those with neither a name nor a value."""
    kept = [
        at for at, name in enumerate(names) if name or not is_blank(sheet.column(at).distinct()[0])
    ]
    if len(kept) < sheet.width:
        sheet = replace(sheet, width=len(kept), cells=tuple(map(sheet.column, kept)))
    sheet.names = numbered(names[at] or f"{UNNAMED}{at + 1})" for at in kept)
    return sheet


def _rows_that_read(sheet: Sheet, texts: list[str]) -> Sequence[int] | Indices:
    if isinstance(cells := sheet.cells, list):
        first = texts[0].lower()
        alike = (at for at, row in enumerate(cells) if text(row[0]).lower() == first)
        return [at for at in alike if _is_alike(cells[at], texts)]
    rows = np.flatnonzero(sheet.column(0).reads(texts[0]))
    for at in range(1, sheet.width):
        if rows.size:
            rows = rows[sheet.column(at).take(rows).reads(texts[at])]
    return rows


def _is_alike(row: Row, other: Row) -> bool:
    return all(map(eq, map(fold, row), map(fold, other), strict=True))


def _leave_out(sheet: Sheet, rows: Sequence[int] | Indices, why: str, hints: Hints) -> Sheet:
    if not len(rows):
        return sheet
    if len(rows) == sheet.height:
        raise no_rows()
    lines = sheet.row_numbers()[rows]
    sheet = sheet.take(np.delete(np.arange(sheet.height), rows))
    sheet.origin = sheet.origin._replace(skipped={**sheet.origin.skipped, why: lines})
    if why != "blank" or hints.schema:  # which matters only where answers are matched to rows
        code, words = _REASONS[why]
        message = f"Row {lines[0]} {words}, and is left out."
        if len(lines) > 1:
            message += f" So are {len(lines) - 1:,} more, the last being row {lines[-1]}."
        sheet.warnings += (Notice(code, message, count=len(lines)),)
    return sheet


def _recur(names: list[str], sheet: Sheet) -> bool:
    """Whether most of the names are values too, in rows that are not the header again."""
    others = [row for row in sheet.rows(0, HEAD) if not _is_alike(row, names)]
    columns = zip(names, zip(*others, strict=True), strict=False)
    recurring = [name for name, cells in columns if name and fold(name) in map(fold, cells)]
    return 2 * len(recurring) > len(names)


def _doubt_header(heading: Heading, hints: Hints) -> Notice:
    message = (
        f"The header, {quote(*heading.names or ())}, looks like the rows under it. If the file has "
        "no header, send `header=false`: its columns are then called x0, x1 and so on."
    )
    if hints.wanted and not (heading.matches or hints.schema):
        detail = f"The table has no column {quote(hints.wanted[0])}. {message}"
        raise BadInput("unknown_column", detail, column=hints.wanted[0])
    return Notice("doubtful_header", message)


def _starts_with_units(sheet: Sheet, hints: Hints) -> bool:
    """Whether the first row has no value, and words where the rows below have numbers."""
    first, *below = sheet.rows(0, 4)
    if is_blank(first) or any(is_number(c) or moment(c) or hints.knows(c) for c in first):
        return False
    if hints.schema and any(each.is_stray(cell) for each in hints.schema.used for cell in first):
        return False
    if not hints.schema and not any(text(cell).strip(_DASHES) for cell in first):
        return sheet.width > 1  # a rule under the header; to a model, dashes are missing values
    units = words_over_numbers(first, below)
    # One word among a row's usual text is more likely a slip in a true row.
    return sum(units) > 1 or (units == [True] and sheet.width > 1)
