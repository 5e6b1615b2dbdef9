"""What a model remembers of its training table: how cells and answers were spread, and no row.

Answers are (rows, classes) probabilities, or one number for each row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.random import Generator

from core.remembering.histograms import Histograms, count, fit_histograms
from core.table import UNSEEN, Array, Column, Indices, Mask, Table, join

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
            and self.positive < 2
            and answers
            and (classes < 3 or np.isin(answers, range(classes)).all())
        )


def fit_profile(
    answer: Answer,
    table: Table,
    held_out: Array,
    positive: int,
    rng: Generator,
    time: str | None = None,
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
    told = [answer_table(each, positive) for each in [learnt, *accounts]]
    bins = fit_histograms(join(told))
    return Profile(
        fit_histograms(sample, time),
        positive,
        tuple(count(each, bins.marks, bins.novelty) for each in told),
        np.nan_to_num(stand_ins),
        np.isnan(stand_ins).astype(np.int32),
    )


def mean_of(answers: Array) -> Array:
    return np.asarray((answers.astype(float) / len(answers)).sum(axis=0))  # a sum might overflow


def answer_table(answers: Array, positive: int) -> Table:
    """One column: the number, the probability of `positive`, or of many classes the likeliest."""
    if answers.ndim == 2 and (classes := answers.shape[1]) > 2:
        return Table((Column("", "category", classes),), answers.argmax(axis=1)[:, None] * 1.0)
    numbers = answers if answers.ndim == 1 else answers[:, positive]
    return Table((Column(""),), numbers[:, None].astype(float))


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
