"""A profile of the training table: histograms for drift, and background data for explanations.

It holds no row. Predictions here are (rows, classes) probabilities, or one number for each row.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.random import Generator

from core.table import UNSEEN, Array, Column, Indices, Mask, Table, Target, join, row_hashes

EDGES = 20
MAX_BINS, MAX_COUNTS = 1024, 2**17  # for a column, and for all
OVERFLOW_BIN = -2  # past the last edge, or an unseen category
MISSING_BIN = -1

SAMPLED_ROWS, SAMPLED_CELLS = 20_000, 2**23
PREDICTED_ROWS = 2048
BACKGROUND_CELLS = 210  # a row's explanation costs twice as many predictions
MIN_BACKGROUND_ROWS, MAX_BACKGROUND_ROWS = 3, 16
SHUFFLES = 16

Predictor = Callable[[Table], Array]

BITS_PER_ROW = 16  # so one new row in sixteen is a false positive, and is merely not used
MAX_BITS = 2**23


@dataclass(frozen=True, slots=True)
class Histograms:
    """One for each column: by quantile bins, by a text's length, or by category."""

    edges: Annotated[Array, "columns", EDGES]  # quantiles, from the least to the greatest
    counts: Annotated[Indices, "columns", "bins"]
    typical: Annotated[Array, "columns"]  # the median, or the commonest category; 0 if none
    novelty: Annotated[Array, "columns"]  # the share of new cells that is expected to overflow

    def missing(self, column: int) -> tuple[int, int]:
        """Return how many of a column's cells are missing, and how many cells it has."""
        counts = self.counts[column].tolist()
        return counts[MISSING_BIN], sum(counts)


