"""Cross-validation folds: stratified, with groups and duplicate rows kept together."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from core.config import Config
from core.table import MAX_ONE_HOT_CATEGORIES, Indices, Key, Mask, Table, Target, row_hashes

MIN_ROWS_TO_HOLD_OUT = 20

# A row that independent columns would give this often is no duplicate.
MAX_EXPECTED_DUPLICATES = 0.1
MAX_DISAGREEMENT = 0.25  # of the labels of alike rows, as a share of that of any two rows
FEW_DUPLICATES = 4


class Fold(NamedTuple):
    """One member's training and validation rows, each in random order."""

    train: Indices
    held_out: Indices


def assign_folds(rows: Indices, target: Target, folds: int) -> Indices:
    """Return each row's fold, of `folds` or a multiple, given the rows in random order.

    Groups and duplicates stay whole, and folds are stratified by class, or by the target's value.
    """
    # Rows to a fold; to validate on more would only cost time.
    enough = min(10_000, 2**21 // max(target.classes, 1))
    count = folds * ceil(max(len(rows) // enough, 1) / folds)
    groups = _joined(target.groups, target.duplicates)
    if groups is None:
        return _stratified(rows, target, count)
    _, first, group = np.unique(groups[rows], return_index=True, return_inverse=True)
    fold_of_row = np.empty(len(rows), np.int32)
    fold_of_row[rows] = _stratified(first.argsort(), target.take(rows[first]), count)[group]
    return fold_of_row


def _stratified(rows: Indices, target: Target, count: int) -> Indices:
    fold_of_row = np.empty(len(rows), np.int32)
    fold_of_row[rows[target.values[rows].argsort(kind="stable")]] = (
        np.arange(1, len(rows) + 1) % count
    )
    if target.classes:  # the only row of a class is never held out
        classes = target.values.astype(int)
        fold_of_row[np.bincount(classes)[classes] == 1] = -1
    return fold_of_row


def _joined(groups: Indices | None, duplicates: Indices | None) -> Indices | None:
    """Merge groups that share a duplicate row."""
    if groups is None or duplicates is None:
        return duplicates if groups is None else groups
    least = np.full(duplicates.max() + 1, groups.max())
    np.minimum.at(least, duplicates, groups)
    joined = np.arange(groups.max() + 1)
    np.minimum.at(joined, groups, least[duplicates])
    return np.asarray(joined[groups])


def cross_validation_folds(rows: Indices, fold_of_row: Indices, config: Config) -> list[Fold]:
    """Return at most one fold for each member."""
    everything, fold_of_row = [Fold(rows, rows[:0])], fold_of_row[rows]
    if not config.folds or len(rows) < MIN_ROWS_TO_HOLD_OUT:
        return everything
    folds = (Fold(rows[fold_of_row != k], rows[fold_of_row == k]) for k in range(config.members))
    return [fold for fold in folds if len(fold.train) and len(fold.held_out)] or everything


def groups_of(ids: Key) -> Indices:
    """Number the ids. A row without one is a group of its own."""
    _, groups = np.unique(ids.values, return_inverse=True)
    return np.where(np.isnan(ids.values), len(groups) + np.arange(len(groups)), groups)


def find_duplicates(table: Table, target: Target) -> Indices | None:
    """Number the rows so that duplicates, and no others, share a number. None if there are none."""
    if len(np.unique(table.values[:, 0])) == len(table.values):  # quicker, and often enough to tell
        return None
    _, first, alike, sizes = np.unique(row_hashes(table), True, True, True)
    repeated = np.flatnonzero(sizes > 1)
    is_duplicate = np.zeros(len(sizes), bool)
    is_duplicate[repeated] = _are_unlikely(table, first[repeated], sizes[repeated])
    last = np.empty_like(first)
    last[alike] = np.arange(len(alike))
    if not is_duplicate.any() or _disagree(target, first[is_duplicate], last[is_duplicate]):
        return None
    return np.where(is_duplicate[alike], first[alike], np.arange(len(alike)))


def _are_unlikely(table: Table, rows: Indices, sizes: Indices) -> Mask:
    """Whether chance fails to explain that each of these rows is there so many times."""
    height = len(table.values)
    expected, is_one_id = np.full(len(rows), float(height)), np.zeros(len(rows), bool)
    for column, cells in zip(table.columns, table.values.T, strict=True) if len(rows) else ():
        _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        own = counts[codes[rows]]
        if column.kind == "text":  # two people seldom write the same, and many only a stock phrase
            own = np.where(own > FEW_DUPLICATES, own, 0)
        expected *= own / height
        # An id that decides all other cells of its many rows recurs, and will again.
        is_one_id |= (
            (column.categories > MAX_ONE_HOT_CATEGORIES) & (own == sizes) & (sizes > FEW_DUPLICATES)
        )
    return (expected < MAX_EXPECTED_DUPLICATES) & ~is_one_id


def _disagree(target: Target, first: Indices, last: Indices) -> bool:
    """Whether equal rows often have different labels, as real duplicates do not."""
    _, counts = np.unique(target.values, return_counts=True)
    by_chance = 1 - np.sum((counts / counts.sum()) ** 2)
    return bool(np.mean(target.values[first] != target.values[last]) > MAX_DISAGREEMENT * by_chance)


def stratified_sample(table: Table, target: Target, size: int) -> tuple[Table, Target]:
    """Sample about so many rows. Rare classes keep more of theirs, and weights make up for that."""
    classes = target.values.astype(np.intp) if target.classes else np.zeros(len(table.values), int)
    counts = np.maximum(np.bincount(classes), 1)
    by_class = np.maximum(size / len(classes), size / (4 * len(counts)) / counts).clip(max=1)
    chances = by_class[classes]
    kept = np.random.default_rng(0).random(len(classes)) < chances
    return table.take(kept), replace(target, weights=target.shares() / chances).take(kept)
