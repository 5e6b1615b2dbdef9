"""What a fit learns from: one matrix of typed columns, and a target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
Indices = NDArray[np.integer]
Kind = Literal["number", "category", "date", "time", "text"]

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

    def take(self, rows: Indices | NDArray[np.bool_] | slice) -> "Table":
        return replace(self, values=self.values[rows])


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


@dataclass(frozen=True, slots=True)
class Target:
    """One class index, or one number when `classes` is 0, for each row."""

    values: Array | Indices
    classes: int = 0
    weights: Array | None = None
    groups: Indices | None = None  # rows of one group stay in one fold

    def take(self, rows: Indices | NDArray[np.bool_] | slice) -> "Target":
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        return Target(self.values[rows], self.classes, weights, groups)
