"""Finding a column that gives the target away."""

import numpy as np

from app.tables.cells.spelling import quote
from app.tables.column import sample_rows
from core.notices import Notice
from core.table import Table, Target

_FEWEST_ROWS = 20
_MOST_ROWS = 1_000
_UNEXPLAINED = 0.005


def find_leaks(table: Table, target: Target) -> list[Notice]:
    """Sort the rows by each column: if neighbours then share their target, it tells it all."""
    rows = sample_rows(len(target.values))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS or len(table.columns) < 2:
        return []
    _, codes, counts = np.unique(target.values[rows], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    # How far apart the targets of two rows are when the rows are picked at random.
    by_chance = 1 - np.sum((counts / len(rows)) ** 2) if target.classes else 2 * ranks.var()
    if counts.max() > len(rows) - _FEWEST_ROWS // 4:
        return []

    leaks = []
    for column, values in zip(table.columns, table.values[rows].T, strict=True):
        if column.kind == "text":
            continue
        order = np.argsort(values, kind="stable")
        steps = np.diff(ranks[order])
        unavoidable = len(counts) - 1  # changes of class in a perfect sorting
        if column.kind == "category":  # the order of codes means nothing
            steps, unavoidable = steps[np.diff(np.nan_to_num(values[order], nan=-1)) == 0], 0
        apart = np.count_nonzero(steps) - unavoidable if target.classes else steps @ steps
        can_tell = 2 * len(steps) > len(rows) and (
            not target.classes or len(rows) > 2 * unavoidable
        )
        if can_tell and apart <= _UNEXPLAINED * by_chance * len(steps):
            message = (
                f"Column {quote(column.name)} gives the target away on its own. If it is not known "
                "at the time of predicting, the metrics are too good: `ignore` it."
            )
            leaks.append(Notice("target_leak", message, column.name))
    return leaks
