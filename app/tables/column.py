"""A column before it has a type: its different cells, and how to name a row at fault."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from operator import is_not
from typing import Literal, NamedTuple

import numpy as np

from app.errors import BadInput
from app.tables.cells.amounts import EXACT, Amount, amount
from app.tables.cells.spelling import Cell, exact, fold, is_missing, key, quote, shape, text
from app.tables.cells.times import Moment, moment
from app.tables.schema import Feature, MissingValue
from app.tables.sheet import Cells, Listed, NestedCellError, Sheet
from core.notices import Notice
from core.table import Array, Indices

BadCells = Literal["refuse", "gap"]

MIN_TO_JUDGE = 5  # in fewer rows, any column may happen to be unique or to count up
_SMALLEST_SAMPLE = 4096
_FEW_WORDS = 10
_LONGEST_STORED = 10  # characters
_MAX_LABELS = 32  # spellings
_LABEL = re.compile(r"\D*|-?\d+")
_FIRST_LOOK = 500  # different cells
_MAX_OF_A_KIND = 10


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
    texts: list[str] = field(default_factory=list)  # the free text of the whole table
    bad_cells: BadCells | None = None  # None in training, where the caller has no such choice
    is_request: bool = False  # whether a trained model is asked about these rows

    @classmethod
    def at(cls, sheet: Sheet, position: int) -> RawColumn:
        name = sheet.names[position] if sheet.names else f"x{position}"
        return cls(name, sheet.column(position), sheet)

    @property
    def shows_conventions(self) -> bool:
        """Whether one cell may tell how another is written. A JSON request's rows stand alone."""
        return not (self.is_request and self.sheet.typed)

    @cached_property
    def distinct(self) -> Distinct:
        try:
            return Distinct(*self.cells.distinct())
        except NestedCellError as nested:
            if self.bad_cells == "gap" and isinstance(self.cells, Listed):
                cells = self.cells.cells
                flat = [None if type(cell) in (list, dict) else cell for cell in cells]
                count = sum(map(is_not, flat, cells, strict=True))
                self.warn(
                    "bad_cells", "has lists or objects, which are taken as missing", count=count
                )
                return Distinct(*Listed(flat).distinct())
            problem = "holds a list or an object. Flatten it into columns, or `ignore` it"
            raise self.refuse("nested_cell", nested.index, problem) from None

    @cached_property
    def counts(self) -> list[int]:
        return list(np.bincount(self.distinct.codes).tolist())

    @cached_property
    def keys(self) -> list[str]:
        return list(map(key, self.distinct.cells))

    @cached_property
    def filled(self) -> int:
        """How many rows are not missing, were this a column of numbers or dates."""
        return sum(self.counts[at] for at in self.words_among(()))

    @cached_property
    def amounts(self) -> list[Amount | None]:
        return list(map(amount, self.distinct.cells))

    @cached_property
    def numbers_at(self) -> dict[int, Amount]:
        """The distinct cells that are numbers, by their place."""
        return {at: n for at, n in enumerate(self.amounts) if n and not math.isnan(n.value)}

    @cached_property
    def bare_at(self) -> dict[int, Amount]:
        """Those of them that have no unit."""
        return {at: number for at, number in self.numbers_at.items() if not number.unit}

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
        """The values as `group` and categories tell them apart.

        `aB1` and `Ab1` are two ids. But in a short list of labels, `Gold` is `gold` and 2.0 is 2.
        """
        keys = list(map(exact, self.distinct.cells))
        if len(keys) <= _MAX_LABELS:
            pairs = zip(keys, self.keys, strict=True)
            keys = [loose if _LABEL.fullmatch(loose) else own for own, loose in pairs]
        return self.grouped_by(keys)

    def grouped_by(self, keys: list[str]) -> Grouping:
        """`keys` has one for each distinct cell."""
        (cells, codes), counts = self.distinct, np.array(self.counts)
        # Each group becomes one run, its commonest spelling first. Ties go by key in all formats.
        commonest_first = np.argsort(-counts, kind="stable").tolist()
        order = np.array(sorted(commonest_first, key=keys.__getitem__))
        sorted_keys = np.array(keys, object)[order]
        starts = np.append(True, sorted_keys[1:] != sorted_keys[:-1])
        totals = np.add.reduceat(counts[order], np.flatnonzero(starts))
        runs = np.argsort(-totals, kind="stable")
        if not sorted_keys[0]:  # blanks are no group
            runs = runs[runs > 0]
        rank_of_run, rank_of_cell = np.full(len(totals), -1), np.empty(len(keys), np.intp)
        rank_of_run[runs] = np.arange(len(runs))
        rank_of_cell[order] = rank_of_run[np.cumsum(starts) - 1]
        first = order[starts][runs].tolist()
        spellings = [cells[at] for at in first]
        return Grouping([keys[at] for at in first], spellings, rank_of_cell[codes])

    @cached_property
    def sample(self) -> RawColumn:
        """Enough rows to rule types out, which spares reading every cell in every way."""
        if len(rows := sample_rows(self.sheet.height)) == self.sheet.height:
            return self
        sample = RawColumn(self.name, self.cells.take(rows), self.sheet)
        try:
            return sample if sample.filled > len(rows) // 20 else self
        except BadInput:
            return self  # which names the right row

    def may_be(self, *grammars: Callable[[Cell], object]) -> bool:
        """Whether these read a third of the first different cells, or of their rows."""
        cells = zip(self.sample.distinct.cells[:_FIRST_LOOK], self.sample.counts, strict=False)
        filled = [(cell, count) for cell, count in cells if not is_missing(cell)]
        read = [n for cell, n in filled if any(each(cell) is not None for each in grammars)]
        rows = sum(count for _, count in filled)
        return bool(read) and (3 * len(read) >= len(filled) or 3 * sum(read) >= rows)

    def respelled(self, cells: list[Cell]) -> RawColumn:
        """The column with these in place of its distinct cells."""
        return replace(self, cells=Listed([cells[code] for code in self.distinct.codes.tolist()]))

    def without(self, gaps: Sequence[MissingValue]) -> RawColumn:
        """The column with these values blanked."""
        keys = set(map(key, gaps))
        if not keys or keys.isdisjoint(self.keys):
            return self
        pairs = zip(self.distinct.cells, self.keys, strict=True)
        blank = "" if type(self.distinct.cells[0]) is str else None
        return self.respelled([blank if each in keys else cell for cell, each in pairs])

    def words_among(self, readable: Iterable[int]) -> list[int]:
        """The distinct cells that are neither among these nor missing."""
        cells = self.distinct.cells
        return [
            at for at in sorted({*range(len(cells))} - {*readable}) if not is_missing(cells[at])
        ]

    def share(self, words: Sequence[int]) -> float:
        return sum(self.counts[at] for at in words) / max(self.filled, 1)

    def are_few(self, words: Sequence[int], most: float) -> bool:
        """Whether these are slips: a few, and fewer than the values; or in very few rows."""
        values = len(self.words_among(words))
        if not words or values < 2:
            return not words and values > 0
        few = len(words) <= _FEW_WORDS and values > len(words)
        return self.share(words) < most if few else self.share(words) <= 0.05

    def shapes_of(self, words: Sequence[int]) -> tuple[str, ...]:
        return tuple(sorted({shape(self.distinct.cells[at]) for at in words}))

    def first_row(self, among: Sequence[int]) -> int:
        """The index of the first row that holds one of these distinct cells."""
        return int(np.isin(self.distinct.codes, among).argmax())

    def cell(self, index: int) -> Cell:
        return self.distinct.cells[int(self.distinct.codes[index])]

    def as_sent(self) -> list[Cell]:
        """Each row's cell. A whole number that was read as a float is whole again."""
        cells = [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < EXACT else cell
            for cell in self.distinct.cells
        ]
        return [cells[code] for code in self.distinct.codes.tolist()]

    def refuse(self, code: str, index: int, problem: str) -> BadInput:
        row = int(self.sheet.row_numbers()[index])
        return BadInput(code, f"Row {row}, column {quote(self.name)}, {problem}.", row, self.name)

    def refuse_negatives(self, values: Array, code: str, what: str) -> None:
        if not (valid := values >= 0).all():
            problem = f"has {what} that is missing or negative. Give each row one of 0 or more"
            raise self.refuse(code, int(valid.argmin()), problem)

    def warn(
        self, code: str, message: str, among: Sequence[int] = (), count: int | None = None
    ) -> None:
        """Warn of the column; `among` are the distinct cells at fault, counted and shown."""
        if among:
            count = sum(self.counts[index] for index in among)
            first = self.first_row(among)
            # A training's warnings are stored, and a longer cell may be somebody's sentence.
            is_shown = self.is_request or len(text(self.cell(first))) <= _LONGEST_STORED
            shown = quote(self.cell(first)) if is_shown else "the cell"
            place = f"{shown} in row {self.sheet.row_numbers()[first]}"
            message = message.replace("{cells}", place + f" and {count - 1:,} more" * (count > 1))
        self.warnings.append(
            Notice(code, f"Column {quote(self.name)} {message}.", self.name, count)
        )

    def spread(
        self, values: Sequence[float | None], feature: Feature, code: str, expected: str
    ) -> Array:
        """Give each row its cell's value. One without is refused, unless it counts as missing."""
        cells, codes = self.distinct
        if words := set(feature.words):  # what training took as missing stays so
            values = [None if fold(c) in words else v for c, v in zip(cells, values, strict=True)]
        unread = [
            at for at, value in enumerate(values) if value is None and not is_missing(cells[at])
        ]
        strange = [at for at in unread if not feature.is_stray(cells[at])]
        if strange and self.bad_cells != "gap":
            first = self.first_row(strange)
            problem = f"has {quote(self.cell(first))}, which is not {expected}. Correct it, or "
            advice = "set `bad_cells` to gap" if self.bad_cells else "leave it empty"
            raise self.refuse(code, first, problem + advice)
        message = f"has cells that are not {expected}, which are taken as missing: {{cells}}"
        if known := sorted({*unread} - {*strange}):
            self.warn("words_as_gaps", message, known)
        if strange:
            self.warn("bad_cells", message, strange)
        return np.array(values, np.float64)[codes]


@lru_cache(maxsize=2)
def sample_rows(height: int) -> Indices:
    """Some rows in random order, the same for any table of this height.

    They are enough to meet some ten repeats, if one row in twenty repeats another.
    """
    size = max(_SMALLEST_SAMPLE, 15 * math.isqrt(height))
    return np.random.default_rng(0).choice(height, min(height, size), replace=False)


def capped(warnings: Sequence[Notice]) -> list[Notice]:
    """Keep the first few warnings of each kind, and count the rest."""
    seen: Counter[str] = Counter()
    kept = []
    for warning in warnings:
        seen[warning.code] += 1
        if seen[warning.code] <= _MAX_OF_A_KIND:
            kept.append(warning)
    return kept + [
        Notice(code, f"The same goes for {count - _MAX_OF_A_KIND:,} more columns.")
        for code, count in seen.items()
        if count > _MAX_OF_A_KIND
    ]
