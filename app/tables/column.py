"""Reading one column as numbers, dates or categories: the same in training and in prediction."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.errors import BadInput
from app.tables.cells.amounts import Quantity, proven_decimal, quantity, settle
from app.tables.cells.spelling import Cell, fold, is_gap, key, quote
from app.tables.cells.times import Moment, moment
from app.tables.schema import Feature
from app.tables.sheet import Cells, NestedCellError, Sheet
from core.notices import Notice
from core.table import UNSEEN, Array, Indices

_BLOCK = 2048
_MOST_OF_A_KIND = 10


class Distinct(NamedTuple):
    cells: list[Cell]
    codes: Indices


class Grouping(NamedTuple):
    """A column's values with their spellings merged, commonest first."""

    keys: list[str]
    spellings: list[Cell]  # the commonest of each
    codes: Indices  # -1 in a blank row


@dataclass
class Series:
    """A named column. Each different cell is read once, however many rows hold it."""

    name: str
    cells: Cells
    sheet: Sheet
    warnings: list[Notice] = field(default_factory=list)

    @cached_property
    def distinct(self) -> Distinct:
        try:
            return Distinct(*self.cells.distinct())
        except NestedCellError as nested:
            problem = "holds a list or an object. Flatten it into columns, or `ignore` it"
            raise self.refuse("nested_cell", nested.index, problem) from None

    @cached_property
    def counts(self) -> list[int]:
        return list(np.bincount(self.distinct.codes).tolist())

    @cached_property
    def quantities(self) -> list[Quantity | None]:
        return list(map(quantity, self.distinct.cells))

    @cached_property
    def moments(self) -> list[Moment | None]:
        return list(map(moment, self.distinct.cells))

    @cached_property
    def plain(self) -> Array | None:
        """The numbers, where they can be had without a look at each spelling."""
        return self.cells.numbers(self.sheet.decimal if self.sheet.separator else ".")

    @cached_property
    def instants(self) -> Array | None:
        return self.cells.instants()

    @cached_property
    def grouping(self) -> Grouping:
        cells, codes = self.distinct
        keys = list(map(key, cells))
        totals: dict[str, int] = {}
        spellings: dict[str, Cell] = {}
        for index in sorted(range(len(cells)), key=self.counts.__getitem__, reverse=True):
            totals[keys[index]] = totals.get(keys[index], 0) + self.counts[index]
            spellings.setdefault(keys[index], cells[index])
        ordered = sorted(sorted(totals.keys() - {""}), key=totals.__getitem__, reverse=True)
        ranks = {each: rank for rank, each in enumerate(ordered)}
        merged = np.array([ranks.get(each, -1) for each in keys])[codes]
        return Grouping(ordered, [spellings[each] for each in ordered], merged)

    def read(self, feature: Feature) -> Array:
        if feature.kind == "category":
            return self._categories(feature)
        return self._dates(feature) if feature.kind == "date" else self._numbers(feature)

    def first_row(self, among: Sequence[int]) -> int:
        """The index of the first row that holds one of these distinct cells."""
        return int(np.isin(self.distinct.codes, among).argmax())

    def cell(self, index: int) -> Cell:
        return self.distinct.cells[int(self.distinct.codes[index])]

    def refuse(self, code: str, index: int, problem: str) -> BadInput:
        row = int(self.sheet.row_numbers()[index])
        return BadInput(code, f"Row {row}, column {quote(self.name)}, {problem}.", row, self.name)

    def warn(
        self, code: str, message: str, among: Sequence[int] = (), count: int | None = None
    ) -> None:
        """Warn of the column; `among` are the distinct cells at fault, counted and shown."""
        if among:
            count = sum(self.counts[index] for index in among)
            first = self.first_row(among)
            place = f"{quote(self.cell(first))} in row {self.sheet.row_numbers()[first]}"
            message = message.replace("{cells}", place + f" and {count - 1:,} more" * (count > 1))
        self.warnings.append(
            Notice(code, f"Column {quote(self.name)} {message}.", self.name, count)
        )

    def _categories(self, feature: Feature) -> Array:
        cells, codes = self.distinct
        known = [feature.codes.get(key(cell), UNSEEN) for cell in cells]
        if unseen := [index for index, code in enumerate(known) if code == UNSEEN]:
            self.warn("unseen_category", "has values that training never saw: {cells}", unseen)
        return np.array(known, np.float64)[codes]

    def _numbers(self, feature: Feature) -> Array:
        point_in_doubt = feature.decimal_comma and self.sheet.decimal != ","
        if (plain := self.cells.numbers("") if point_in_doubt else self.plain) is not None:
            return plain
        decimal = self.decimal_mark(feature.decimal_comma)
        values = [
            settle(number, decimal) if number and number.unit in ("", feature.unit) else None
            for number in self.quantities
        ]
        unit = f" in {quote(feature.unit)}" if feature.unit else ""
        return self._spread(values, feature, "not_a_number", f"a finite number{unit}")

    def decimal_mark(self, trained_on_commas: bool) -> str:
        """Decide what `1,234` and `1.234` mean: by the column, then the file, then training."""
        doubtful = [at for at, number in enumerate(self.quantities) if number and number.doubt]
        if (proven := proven_decimal(self.quantities)) or not doubtful:
            return proven
        marks = {number.doubt for number in self.quantities if number and number.doubt}
        decimal = self.sheet.decimal or ("," if trained_on_commas else "")
        if not decimal and marks == {"."} and self.sheet.separator in ("", ","):
            return "."
        # After training on 1.234,5 a point may go either way, unless the file is of that kind too.
        crossed = trained_on_commas and "." in marks and self.sheet.separator != ";"
        if not decimal or (crossed and self.sheet.decimal != ","):
            decimal = decimal or ("," if self.sheet.separator == ";" and "," in marks else ".")
            self.warn(
                "ambiguous_number",
                "has {cells}, and nothing decides whether that mark parts thousands or decimals. "
                f"{quote(decimal)} is taken as the decimal mark; if it is not, write the numbers "
                "with no thousands marks, as in 1234.5",
                doubtful,
            )
        return decimal

    def _dates(self, feature: Feature) -> Array:
        if self.instants is not None:
            return self.instants
        day_first = self.day_first() if feature.day_first is None else feature.day_first
        values = [
            read and (read.day_first if day_first else read.month_first) for read in self.moments
        ]
        order = {True: "31/01/2024 or ", False: "01/31/2024 or ", None: ""}[day_first]
        return self._spread(values, feature, "not_a_date", f"a date like {order}2024-01-31")

    def day_first(self) -> bool | None:
        """Decide what `01/02/2024` means. None if no date leaves the order open."""
        dates = {at: read for at, read in enumerate(self.moments) if read and read.mark}
        if not dates:
            return None
        days = sum(read.month_first is None for read in dates.values())
        months = sum(read.day_first is None for read in dates.values())
        if days or months:
            return days >= months
        day_first = any(read.mark != "/" for read in dates.values())
        self.warn(
            "ambiguous_date",
            "has {cells}, and nothing decides whether the day or the month comes first. It is "
            f"taken to be the {'day' if day_first else 'month'}; if not, write dates as 2024-01-31",
            list(dates),
        )
        return day_first

    def _spread(
        self, values: Sequence[float | None], feature: Feature, code: str, expected: str
    ) -> Array:
        """Give each row its cell's value. One without is refused, unless it stands for a gap."""
        cells, codes = self.distinct
        unread = [at for at, value in enumerate(values) if value is None and not is_gap(cells[at])]
        words = set(feature.words)
        if strange := [at for at in unread if fold(cells[at]) not in words]:
            first = self.first_row(strange)
            problem = f"has {quote(self.cell(first))}, which is not {expected}"
            raise self.refuse(code, first, f"{problem}. Correct it, or leave it empty for a gap")
        if unread:
            message = f"has cells that are not {expected}, which are taken as gaps: {{cells}}"
            self.warn("words_as_gaps", message, unread)
        return np.array(values, np.float64)[codes]


