"""The input of a fit: one matrix of typed columns, and a target."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]
Kind = Literal["number", "category", "date", "time", "text"]

LARGEST = float(np.finfo(np.float64).max)
MAX_ONE_HOT_CATEGORIES = 32  # a column with more is one of ids
UNSEEN = -1  # the code of a category that training never met


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind = "number"
    categories: int = 0
    exposure: bool = False  # a positive number that multiplies the expected amount


@dataclass(frozen=True, slots=True)
class Table:
    """Cells as a (rows, columns) matrix, finite but for NaN, which is a missing value.

    A date is seconds since 1970, and a time is seconds since midnight. A category is its code,
    counted from 0, commonest first. A text is its place in `texts`, which all columns share.
    """

    columns: tuple[Column, ...]
    values: Array
    texts: Sequence[str] = ()

    def take(self, rows: Indices | Mask | slice) -> Table:
        return replace(self, values=self.values[rows])

    def without(self, columns: Collection[int]) -> Table:
        if not columns:
            return self
        kept = tuple(column for j, column in enumerate(self.columns) if j not in columns)
        return Table(kept, np.delete(self.values, list(columns), axis=1), self.texts)

    def compact(self) -> Table:
        """Return the table without the texts that none of its rows holds."""
        is_text = np.array([column.kind == "text" for column in self.columns]) & ~np.isnan(
            self.values
        )
        values = self.values.copy()
        places, values[is_text] = np.unique(values[is_text], return_inverse=True)
        return Table(self.columns, values, [self.texts[int(at)] for at in places.tolist()])


def join(tables: Sequence[Table]) -> Table:
    """Return the rows of tables with the same columns, one table after another."""
    values = np.concatenate([table.values for table in tables])
    texts: list[str] = []
    if any(table.texts for table in tables):
        is_text = [column.kind == "text" for column in tables[0].columns]
        row = 0
        for table in tables:
            values[row : row + len(table.values), is_text] += len(texts)
            row += len(table.values)
            texts += table.texts
    return Table(tables[0].columns, values, texts)


class Key(NamedTuple):
    """A column that rows are split by, which need not be a feature."""

    name: str
    values: Array


@dataclass(frozen=True, slots=True)
class Target:
    """The labels, with what else is known of each row. `classes` is 0 in a regression."""

    values: Array | Indices
    classes: int = 0
    weights: Array | None = None
    groups: Indices | None = None  # of `ids`; rows of one group stay in one fold
    positive: int = 1  # of two classes, the one that metrics speak of
    threshold: float | None = None  # the probability from which `positive` is predicted
    class_weights: Array | None = None  # one a class; they weigh the loss, and no metric
    times: Key | None = None  # each row's time, for the backtest
    ids: Key | None = None  # the entity that each row belongs to
    duplicates: Indices | None = None  # equal values mark duplicate rows, which share a fold
    ignored: Table | None = None  # columns that the model may not read, but that may be the id

    def take(self, rows: Indices | Mask | slice) -> Target:
        return replace(
            self,
            values=self.values[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=self.times and Key(self.times.name, self.times.values[rows]),
            ids=self.ids and Key(self.ids.name, self.ids.values[rows]),
            duplicates=None if self.duplicates is None else self.duplicates[rows],
            ignored=self.ignored and self.ignored.take(rows),
        )

    def shares(self) -> Array:
        """Return each row's part of the whole weight."""
        weights = np.ones(len(self.values)) if self.weights is None else self.weights
        weights = weights / weights.max()  # lest their sum overflow
        return np.asarray(weights / weights.sum())

    def class_shares(self) -> Array:
        return np.asarray(np.bincount(self.values.astype(np.intp), self.shares(), self.classes))


def extremes(cells: Array) -> Array:
    """Return two rows: each column's least and greatest value, or NaN if all are missing."""
    return np.stack([np.fmin.reduce(cells), np.fmax.reduce(cells)])


def unit_of(largest: Array | float) -> Array:
    """A power of two that makes values safe to square and sum, and divides without rounding."""
    return np.asarray(np.ldexp(1.0, np.frexp(largest)[1] - 1))


def row_hashes(table: Table) -> Indices:
    """Hash each row."""
    texts = np.array([crc32(text.encode(errors="replace")) for text in table.texts] + [0])
    columns = (
        texts[np.nan_to_num(cells, nan=-1).astype(int)] if column.kind == "text" else cells
        for column, cells in zip(table.columns, table.values.T, strict=True)
    )
    hashes = np.zeros(len(table.values), np.uint64)
    for cells in columns:
        hashes += np.nan_to_num(cells.astype(np.float64) + 0, nan=np.pi).view(np.uint64)
        mix(hashes)
    return hashes


def mix(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Spread each bit of these numbers over all others, in place."""
    hashes ^= hashes >> 32
    hashes *= 0x9E3779B97F4A7C15  # odd, so that no bit is lost
    hashes ^= hashes >> 29
    return hashes
