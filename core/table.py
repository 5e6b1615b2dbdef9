"""What a fit learns from: one matrix of typed columns, and a target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]
Kind = Literal["number", "category", "date", "time", "text"]

LARGEST = float(np.finfo(np.float64).max)
UNSEEN = -1  # the code of a category that training never met


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind = "number"
    categories: int = 0
    exposure: bool = False  # a positive number that multiplies the expected amount


@dataclass(frozen=True, slots=True)
class Table:
    """Cells as a (rows, columns) matrix, finite but for NaN, which is a gap.

    A date is seconds since 1970, and a time is seconds since midnight. A category is its code,
    counted from 0, commonest first. A text is its place in `texts`, which all columns share.
    """

    columns: tuple[Column, ...]
    values: Array
    texts: Sequence[str] = ()

    def take(self, rows: Indices | Mask | slice) -> Table:
        return replace(self, values=self.values[rows])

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
    """A column that rows are held out by, whether or not it is one of the table's."""

    name: str
    values: Array


@dataclass(frozen=True, slots=True)
class Target:
    """One class index, or one number when `classes` is 0, for each row."""

    values: Array | Indices
    classes: int = 0
    weights: Array | None = None
    groups: Indices | None = None  # of `ids`; rows of one group stay in one fold
    positive: int = 1  # of two classes, the one that metrics speak of
    class_weights: Array | None = None  # one a class; they steer the learning, and no metric
    times: Key | None = None  # when each row came about
    ids: Key | None = None  # whose row it is
    copies: Indices | None = None  # rows with one number are copies, and stay in one fold too
    ignored: Table | None = None  # columns that the model may not read, but that may be the id

    def take(self, rows: Indices | Mask | slice) -> Target:
        return replace(
            self,
            values=self.values[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=self.times and Key(self.times.name, self.times.values[rows]),
            ids=self.ids and Key(self.ids.name, self.ids.values[rows]),
            copies=None if self.copies is None else self.copies[rows],
            ignored=self.ignored and self.ignored.take(rows),
        )

    def shares(self) -> Array:
        """Return each row's part of the whole weight."""
        weights = np.ones(len(self.values)) if self.weights is None else self.weights
        weights = weights / weights.max()  # lest their sum overflow
        return np.asarray(weights / weights.sum())

    def class_shares(self) -> Array:
        return np.asarray(np.bincount(self.values.astype(np.intp), self.shares(), self.classes))
