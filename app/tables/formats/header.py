"""Which row of a file made for people is its header."""

from collections.abc import Sequence
from typing import NamedTuple

from app.tables.cells.amounts import amount
from app.tables.cells.spelling import Cell, fold, is_missing, key, text
from app.tables.schema import Schema
from app.tables.sheet import Row, numbered
from core.table import UNSEEN

HEAD = 100  # how many rows are searched for the header


class Hints(NamedTuple):
    """What the caller knows of a file."""

    wanted: tuple[str, ...] = ()  # columns that its header should name
    sheet: str | int | None = None
    header: bool | None = None
    schema: Schema | None = None  # of the model, when each row is to get an answer
    verbatim: bool = False  # whether numbers must keep their spelling

    def knows(self, cell: Cell) -> bool:
        """Whether the model met this text among the values of its training."""
        if not (self.schema and (known := key(cell))):
            return False
        return any(each.code_of(cell) != UNSEEN or known in each.words for each in self.schema.used)


class Heading(NamedTuple):
    matches: int  # how many of the wanted names it has
    start: int  # the index of the first row of data
    names: Row | None


def find_heading(head: Sequence[Row], hints: Hints) -> Heading:
    """The first row that names the wanted columns, or else the first that looks like a table's."""
    sought = set(map(fold, hints.wanted)) if hints.header is not False else set()
    repeats = len(hints.wanted) - len(sought)  # names that differ only by letter case
    filled = [len(row) - row.count("") - row.count(None) for row in head]
    enough = max(filled, default=0) // 2 if hints.header is not False else 0
    best, found = (0, False), None
    for index, row in enumerate(head):
        if is_blank(row):
            continue
        names = map(fold, numbered(map(text, row)))
        score = len(sought.intersection(names)), filled[index] > enough
        if score > best or found is None:
            best, found = score, index
        if best == (len(sought), True):
            break
    if found is None:
        return Heading(0, 0, None)
    is_header = hints.header
    if is_header is None:
        is_header = best[0] > 0 or not _is_data(head[found], head[found + 1 :], hints)
    if is_header:
        return Heading(best[0] + repeats * bool(best[0]), found + 1, head[found])
    # A first row of data may have many empty cells, and must not pass for a title.
    data = (at for at, row in enumerate(head[:found]) if _has_values(row, hints))
    return Heading(0, next((at for at in data if len(head[at]) == len(head[found])), found), None)


def is_blank(row: Row) -> bool:
    return not any(map(text, row))


def fits(row: Row, heading: Heading, width: int) -> bool:
    """Whether a row has the table's width. Only blanks, past the last name, may be more or less."""
    if len(row) >= width:
        return is_blank(row[width:])
    return is_blank(row) or bool(heading.names and is_blank(heading.names[len(row) :]))


def is_number(cell: Cell) -> bool:
    number = amount(cell)
    return number is not None and number.value == number.value


def words_over_numbers(row: Row, below: Sequence[Row]) -> list[bool]:
    """For each filled cell of `row`, whether it is a word with only numbers under it."""
    columns = zip(*(other for other in below if len(other) == len(row)), strict=True)
    pairs = zip(row, columns, strict=False)
    return [_is_word_over(cell, cells) for cell, cells in pairs if not is_missing(cell)]


def _is_word_over(cell: Cell, cells: Row) -> bool:
    numbers = list(map(amount, cells))
    if not (all(numbers) and any(map(is_number, cells))):
        return False
    own = amount(cell)  # `2024 net sales` looks like a number with a unit
    return own is None or (" " in own.written and all(own.unit != n.unit for n in numbers if n))


def _has_values(row: Row, hints: Hints) -> bool:
    return any(is_number(cell) or hints.knows(cell) for cell in row)


def _is_data(row: Row, below: Sequence[Row], hints: Hints) -> bool:
    if hints.schema and not hints.schema.named:  # a header shows by words in place of numbers
        return not any(words_over_numbers(row, below))
    if any(map(hints.knows, row)):
        return True
    if not (numbers := [text(cell) for cell in row if is_number(cell)]):
        return False
    # With no name to look for, `size,2023,2024` is still a header if sizes are numbers.
    has_fractions = any("." in number for number in numbers)
    return bool(hints.wanted) or has_fractions or not any(words_over_numbers(row, below))
