"""How a text file is written, judged by its first lines: separator, header and decimal mark."""

import csv
import io
import re
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from string import ascii_letters
from typing import NamedTuple

from app.errors import BadInput
from app.tables.cells.amounts import amount, proven_decimal
from app.tables.cells.spelling import name_words, text
from app.tables.formats.heading import HEAD, Heading, Hints, find_heading, fits, is_blank
from app.tables.sheet import Row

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
