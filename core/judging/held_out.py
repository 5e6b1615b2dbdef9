"""Answers for rows that were not learnt from, and how those rows were chosen."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from core.calibration import fit_errors
from core.inputs.encoding import unit_of
from core.learning.folds import MIN_ROWS_TO_HOLD_OUT
from core.learning.learn import Learnt
from core.model import Model
from core.table import Array, Indices, Target

Split = Literal["random", "time", "group"]


class HeldOut(NamedTuple):
    split: Split | None  # None if nothing could be held out, and these rows were learnt
    column: str | None  # of the times, or of the ids
    rows: Indices  # of the table
    answers: Array  # (rows, classes) probabilities, or numbers
    guesses: Array  # the baseline's answers

    def take(self, some: Indices) -> HeldOut:
        return self._replace(
            rows=self.rows[some], answers=self.answers[some], guesses=self.guesses[some]
        )


def own_rows(learnt: Learnt, target: Target) -> HeldOut:
    """Return what a model's members answered for the rows that each held out."""
    found = learnt.rows, learnt.answers, guesses(target, len(learnt.rows))
    if not learnt.validated:
        return HeldOut(None, None, *found)
    if target.groups is None or target.ids is None:
        return HeldOut("random", None, *found)
    return HeldOut("group", target.ids.name, *found)


def with_errors(model: Model, held: HeldOut, target: Target) -> Model:
    if target.classes:
        return model
    # A few rows are learnt by heart, so only the baseline's errors say anything of the next.
    answers = held.guesses if len(target.values) < MIN_ROWS_TO_HOLD_OUT else held.answers
    return replace(model, errors=fit_errors(answers, target.values[held.rows]))


def guesses(known: Target, rows: int) -> Array:
    """Return the class frequencies or the mean of what is `known`, as answers for so many rows."""
    if known.classes:
        return np.broadcast_to(known.class_shares(), (rows, known.classes))
    unit = unit_of(float(np.abs(known.values).max()))
    y = known.values / unit
    return np.full(rows, np.clip(known.shares() @ y, y.min(), y.max()) * unit)
