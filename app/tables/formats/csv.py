"""CSV and its kin: the dialect, judged by the first lines, and the cells, split by a library."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice, repeat
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.amounts import amount, proven_decimal
from app.tables.cells.spelling import name_words, text
from app.tables.formats import layout
from app.tables.formats.header import HEAD, Heading, Hints, find_heading, fits, is_blank
from app.tables.formats.json import read_json_numbers
from app.tables.sheet import Row, Sheet, numbered
from app.tables.sizes import check_cells, check_size

# Up to this size the standard library is done sooner than Arrow is imported.
SMALL_BYTES = 2**19

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # a control character, under which a file has a single column
_DECLARATION = re.compile(r'"?sep=([,;\t|:^~])"?[,;\t|]*\s*', re.IGNORECASE)
_ID = re.compile(r"\b(?:id|no|nr|number|row|index)$")
_HEAD_CHARACTERS = 2**20
_LONGEST_REMEMBERED = 2**16  # bytes of a header
_FEW_LINES = 21  # which will do as a sample once the header is known


class Dialect(NamedTuple):
    separator: str
    heading: Heading
    width: int
    sample: list[Row]  # the first rows of data
    is_tight: bool  # whether no spaces pad the separators

    @property
    def decimal(self) -> str:
        if self.separator == "," and self.width > 1:
            return "."
        return proven_decimal(map(amount, islice(chain.from_iterable(self.sample), 500)))

    def merit(self) -> tuple[int, bool, int, bool, int]:
        fitting = sum(fits(row, self.heading, self.width) for row in self.sample)
        # Decimal commas may part every row as evenly as semicolons do. But they do not part the
        # header, and they leave cells such as `5;2`.
        lines = fitting + bool(self.heading.names) if self.width > 1 else 0
        numeric = bool(lines and self.sample) and all(map(amount, self.sample[0][:20]))
        return self.heading.matches, 2 * fitting >= len(self.sample), lines, numeric, self.width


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


def find_dialect(data: bytes, hints: Hints) -> Dialect:
    if heading := usual_heading(data, hints):
        return _dialect(_head(data, hints, _FEW_LINES), ",", hints, heading)
    head = _head(data, hints, HEAD)
    if declared := _DECLARATION.fullmatch(head[0]):
        return _dialect(["\n", *head[1:]], declared[1], hints)
    one_column = _dialect(head, _NO_SEPARATOR, hints)
    if one_column.heading.matches == len(hints.wanted) == 1 and one_column.heading.start == 1:
        return one_column  # whatever marks its texts hold
    joined = "".join(head)
    present = [separator for separator in _SEPARATORS if separator in joined]
    tried = [_dialect(head, separator, hints) for separator in present]
    if not any(each.width > 1 and each.merit()[:2] >= (len(hints.wanted), True) for each in tried):
        tried.append(one_column)
    best = max(tried, key=Dialect.merit)
    if best.width == 1 and " " in joined:  # any text has spaces, so they must fit every row
        spaced = _dialect([line.strip(" \r\n") + "\n" for line in head], " ", hints)
        is_named = spaced.heading.matches > best.heading.matches
        if is_named or all(len(row) == spaced.width for row in spaced.sample):
            return max(best, spaced, key=Dialect.merit)
    return best


def usual_heading(data: bytes, hints: Hints) -> Heading | None:
    """The heading of a file as programs write it: on its first line, with commas."""
    end = data.find(b"\n", 0, _LONGEST_REMEMBERED)
    return _naming_all(data[:end], hints.wanted) if end > 0 and hints.header is not False else None


@lru_cache(64)
def _naming_all(line: bytes, wanted: tuple[str, ...]) -> Heading | None:
    with suppress(csv.Error):
        rows = list(csv.reader([line.decode()], skipinitialspace=True, strict=True))
        heading = find_heading(rows, Hints(wanted))
        if heading.matches == len(wanted) > 1 and all(rows[0]):
            return heading._replace(names=tuple(map(text, rows[0])))
    return None


def open_text(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _head(data: bytes, hints: Hints, most: int) -> list[str]:
    file, room = open_text(data), _HEAD_CHARACTERS
    lines: list[str] = []
    while len(lines) < most and (line := file.readline(room)):
        lines.append(line)
        room -= len(line)
    if room and hints.header is not False and not lines[0].endswith(("\n", "\r")):
        raise BadInput(
            "no_line_breaks",
            "The file is a single line: a header with 0 rows under it. If it had more, note that "
            "`curl -d @file` drops line breaks, and use `--data-binary @file`.",
        )
    return lines


def _dialect(
    head: list[str], separator: str, hints: Hints, heading: Heading | None = None
) -> Dialect:
    rows: list[Row] = []
    with suppress(csv.Error):  # under a wrong separator, a cell may be of any length
        rows.extend(csv.reader(head, delimiter=separator, skipinitialspace=True))
    heading = heading or find_heading(rows, hints)
    sample = [row for row in rows[heading.start :] if not is_blank(row)]
    if heading.names and _has_row_names(heading.names, sample, head[-1], separator):
        heading = heading._replace(names=["", *heading.names])
    width = len(heading.names or (sample or [[""]])[0])
    is_tight = separator != " " and f'{separator} "' not in "".join(head)
    return Dialect(separator, heading, width, sample, is_tight)


def _has_row_names(names: Row, sample: list[Row], line: str, separator: str) -> bool:
    """Whether each row starts with a label that the header has no name for, as R writes it."""
    if not sample or any(len(row) != len(names) + 1 for row in sample):
        return False
    if is_blank([row[-1] for row in sample]) or len({row[0] for row in sample}) < len(sample):
        return False
    if line.startswith('"'):
        return True
    # A bare comma in every row may be part of a number or a name, unless R's 1, 2, 3 come first.
    counts = all(text(row[0]).lstrip(ascii_letters) == str(n) for n, row in enumerate(sample, 1))
    are_ids = _ID.search(name_words(text(names[0])))
    return len(sample) > 2 and (separator != "," or (counts and not are_ids))
