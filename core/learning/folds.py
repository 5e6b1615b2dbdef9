"""Dealing rows into the parts that members hold out."""

from math import ceil
from typing import NamedTuple

import numpy as np

from core.recipe import Recipe
from core.table import Indices, Target

MIN_ROWS_TO_HOLD_OUT = 20


class Fold(NamedTuple):
    """One member's rows, each part in random order."""

    learnt: Indices
    held_out: Indices


def deal(rows: Indices, target: Target, folds: int) -> Indices:
    """Return each row's part, of `folds` parts or a multiple, given the rows in random order.

    Groups stay whole. Without groups, every part gets its share of each class or range of values.
    """
    enough = min(10_000, 2**21 // max(target.classes, 1))  # to hold out more would only cost
    count = folds * ceil(max(len(rows) // enough, 1) / folds)
    part = np.empty(len(rows), np.int32)
    if target.groups is not None:
        _, first, group = np.unique(target.groups[rows], return_index=True, return_inverse=True)
        part[rows] = first.argsort().argsort()[group] % count
        return part
    part[rows[target.values[rows].argsort(kind="stable")]] = np.arange(1, len(rows) + 1) % count
    if target.classes:  # the only row of a class must be learnt
        classes = target.values.astype(int)
        part[np.bincount(classes)[classes] == 1] = -1
    return part


def split(rows: Indices, part: Indices, recipe: Recipe) -> list[Fold]:
    """Return at most one fold for each member."""
    everything, part = [Fold(rows, rows[:0])], part[rows]
    if not recipe.folds or len(rows) < MIN_ROWS_TO_HOLD_OUT:
        return everything
    dealt = (Fold(rows[part != k], rows[part == k]) for k in range(recipe.members))
    return [fold for fold in dealt if len(fold.learnt) and len(fold.held_out)] or everything
