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

    Groups and copies stay whole, and every part gets its share of each class or range of values.
    """
    enough = min(10_000, 2**21 // max(target.classes, 1))  # to hold out more would only cost
    count = folds * ceil(max(len(rows) // enough, 1) / folds)
    groups = _joined(target.groups, target.copies)
    if groups is None:
        return _deal_in_turn(rows, target, count)
    _, first, group = np.unique(groups[rows], return_index=True, return_inverse=True)
    part = np.empty(len(rows), np.int32)
    part[rows] = _deal_in_turn(first.argsort(), target.take(rows[first]), count)[group]
    return part


def _deal_in_turn(rows: Indices, target: Target, count: int) -> Indices:
    part = np.empty(len(rows), np.int32)
    part[rows[target.values[rows].argsort(kind="stable")]] = np.arange(1, len(rows) + 1) % count
    if target.classes:  # the only row of a class must be learnt
        classes = target.values.astype(int)
        part[np.bincount(classes)[classes] == 1] = -1
    return part


def _joined(groups: Indices | None, copies: Indices | None) -> Indices | None:
    """A row and its copy under another id make one group of the two."""
    if groups is None or copies is None:
        return copies if groups is None else groups
    least = np.full(copies.max() + 1, groups.max())
    np.minimum.at(least, copies, groups)
    joined = np.arange(groups.max() + 1)
    np.minimum.at(joined, groups, least[copies])
    return np.asarray(joined[groups])


def split(rows: Indices, part: Indices, recipe: Recipe) -> list[Fold]:
    """Return at most one fold for each member."""
    everything, part = [Fold(rows, rows[:0])], part[rows]
    if not recipe.folds or len(rows) < MIN_ROWS_TO_HOLD_OUT:
        return everything
    dealt = (Fold(rows[part != k], rows[part == k]) for k in range(recipe.members))
    return [fold for fold in dealt if len(fold.learnt) and len(fold.held_out)] or everything
