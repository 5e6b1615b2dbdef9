"""Answers for rows that were not learnt from, and how those rows were chosen."""

from typing import Literal, NamedTuple

import numpy as np

from core.encoding import unit_of
from core.table import Array, Indices, Target

Split = Literal["random", "time", "group"]


class HeldOut(NamedTuple):
    split: Split | None  # None if nothing could be held out, and these rows were learnt
    column: str | None  # of the times, or of the ids
    rows: Indices  # of the table
    answers: Array  # (rows, classes) probabilities, or numbers
    guesses: Array  # the baseline's answers


def guesses(known: Target, rows: int) -> Array:
    """Return the class frequencies or the mean of what is `known`, as answers for so many rows."""
    if known.classes:
        return np.broadcast_to(known.class_shares(), (rows, known.classes))
    unit = unit_of(float(np.abs(known.values).max()))
    y = known.values / unit
    return np.full(rows, np.clip(known.shares() @ y, y.min(), y.max()) * unit)
