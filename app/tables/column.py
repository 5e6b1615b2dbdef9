"""A column before it has a type: its different cells, and how to name a row at fault."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from app.errors import BadInput
from app.tables.cells.amounts import Quantity, quantity
from app.tables.cells.spelling import Cell, fold, is_gap, key, quote
from app.tables.cells.times import Moment, moment
from app.tables.schema import Feature
from app.tables.sheet import Cells, NestedCellError, Sheet
from core.notices import Notice
from core.table import Array, Indices

SAMPLE = 4096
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
class RawColumn:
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

    @cached_property
    def sample(self) -> "RawColumn":
        """Enough rows to rule types out, which spares reading every cell in every way."""
        if self.sheet.height <= SAMPLE:
            return self
        sample = RawColumn(self.name, self.cells.take(sample_rows(self.sheet.height)), self.sheet)
        try:
            cells = sample.distinct.cells
        except BadInput:
            return self  # which names the right row
        filled = sum(n for cell, n in zip(cells, sample.counts, strict=True) if not is_gap(cell))
        return sample if filled > SAMPLE // 20 else self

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

    def spread(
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


@lru_cache(maxsize=2)
def sample_rows(height: int) -> Indices:
    """Some rows in random order, the same for any table of this height."""
    return np.random.default_rng(0).choice(height, min(height, SAMPLE), replace=False)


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