def read_alone(feature: Feature, cell: Cell) -> float | None:
    """Read a cell that needs neither its column nor a warning. Any other gives None."""
    if cell is None:
        return math.nan
    if feature.kind == "category":
        code = feature.codes.get(cell) if type(cell) is str else None
        return feature.codes.get(key(cell)) if code is None and _is_flat(cell) else code
    if feature.kind == "number":
        if type(cell) is float or type(cell) is int:
            return cell
        number = quantity(cell) if _is_flat(cell) else None
        return number.value if number and not number.unit and not number.doubt else None
    read = moment(cell) if _is_flat(cell) else None
    return read.day_first if read and not read.mark else None


def _is_flat(cell: object) -> bool:
    return not isinstance(cell, list | dict)


def stack(columns: Sequence[Array]) -> Array:
    """Set columns side by side, a block of rows at a time, which keeps the writes in cache."""
    matrix = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(matrix), _BLOCK):
        block = slice(start, start + _BLOCK)
        matrix[block] = np.array([column[block] for column in columns]).T
    return matrix


def capped(warnings: Sequence[Notice]) -> list[Notice]:
    """Keep the first few warnings of each kind, and count the rest."""
    seen: Counter[str] = Counter()
    kept = []
    for warning in warnings:
        seen[warning.code] += 1
        if seen[warning.code] <= _MOST_OF_A_KIND:
            kept.append(warning)
    return kept + [
        Notice(code, f"The same goes for {count - _MOST_OF_A_KIND:,} more columns.")
        for code, count in seen.items()
        if count > _MOST_OF_A_KIND
    ]
