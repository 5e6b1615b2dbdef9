"""Cells as they came, before they have types. Every format becomes a `Sheet`."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from app.errors import BadInput
from app.tables.cells.spelling import MISSING_SPELLINGS, Cell, fold, quote, text
from core.notices import Notice
from core.table import Array, Indices, Mask

Row = Sequence[Cell]
UNNAMED = "(column "  # starts the name given to a column whose header is blank
_POSITION = re.compile(r"x\d+")
_CODE = re.compile(r"\n *+0[0-9]")


@dataclass
class NestedCellError(Exception):
    index: int


class Cells(Protocol):
    """One column. `distinct` always serves; `numbers` and `instants` are shortcuts past it."""

    @property
    def native(self) -> bool:
        """Whether it is known to hold machine numbers, and no text."""

    def distinct(self) -> tuple[list[Cell], Indices]:
        """The different cells, and for each row which of them it holds."""

    def numbers(self, decimal: str = ".") -> Array | None:
        """The column, if it is all finite numbers or missing, with no other mark than `decimal`."""

    def instants(self) -> Array | None:
        """The column in seconds since 1970, if it is known to be all ISO dates or missing."""
        return None

    def hashed(self, hash_spans: Callable[[bytes, Indices], Indices]) -> Indices | None:
        """The hash of each cell's text, if that needs no Python object and none ends in padding."""
        return None

    def reads(self, spelled: str) -> Mask:
        """Which rows of a CSV's column hold this text, in any letter case."""

    def take(self, rows: Indices) -> Cells: ...


@dataclass(frozen=True, slots=True)
class Listed(Cells):
    """A column of Python values."""

    cells: Sequence[Any]
    native = False

    def distinct(self) -> tuple[list[Cell], Indices]:
        kinds = set(map(type, self.cells))
        if kinds & {list, dict}:
            raise NestedCellError([type(c) in (list, dict) for c in self.cells].index(True))
        # To a dictionary True is 1, so beside numbers a cell is told by its type as well.
        marks = [(c, type(c)) for c in self.cells] if bool in kinds else self.cells
        cells = dict(zip(marks, self.cells, strict=True))
        codes = {mark: code for code, mark in enumerate(cells)}
        return list(cells.values()), np.fromiter(map(codes.get, marks), np.intp, len(marks))

    def numbers(self, decimal: str = ".") -> Array | None:
        cells, kinds = self.cells, set(map(type, self.cells))
        if kinds == {str}:
            joined = "\n".join(["", *cells])
            if "_" in joined or _CODE.search(joined) or (decimal != "." and "." in joined):
                return None  # float() would take 1_000, 007 and 1.000 without a word
            if decimal == "," and "," in joined:
                cells = [cell.replace(",", ".") for cell in cells]
            try:
                cells = _floats(cells)
            except ValueError:
                return None
        elif not kinds <= {float, int, type(None)}:
            return None
        return Numeric(np.fromiter(cells, np.float64, len(cells))).numbers()

    def reads(self, spelled: str) -> Mask:
        return np.array([text(cell).lower() == spelled.lower() for cell in self.cells])

    def take(self, rows: Indices) -> Listed:
        return Listed([self.cells[row] for row in rows.tolist()])


def _floats(texts: Sequence[str]) -> list[float | None]:
    with suppress(ValueError):
        return list(map(float, texts))
    return [None if each.strip().lower() in MISSING_SPELLINGS else float(each) for each in texts]


@dataclass(frozen=True, slots=True)
class Numeric(Cells):
    """A column of machine numbers."""

    values: NDArray[Any]
    native = True

    def distinct(self) -> tuple[list[Cell], Indices]:
        values, codes = np.unique(self.values, return_inverse=True)
        return values.tolist(), codes

    def numbers(self, decimal: str = ".") -> Array | None:
        values = np.ascontiguousarray(self.values, np.float64)
        return None if np.isinf(values).any() else values

    def reads(self, spelled: str) -> Mask:
        return np.asarray(np.isnan(self.values) & (not spelled))

    def take(self, rows: Indices) -> Numeric:
        return Numeric(self.values[rows])


class Origin(NamedTuple):
    """Where a table lay in a CSV file or a workbook."""

    header_row: int | None = None
    skipped: Mapping[str, Indices] = {}  # the rows under the header that are no data, by reason
    sheet: str | None = None
    sheets: tuple[str, ...] = ()


