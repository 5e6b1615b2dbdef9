"""CSV and its kin. A library splits the cells; nothing here gives them types."""

import csv
import io
from collections.abc import Iterator
from functools import partial
from itertools import islice, repeat

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables.formats import layout
from app.tables.formats.dialect import Dialect, find_dialect, open_text, usual_heading
from app.tables.formats.heading import Hints
from app.tables.formats.json_rows import read_json_numbers
from app.tables.shape import check_cells, check_size
from app.tables.sheet import Row, Sheet, numbered

# Up to this size the standard library is done sooner than Arrow is imported.
SMALL_BYTES = 2**19


def read_delimited(data: bytes, hints: Hints, limits: Limits) -> Sheet:
    if len(data) <= SMALL_BYTES and (sheet := _as_matrix(data, hints, limits)):
        return sheet
    dialect = find_dialect(data, hints)
    heading, width = dialect.heading, dialect.width
    check_size(max(_count_lines(data) - heading.start, 1), width, limits)
    if len(data) > SMALL_BYTES and dialect.sample:
        sheet = _read_large(data, dialect, hints, limits)
    else:
        rows = list(_rows(data, dialect))
        sheet = Sheet(None, len(rows), width, rows, typed=False)
    sheet.separator, sheet.decimal = dialect.separator if width > 1 else ",", dialect.decimal
    return layout.finish(sheet, heading, hints)


def _as_matrix(data: bytes, hints: Hints, limits: Limits) -> Sheet | None:
    """Lines of bare numbers, put in brackets, are JSON, which is read many times faster."""
    schema = hints.schema
    if hints.verbatim or not schema or not schema.all_numbers:
        return None
    if any(feature.decimal_comma for feature in schema.used):  # then a point is in doubt
        return None
    if not (heading := usual_heading(data, hints)) or not heading.names:
        return None
    lines = data.partition(b"\n")[2].replace(b"\r\n", b"\n").rstrip(b"\n")
    matrix = b"[[%b]]" % lines.replace(b"\n", b"],[")
    sheet = read_json_numbers(matrix, numbered(map(str, heading.names)), limits)
    if sheet is None or b"[" in lines or b"\r" in lines:
        return None
    sheet.lines, sheet.typed = np.arange(2, sheet.height + 2), False
    sheet.separator, sheet.decimal = ",", "."
    return sheet


def _read_large(data: bytes, dialect: Dialect, hints: Hints, limits: Limits) -> Sheet:
    """Arrow reads only regular files, so any other is first written again as one."""
    from app.tables.formats.arrow_csv import read_regular

    read = partial(read_regular, dialect=dialect, verbatim=hints.verbatim)
    if dialect.is_tight and (sheet := read(data, start=dialect.heading.start)):
        return sheet
    if dialect.separator != " ":  # one row may hold them all; half may stand in text
        check_cells(data.count(dialect.separator.encode()) // 2, limits)
    regular = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    csv.writer(regular, delimiter=dialect.separator).writerows(_rows(data, dialect))
    sheet = read(regular.detach().getvalue(), start=0)
    if sheet is None:
        raise BadInput("cell_too_long", "A row is too long to read. Shorten its longest texts.")
    return sheet


def _rows(data: bytes, dialect: Dialect) -> Iterator[Row]:
    """The rows under the heading, each of the table's width."""
    rows = islice(_split(data, dialect.separator), dialect.heading.start, None)
    return layout.fitted(rows, dialect.heading, dialect.width)


def _split(data: bytes, separator: str) -> Iterator[Row]:
    reader = csv.reader(open_text(data), delimiter=separator, skipinitialspace=True, strict=True)
    number, empty, lines_read = 1, 0, 0
    try:
        for row in reader:
            if row:  # empty lines at the very end are no rows
                yield from repeat([], empty)
                yield row
            empty = 0 if row else empty + 1
            number, lines_read = number + 1, reader.line_num
    except csv.Error as error:
        within_quotes = reader.line_num > lines_read + 1 and data.count(b'"') % 2
        if "field limit" in str(error) and not within_quotes:
            raise BadInput(
                "cell_too_long",
                f"Row {number} has a cell that is longer than the limit of "
                f"{csv.field_size_limit():,} characters. Shorten it, or send Parquet or JSON.",
                row=number,
            ) from None
        raise BadInput(
            "invalid_csv",
            f"Row {number} has a quote that does not end with its cell. Close every quote that is "
            'opened, and double a quote inside a quoted cell: "5"" nail".',
            row=number,
        ) from None


def _count_lines(data: bytes) -> int:
    lines = data.count(b"\n")
    if b"\r" in data:
        lines += data.count(b"\r") - data.count(b"\r\n")
    return lines + (not data.endswith((b"\n", b"\r")))
