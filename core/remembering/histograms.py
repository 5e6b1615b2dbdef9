"""How the cells of each column are spread, in a few numbers whatever the size of the table.

A number falls between marks, and so does a text, by its length. A category has a bin of its own,
unless there are more than `MOST_BINS`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from core.table import UNSEEN, Array, Indices, Table

MARKS = 20
MOST_BINS, MOST_COUNTS = 1024, 2**17  # for a column, and for all
BEYOND, GAPS = -2, -1  # the last bins: past the last mark or an unseen category, and missing


@dataclass(frozen=True, slots=True)
class Histograms:
    marks: Annotated[Array, "columns", MARKS]  # cells, from the least to the greatest
    counts: Annotated[Indices, "columns", "bins"]
    typical: Annotated[Array, "columns"]  # the median, or the commonest category; 0 if none
    novelty: Annotated[Array, "columns"]  # the share of new cells that may well be BEYOND

    def gaps(self, column: int) -> tuple[int, int]:
        """Return how many of a column's cells are gaps, and how many cells it has."""
        counts = self.counts[column].tolist()
        return counts[GAPS], sum(counts)


def fit_histograms(table: Table, growing: Collection[int] = ()) -> Histograms:
    """`growing` are the columns whose values are expected to go on past their last."""
    marks, novelty = np.zeros((len(table.columns), MARKS)), np.zeros(len(table.columns))
    for j, (column, cells) in enumerate(zip(table.columns, _known(table), strict=True)):
        if not len(cells):
            continue
        values, counts = np.unique(cells, return_counts=True)
        # A value that fills the column gets two marks or more, but leaves some for the rest.
        reach = np.minimum(counts, len(cells) // 8 + 1).cumsum()
        places = np.linspace(1, max(int(reach[-1]), MARKS), MARKS).clip(max=reach[-1])
        marks[j] = values[reach.searchsorted(places)]
        if j in growing:
            novelty[j] = 1
        elif column.kind == "category":  # Good and Turing: as many are new as were seen just once
            novelty[j] = np.count_nonzero(counts == 1) / len(cells)
    categories = max(column.categories for column in table.columns)
    bins = max(MARKS, min(categories, MOST_BINS, MOST_COUNTS // len(table.columns)))
    return count(table, Histograms(marks, np.empty((0, bins + 2), np.int32), novelty, novelty))


def count(table: Table, like: Histograms) -> Histograms:
    """Count a table's cells into the bins of other histograms."""
    bins = like.counts.shape[1] - 2
    counts, typical = np.zeros((len(like.marks), bins + 2), np.int32), np.zeros(len(like.marks))
    for j, (cells, edges) in enumerate(zip(_known(table), _edges(like.marks), strict=True)):
        counts[j, GAPS] = len(table.values) - len(cells)
        if not len(cells):
            continue
        if table.columns[j].kind == "category":
            codes = cells.astype(np.intp)
            counts[j] += np.bincount(np.where(codes == UNSEEN, bins, codes % bins), None, bins + 2)
            typical[j] = np.bincount(codes - UNSEEN).argmax() + UNSEEN
        else:
            cells.sort()
            ends = cells.searchsorted(edges, "right")
            counts[j, :MARKS], counts[j, BEYOND] = np.diff(ends, prepend=0), len(cells) - ends[-1]
            typical[j] = cells[len(cells) // 2]
    return replace(like, counts=counts, typical=typical)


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