def fit_histograms(table: Table, growing: Collection[int] = ()) -> Histograms:
    """`growing` are the columns whose values are expected to go on past their last."""
    edges, novelty = np.zeros((len(table.columns), EDGES)), np.zeros(len(table.columns))
    for j, (column, cells) in enumerate(zip(table.columns, _known(table), strict=True)):
        if not len(cells):
            continue
        values, counts = np.unique(cells, return_counts=True)
        # A value that fills the column gets two edges or more, but leaves some for the rest.
        reach = np.minimum(counts, len(cells) // 8 + 1).cumsum()
        places = np.linspace(1, max(int(reach[-1]), EDGES), EDGES).clip(max=reach[-1])
        edges[j] = values[reach.searchsorted(places)]
        if j in growing:
            novelty[j] = 1
        elif column.kind == "category":  # the Good-Turing estimate of the share of unseen values
            novelty[j] = np.count_nonzero(counts == 1) / len(cells)
    categories = max(column.categories for column in table.columns)
    bins = max(EDGES, min(categories, MAX_BINS, MAX_COUNTS // len(table.columns)))
    return count_cells(
        table, Histograms(edges, np.empty((0, bins + 2), np.int32), novelty, novelty)
    )


def count_cells(table: Table, like: Histograms) -> Histograms:
    """Count a table's cells into the bins of other histograms."""
    bins = like.counts.shape[1] - 2
    counts, typical = np.zeros((len(like.edges), bins + 2), np.int32), np.zeros(len(like.edges))
    for j, (cells, edges) in enumerate(zip(_known(table), _edges(like.edges), strict=True)):
        counts[j, MISSING_BIN] = len(table.values) - len(cells)
        if not len(cells):
            continue
        if table.columns[j].kind == "category":
            codes = cells.astype(np.intp)
            counts[j] += np.bincount(np.where(codes == UNSEEN, bins, codes % bins), None, bins + 2)
            typical[j] = np.bincount(codes - UNSEEN).argmax() + UNSEEN
        else:
            cells.sort()
            ends = cells.searchsorted(edges, "right")
            counts[j, :EDGES] = np.diff(ends, prepend=0)
            counts[j, OVERFLOW_BIN] = len(cells) - ends[-1]
            typical[j] = cells[len(cells) // 2]
    return replace(like, counts=counts, typical=typical)


def _known(table: Table) -> Iterator[Array]:
    """Yield a copy of each column without its missing values. A text stands as its length."""
    lengths = np.fromiter(map(len, table.texts), float)
    for column, cells in zip(table.columns, table.values.T, strict=True):
        known = cells[~np.isnan(cells)]
        yield lengths[known.astype(np.intp)] if column.kind == "text" else known


@np.errstate(over="ignore")
def _edges(edges: Array) -> Array:
    """Return where bins end: just above their edges. A repeated edge gets a bin to itself.

    The slack keeps a value in its bin when it comes back rounded to single precision.
    """
    slack = np.abs(edges) * 2e-7 + np.diff(edges[:, [1, -2]] * 1e-5) + np.finfo(float).tiny
    below = np.column_stack([edges[:, :-1] == edges[:, 1:], np.zeros(len(edges), bool)])
    below[:, 0] = True
    return np.asarray(np.sort(np.where(below, edges - slack, edges + slack)))


@dataclass(frozen=True, slots=True)
class Profile:
    columns: Histograms
    positive: int  # of two classes, the one whose probability is profiled
    references: tuple[Histograms, ...]  # of what predictions for new rows may look like
    background_cells: Annotated[Array, "rows", "columns"]
    background_missing: Annotated[Indices, "rows", "columns"]  # apart, as a file holds no NaN
    whole: Histograms | None = None  # of the columns with the rows that had no label, if any

    @property
    def background(self) -> Array:
        """The background data of Shapley values: a few made-up rows, typical of the table."""
        return np.where(self.background_missing, np.nan, self.background_cells)

    @property
    def trials(self) -> int:
        """The most predictions that explaining one row takes."""
        return 2 * self.background_cells.size

    def suits(self, columns: Sequence[Column], classes: int) -> bool:
        """Whether this could be the profile of such a model, as a file's need not be."""
        cells = np.vstack([self.background, self.columns.typical])
        coded = np.array([column.kind == "category" for column in columns])
        codes, counts = cells[:, coded], np.array([column.categories for column in columns])
        predictions = [reference.typical.item() for reference in self.references]
        return bool(
            MIN_BACKGROUND_ROWS <= len(self.background) <= MAX_BACKGROUND_ROWS
            and self.background_missing[:, [column.kind == "text" for column in columns]].all()
            and not ((codes < UNSEEN) | (codes >= counts[coded])).any()
            and self.columns.counts.any(axis=1).all()
            and all(each.counts.shape[1] >= EDGES + 2 for each in (self.columns, *self.references))
            and (not self.whole or self.whole.counts.shape == self.columns.counts.shape)
            and self.positive < 2
            and predictions
            and (classes < 3 or np.isin(predictions, range(classes)).all())
        )


def fit_profile(
    predictor: Predictor,
    table: Table,
    target: Target,
    held_out: Array,
    rng: Generator,
    whole: Table | None = None,
) -> Profile:
    """Profile a table, with three references for the distribution of future predictions.

    In-sample predictions are too confident, and lack unseen ids. Out-of-fold ones, `held_out`, come
    from single members and so are noisier. Real ones lie somewhere between.
    """
    rows, columns = table.values.shape
    size = min(rows, SAMPLED_ROWS, SAMPLED_CELLS // columns)
    sample = table.take(rng.choice(rows, size, replace=False))
    own = sample.take(slice(PREDICTED_ROWS))
    in_sample, references = predictor(own), [held_out[:SAMPLED_ROWS]]
    if (once := _seen_once(own, table)).any():
        references.append(predictor(replace(own, values=np.where(once, UNSEEN, own.values))))
    background = _background(predictor, sample, mean_of(in_sample), rng)
    references += (
        [predictor(whole.take(slice(None, None, len(whole.values) // PREDICTED_ROWS + 1)))]
        if whole
        else []
    )
    tables = [prediction_table(each, target.positive) for each in [in_sample, *references]]
    bins = fit_histograms(join(tables))
    histograms = fit_histograms(sample, _growing(table, target))
    return Profile(
        histograms,
        target.positive,
        tuple(count_cells(each, bins) for each in tables),
        np.nan_to_num(background),
        np.isnan(background).astype(np.int32),
        count_cells(whole, histograms) if whole else None,
    )


def mean_of(predictions: Array) -> Array:
    """Divide first, as a sum might overflow."""
    return np.asarray((predictions.astype(float) / len(predictions)).sum(axis=0))


def prediction_table(predictions: Array, positive: int) -> Table:
    """One column: the number, the probability of `positive`, or of many classes the likeliest."""
    classes = predictions.shape[1] if predictions.ndim == 2 else 0
    cells: Array | Indices = predictions
    if classes:
        cells = predictions.argmax(axis=1) if classes > 2 else predictions[:, positive]
    return Table((prediction_column(classes),), cells[:, None].astype(float))


def prediction_column(classes: int) -> Column:
    return Column("", "category", classes) if classes > 2 else Column("")


def _growing(table: Table, target: Target) -> list[int]:
    """Dates, the time, and running numbers, such as those of invoices."""
    time = target.times and target.times.name
    return [
        j
        for j, (column, cells) in enumerate(zip(table.columns, table.values.T, strict=True))
        if column.kind == "date"
        or column.name == time
        or (column.kind == "number" and _runs(cells))
    ]


def _runs(cells: Array) -> bool:
    """Whether this is a running number: whole, and in the order of the rows or nearly unbroken."""
    if np.nansum(cells[:99] % 1) or len(values := np.unique(known := cells[~np.isnan(cells)])) < 2:
        return False
    steps = np.diff(known)
    is_sorted = min(np.mean(steps < 0), np.mean(steps > 0)) < 0.05
    is_dense = values[-1] / 2 - values[0] / 2 < len(values)
    return bool(len(values) > max(len(known) / 10, 50) and (is_sorted or is_dense))


def _seen_once(part: Table, table: Table) -> Mask:
    """Which cells hold a category that would be unseen if the table lacked their row."""
    once = np.zeros(part.values.shape, bool)
    for j, column in enumerate(table.columns):
        if column.kind == "category":
            codes = table.values[:, j]
            counts = np.bincount(codes[codes >= 0].astype(np.intp))
            once[:, j] = np.isin(part.values[:, j], np.flatnonzero(counts == 1))
    return once


@np.errstate(over="ignore")
def _background(predictor: Predictor, sample: Table, mean: Array, rng: Generator) -> Array:
    """Make background rows from each column's quantiles, shuffled apart, with no texts.

    Of several shuffles, keep the one whose mean prediction is nearest to that of the real rows.
    """
    rows, columns = sample.values.shape
    size = min(max(BACKGROUND_CELLS // columns, MIN_BACKGROUND_ROWS), MAX_BACKGROUND_ROWS)
    quantiles = np.sort(sample.values, axis=0)[(2 * np.arange(size) + 1) * rows // (2 * size)]
    quantiles[:, [column.kind == "text" for column in sample.columns]] = np.nan
    shuffles = rng.permuted(np.tile(quantiles[:, None], (1, SHUFFLES, 1)), axis=0)
    predictions = predictor(Table(sample.columns, shuffles.reshape(-1, columns)))
    misses = mean_of(predictions.reshape(size, SHUFFLES, -1)) - mean
    return np.array(shuffles[:, np.abs(misses).sum(axis=1).argmin()])


@dataclass(frozen=True, slots=True)
class RowFilter:
    bits: Annotated[Indices, "words"]  # a Bloom filter of the rows' cells, without their labels
    last_time: float | None = None

    def __post_init__(self) -> None:
        if not len(self.bits):
            raise ValueError("A filter needs some bits.")

    def includes(self, table: Table) -> Mask:
        bits = np.unpackbits(self.bits.view(np.uint8)).view(np.bool_)
        return bits[row_hashes(table) % len(bits)]


def fit_row_filter(table: Table, target: Target) -> RowFilter:
    bits = np.zeros(min(64 + BITS_PER_ROW * len(table.values) // 64 * 64, MAX_BITS), np.bool_)
    bits[row_hashes(table) % len(bits)] = True
    last_time = float(np.fmax.reduce(target.times.values)) if target.times else np.nan
    return RowFilter(np.packbits(bits).view(np.uint64), None if np.isnan(last_time) else last_time)
