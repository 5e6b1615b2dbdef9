"""What a model remembers of its training table: how cells and answers were spread, and no row.

Answers are (rows, classes) probabilities, or one number for each row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.random import Generator

from core.remembering.histograms import MARKS, Histograms, count, fit_histograms
from core.table import UNSEEN, Array, Column, Indices, Mask, Table, Target, join

SAMPLED_ROWS, SAMPLED_CELLS = 20_000, 2**23
ANSWERED_ROWS = 2048
STAND_IN_CELLS = 210  # a row's explanation costs twice as many predictions
FEWEST_STAND_INS, MOST_STAND_INS = 3, 16
SHUFFLES = 16

Answer = Callable[[Table], Array]


@dataclass(frozen=True, slots=True)
class Profile:
    columns: Histograms
    positive: int  # of two classes, the one whose probability is the answer
    accounts: tuple[Histograms, ...]  # of what new rows' answers may look like, in the same bins
    stand_in_cells: Annotated[Array, "stand-ins", "columns"]
    stand_in_gaps: Annotated[Indices, "stand-ins", "columns"]  # apart, as a file holds no NaN
    whole: Histograms | None = None  # of the columns with the rows that had no label, if any

    @property
    def stand_ins(self) -> Array:
        """A few made-up rows that together are typical of the table."""
        return np.where(self.stand_in_gaps, np.nan, self.stand_in_cells)

    @property
    def trials(self) -> int:
        """The most predictions that explaining one row takes."""
        return 2 * self.stand_in_cells.size

    def suits(self, columns: Sequence[Column], classes: int) -> bool:
        """Whether this could be the profile of such a model, as a file's need not be."""
        cells = np.vstack([self.stand_ins, self.columns.typical])
        coded = np.array([column.kind == "category" for column in columns])
        codes, counts = cells[:, coded], np.array([column.categories for column in columns])
        answers = [account.typical.item() for account in self.accounts]
        return bool(
            FEWEST_STAND_INS <= len(self.stand_ins) <= MOST_STAND_INS
            and self.stand_in_gaps[:, [column.kind == "text" for column in columns]].all()
            and not ((codes < UNSEEN) | (codes >= counts[coded])).any()
            and self.columns.counts.any(axis=1).all()
            and all(each.counts.shape[1] >= MARKS + 2 for each in (self.columns, *self.accounts))
            and (not self.whole or self.whole.counts.shape == self.columns.counts.shape)
            and self.positive < 2
            and answers
            and (classes < 3 or np.isin(answers, range(classes)).all())
        )


def fit_profile(
    answer: Answer,
    table: Table,
    target: Target,
    held_out: Array,
    rng: Generator,
    whole: Table | None = None,
) -> Profile:
    """Nothing in training shows just how new rows will be answered, so three accounts are kept.

    The model is surer of its own rows than of new ones. Those also bring unseen ids. And the
    members, whose answers for rows that they did not learn are `held_out`, are less steady alone.
    """
    rows, columns = table.values.shape
    size = min(rows, SAMPLED_ROWS, SAMPLED_CELLS // columns)
    sample = table.take(rng.choice(rows, size, replace=False))
    own = sample.take(slice(ANSWERED_ROWS))
    learnt, accounts = answer(own), [held_out[:SAMPLED_ROWS]]
    if (once := _seen_once(own, table)).any():
        accounts.append(answer(replace(own, values=np.where(once, UNSEEN, own.values))))
    stand_ins = _stand_ins(answer, sample, mean_of(learnt), rng)
    accounts += (
        [answer(whole.take(slice(None, None, len(whole.values) // ANSWERED_ROWS + 1)))]
        if whole
        else []
    )
    told = [answer_table(each, target.positive) for each in [learnt, *accounts]]
    bins = fit_histograms(join(told))
    histograms = fit_histograms(sample, _growing(table, target))
    return Profile(
        histograms,
        target.positive,
        tuple(count(each, bins) for each in told),
        np.nan_to_num(stand_ins),
        np.isnan(stand_ins).astype(np.int32),
        count(whole, histograms) if whole else None,
    )


def mean_of(answers: Array) -> Array:
    return np.asarray((answers.astype(float) / len(answers)).sum(axis=0))  # a sum might overflow


def answer_table(answers: Array, positive: int) -> Table:
    """One column: the number, the probability of `positive`, or of many classes the likeliest."""
    if answers.ndim == 2 and (classes := answers.shape[1]) > 2:
        return Table((Column("", "category", classes),), answers.argmax(axis=1)[:, None] * 1.0)
    numbers = answers if answers.ndim == 1 else answers[:, positive]
    return Table((Column(""),), numbers[:, None].astype(float))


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
    """Whether whole numbers are given out in turn: in the order of the rows, or with few gaps."""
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
def _stand_ins(answer: Answer, sample: Table, mean: Array, rng: Generator) -> Array:
    """Shuffle each column's quantiles apart, and leave out texts.

    Of several shuffles, keep the one whose mean answer is nearest to that of the real rows.
    """
    rows, columns = sample.values.shape
    size = min(max(STAND_IN_CELLS // columns, FEWEST_STAND_INS), MOST_STAND_INS)
    quantiles = np.sort(sample.values, axis=0)[(2 * np.arange(size) + 1) * rows // (2 * size)]
    quantiles[:, [column.kind == "text" for column in sample.columns]] = np.nan
    shuffles = rng.permuted(np.tile(quantiles[:, None], (1, SHUFFLES, 1)), axis=0)
    answers = answer(Table(sample.columns, shuffles.reshape(-1, columns)))
    misses = mean_of(answers.reshape(size, SHUFFLES, -1)) - mean
    return np.array(shuffles[:, np.abs(misses).sum(axis=1).argmin()])
