"""CSV and its kin. A library splits the cells; nothing here gives them types."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.amounts import proven_decimal, quantity
from app.tables.formats import layout
from app.tables.formats.layout import HEAD, Heading
from app.tables.sheet import Row, Sheet, check_size, no_rows

_SEPARATORS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=([,;\t|:^~])"?[,;\t|]*\s*', re.IGNORECASE)
_HEAD_CHARACTERS = 2**20
# Up to this size the standard library is done sooner than Arrow is imported.
SMALL_BYTES = 2**19


class Dialect(NamedTuple):
    separator: str
    heading: Heading
    width: int
    sample: list[Row]  # the first rows of data

    def merit(self) -> tuple[int, bool, int]:
        fitting = sum(len(row) == self.width for row in self.sample)
        return self.heading.matches, 2 * fitting >= len(self.sample), self.width


def read_delimited(data: bytes, wanted: Sequence[str], limits: Limits) -> Sheet:
    head = _head(data)
    declared = _DECLARATION.fullmatch(head[0])
    if declared:
        head[0] = "\n"
    separators = declared[1] if declared else _candidates("".join(head))
    dialect = max((_dialect(head, each, wanted) for each in separators), key=Dialect.merit)
    separator, heading, width, sample = dialect
    check_size(1, width, limits)
    check_size(max(_count_lines(data) - heading.start, 1), width, limits)

    decimal = "."
    if separator != "," or width == 1:
        decimal = proven_decimal(map(quantity, islice(chain.from_iterable(sample), 500)))
    sheet = None
    # Arrow does not see a quote that opens after a space.
    if len(data) > SMALL_BYTES and not any(f'{separator} "' in line for line in head):
        from app.tables.formats.arrow_csv import read_large

        sheet = read_large(data, separator, decimal, heading, sample)
    if sheet is None:
        check_size(max(data.count(separator.encode()) // 2, 1), 1, limits)  # half may be quoted
        rows = islice(_split(_open(data), separator), heading.start, None)
        sheet = layout.from_rows(rows, heading, width)
    sheet.separator, sheet.decimal = separator if width > 1 else ",", decimal
    return layout.finish(sheet, heading)


def _open(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _head(data: bytes) -> list[str]:
    file, room = _open(data), _HEAD_CHARACTERS
    lines: list[str] = []
    while len(lines) < HEAD and (line := file.readline(room)):
        lines.append(line)
        room -= len(line)
    if not "".join(lines).strip():
        raise no_rows()
    if "\x00" in lines[0].rstrip("\x00\r\n"):
        raise BadInput(
            "unreadable_file",
            "The file is not text, Parquet or .xlsx. If it is UTF-16 with no byte-order mark, "
            "name its charset in the Content-Type.",
        )
    if room and not lines[0].endswith(("\n", "\r")):
        raise BadInput(
            "no_line_breaks",
            "The file is a single line, so it has 0 rows under its header. `curl -d @file` drops "
            "line breaks: use `--data-binary @file`.",
        )
    return lines


def _candidates(head: str) -> list[str]:
    """The separators that occur, and one that does not, as the file may have a single column."""
    absent = [separator for separator in _SEPARATORS if separator not in head]
    return [separator for separator in _SEPARATORS if separator not in absent[1:]]


def _dialect(head: list[str], separator: str, wanted: Sequence[str]) -> Dialect:
    rows: list[Row] = []
    with suppress(csv.Error):  # under a wrong separator, a cell may be of any length
        rows.extend(csv.reader(head, delimiter=separator, skipinitialspace=True))
    heading = layout.find_heading(rows, wanted)
    sample = [row for row in rows[heading.start :] if not layout.is_blank(row)]
    return Dialect(separator, heading, len(heading.names or (sample or [()])[0]), sample)


def _count_lines(data: bytes) -> int:
    characters = np.frombuffer(data, np.uint8)
    blocks = (characters[start : start + 2**18] for start in range(0, len(data), 2**18))
    lines = sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)  # beats bytes.count
    lines += not data.endswith((b"\n", b"\r"))
    if b"\r" in data:
        lines += data.count(b"\r") - data.count(b"\r\n")
    return lines


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    number = 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            yield row
            number += 1
    except csv.Error as error:
        raise BadInput(
            "invalid_csv",
            f"Row {number} cannot be split into cells ({error}). Close every quote that is "
            'opened, and double a quote inside a quoted cell: "5"" nail".',
            row=number,
        ) from None
