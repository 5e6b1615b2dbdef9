"""How the cells of each column are spread, in a few numbers whatever the size of the table.

A number falls between marks, and so does a text, by its length. Categories take the bins in turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from core.table import UNSEEN, Array, Indices, Table

MARKS = 20
BEYOND = MARKS  # the bin of what is past the last mark, or is an unseen category
GAPS = BEYOND + 1
BINS = GAPS + 1


@dataclass(frozen=True, slots=True)
class Histograms:
    marks: Annotated[Array, "columns", MARKS]  # cells, from the least to the greatest
    counts: Annotated[Indices, "columns", BINS]
    typical: Annotated[Array, "columns"]  # the median, or the commonest category; 0 if none
    novelty: Annotated[Array, "columns"]  # the share of new cells that may well be BEYOND

    def gaps(self, column: int) -> tuple[int, int]:
        """Return how many of a column's cells are gaps, and how many cells it has."""
        counts = self.counts[column].tolist()
        return counts[GAPS], sum(counts)


def fit_histograms(table: Table, time: str | None = None) -> Histograms:
    marks, novelty = np.zeros((len(table.columns), MARKS)), np.zeros(len(table.columns))
    for j, (column, cells) in enumerate(zip(table.columns, _known(table), strict=True)):
        if not len(cells):
            continue
        values, counts = np.unique(cells, return_counts=True)
        # A value that fills the column gets two marks or more, but leaves some for the rest.
        reach = np.minimum(counts, len(cells) // 8 + 1).cumsum()
        places = np.linspace(1, max(int(reach[-1]), MARKS), MARKS).clip(max=reach[-1])
        marks[j] = values[reach.searchsorted(places)]
        if column.kind == "date" or column.name == time:  # time goes on
            novelty[j] = 1
        elif column.kind == "category":  # Good and Turing: as many are new as were seen just once
            novelty[j] = np.count_nonzero(counts == 1) / len(cells)
    return count(table, marks, novelty)


def count(table: Table, marks: Array, novelty: Array) -> Histograms:
    """Count a table's cells into the bins of these marks."""
    counts, typical = np.zeros((len(marks), BINS), np.int32), np.zeros(len(marks))
    for j, (cells, edges) in enumerate(zip(_known(table), _edges(marks), strict=True)):
        counts[j, GAPS] = len(table.values) - len(cells)
        if not len(cells):
            continue
        if table.columns[j].kind == "category":
            codes = cells.astype(np.intp)
            counts[j] += np.bincount(np.where(codes == UNSEEN, BEYOND, codes % MARKS), None, BINS)
            typical[j] = np.bincount(codes - UNSEEN).argmax() + UNSEEN
        else:
            cells.sort()
            counts[j, :GAPS] = np.diff([0, *cells.searchsorted(edges, "right"), len(cells)])
            typical[j] = cells[len(cells) // 2]
    return Histograms(marks, counts, typical, novelty)


def _known(table: Table) -> Iterator[Array]:
    """Yield a copy of each column without its gaps. A text stands as its length."""
    lengths = np.fromiter(map(len, table.texts), float)
    for column, cells in zip(table.columns, table.values.T, strict=True):
        known = cells[~np.isnan(cells)]
        yield lengths[known.astype(np.intp)] if column.kind == "text" else known


@np.errstate(over="ignore")
def _edges(marks: Array) -> Array:
    """Bins end just above their marks. A repeated mark gets a bin to itself, and the first none.

    The slack keeps a value in its bin when it comes back rounded to single precision.
    """
    slack = np.abs(marks) * 2e-7 + np.diff(marks[:, [1, -2]] * 1e-5) + np.finfo(float).tiny
    below = np.column_stack([marks[:, :-1] == marks[:, 1:], np.zeros(len(marks), bool)])
    below[:, 0] = True
    return np.asarray(np.sort(np.where(below, marks - slack, marks + slack)))
