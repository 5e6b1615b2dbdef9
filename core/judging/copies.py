"""Rows that are copies of one another, as after a load that ran twice, or after oversampling."""

import numpy as np

from core.remembering.memory import fingerprints
from core.studying.ids import MOST_FLAGS
from core.table import Indices, Mask, Table, Target

CHANCE = 0.1  # a row that independent columns would give this often is alike by nature
MOST_DISAGREEMENT = 0.25  # of the labels of alike rows, as a share of that of any two rows
FEW_COPIES = 4


def find_copies(table: Table, target: Target) -> Indices | None:
    """Number the rows so that copies, and no others, share a number. None if there are none."""
    if len(np.unique(table.values[:, 0])) == len(table.values):  # quicker, and often enough to tell
        return None
    _, first, alike, sizes = np.unique(fingerprints(table), True, True, True)
    repeated = np.flatnonzero(sizes > 1)
    is_copied = np.zeros(len(sizes), bool)
    is_copied[repeated] = _are_unlikely(table, first[repeated], sizes[repeated])
    last = np.empty_like(first)
    last[alike] = np.arange(len(alike))
    if not is_copied.any() or _disagree(target, first[is_copied], last[is_copied]):
        return None
    return np.where(is_copied[alike], first[alike], np.arange(len(alike)))


def _are_unlikely(table: Table, rows: Indices, sizes: Indices) -> Mask:
    """Whether chance fails to explain that each of these rows is there so many times."""
    height = len(table.values)
    expected, is_one_id = np.full(len(rows), float(height)), np.zeros(len(rows), bool)
    for column, cells in zip(table.columns, table.values.T, strict=True) if len(rows) else ():
        _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        own = counts[codes[rows]]
        if column.kind == "text":  # two people seldom write the same, and many only a stock phrase
            own = np.where(own > FEW_COPIES, own, 0)
        expected *= own / height
        # An id that decides all other cells of its many rows recurs, and will again.
        is_one_id |= (column.categories > MOST_FLAGS) & (own == sizes) & (sizes > FEW_COPIES)
    return (expected < CHANCE) & ~is_one_id


def _disagree(target: Target, first: Indices, last: Indices) -> bool:
    """Whether pairs of alike rows often have different labels, as copies do not."""
    _, counts = np.unique(target.values, return_counts=True)
    by_chance = 1 - np.sum((counts / counts.sum()) ** 2)
    return bool(
        np.mean(target.values[first] != target.values[last]) > MOST_DISAGREEMENT * by_chance
    )