@dataclass(slots=True)
class Sheet:
    names: tuple[str, ...] | None  # None where columns are known by position alone
    height: int
    width: int
    cells: Array | list[Row] | tuple[Cells, ...]  # a matrix without infinities, rows, or columns
    lines: Indices | None = None  # in CSV and Excel, where each row stood
    typed: bool = True  # whether the format tells the text "1" from the number 1
    separator: str = ""
    decimal: str = ""  # the decimal mark that the file as a whole speaks for
    warnings: tuple[Notice, ...] = ()
    origin: Origin = Origin()  # noqa: RUF009 - it is immutable

    @property
    def header(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{position}" for position in range(self.width))

    def column(self, position: int) -> Cells:
        if isinstance(self.cells, tuple):
            return self.cells[position]
        if isinstance(self.cells, list):
            return Listed([row[position] for row in self.cells])
        return Numeric(self.cells[:, position])

    def rows(self, start: int, stop: int) -> list[Row]:
        if isinstance(self.cells, list):
            return self.cells[start:stop]
        if not (rows := np.arange(start, min(stop, self.height))).size:
            return []
        columns = (self.column(at).take(rows).distinct() for at in range(self.width))
        return list(
            zip(*([cells[code] for code in codes] for cells, codes in columns), strict=True)
        )

    def row_numbers(self) -> Indices:
        """Where each row stood in the input, counted from 1."""
        return np.arange(1, self.height + 1) if self.lines is None else self.lines

    def take(self, rows: Indices) -> Sheet:
        """Only these rows, which are in order."""
        if len(rows) == self.height:
            return self
        cells: Array | list[Row] | tuple[Cells, ...]
        if isinstance(self.cells, tuple):
            cells = tuple(column.take(rows) for column in self.cells)
        elif isinstance(self.cells, list):
            cells = [self.cells[row] for row in rows.tolist()]
        else:
            cells = self.cells[rows]
        return replace(self, height=len(rows), cells=cells, lines=self.row_numbers()[rows])


class Header:
    """Finds a column by its name, or else whatever its letter case, spaces and Unicode form."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._alike: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._alike.setdefault(fold(name), []).append(position)

    def find(self, name: str, taken: Collection[str] = ()) -> int | None:
        """`taken` are the names of other columns, so that `B` never stands in for `b`."""
        alike = self._alike.get(fold(name), ())
        same = [at for at in alike if self.names[at] == name]
        found = same or [at for at in alike if self.names[at] not in taken]
        if len(found) > 1:
            raise BadInput(
                "duplicate_column",
                f"Columns {found[0] + 1} and {found[1] + 1} could both be {quote(name)}. Spell one "
                "of them exactly so, or rename the other.",
                column=name,
            )
        return found[0] if found else None

    def require(self, name: str, option: str) -> int:
        if (position := self.find(name)) is None:
            is_position = _POSITION.fullmatch(name)
            hint = " If a file has no header, send `header=false`." if is_position else ""
            raise BadInput(
                "unknown_column",
                f"`{option}` names the column {quote(name)}, which the table lacks. "
                f"Its columns are {quote(*self.names)}.{hint}",
                column=name,
            )
        return position


def numbered(names: Iterable[str]) -> tuple[str, ...]:
    """Tell repeated names apart as pandas does: `Region`, `Region.1`, `Region.2`."""
    given = tuple(names)
    taken, repeats, distinct = set(given), Counter[str](), []
    for name in given:
        own = name
        while repeats[name] and own in taken:
            own = f"{name}.{repeats[name]}"
            repeats[name] += 1
        repeats[name] = max(repeats[name], 1)
        taken.add(own)
        distinct.append(own)
    return tuple(distinct)


def from_matrix(matrix: NDArray[Any]) -> Sheet:
    """Rows by position, from a matrix of numbers or of objects."""
    height, width = matrix.shape
    if not matrix.size:
        raise no_rows()
    if matrix.dtype in (np.float32, np.float64) and not np.isinf(matrix).any():
        return Sheet(None, height, width, matrix)
    return Sheet(None, height, width, tuple(map(_cells, matrix.T)))


def from_columns(columns: Mapping[str, Sequence[Any] | NDArray[Any]]) -> Sheet:
    height = max(map(len, columns.values()), default=0)
    if not height:
        raise no_rows()
    for name, values in columns.items():
        if len(values) != height:
            raise BadInput(
                "ragged_rows",
                f"Column {quote(name)} has {len(values)} values where another has {height}. "
                "Give every column one value for each row.",
                column=name,
            )
    return Sheet(tuple(columns), height, len(columns), tuple(map(_cells, columns.values())))


def _cells(values: Sequence[Any] | NDArray[Any]) -> Cells:
    if not isinstance(values, np.ndarray):
        return Listed(values)
    return Numeric(values) if values.dtype.kind in "iuf" else Listed(values.tolist())


def no_rows(header: Sequence[Cell] | None = None) -> BadInput:
    found = f"a header, {quote(*header)}, and 0 rows under it" if header else "0 rows with values"
    return BadInput("no_rows", f"The table has {found}. Send at least 1.")


def ragged(row: int, found: int, expected: int) -> BadInput:
    return BadInput(
        "ragged_rows",
        f"Row {row} has {found} values where {expected} are expected. Give every row one value "
        "for each column, and leave a missing one null or empty.",
        row=row,
    )
