"""Which columns name things: categories with many values, numbers that are codes, and holidays.

The test is whether the rows of one value have more in common than chance would give them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.inputs.dates import DAY, HOLIDAYS, read_calendar
from core.studying.ridge import totals
from core.table import Array, Indices, Table

MOST_FLAGS = 32  # a column with more categories is one of ids
FEWEST_CODES = 10
SURE_ID, SURE_HOLIDAY, SURE_CODE = (
    2.0,
    3.0,
    5.0,
)  # the standard errors that it takes to show an effect
LEAST_CODE_SHARE = 0.008


class IdColumn(NamedTuple):
    column: int
    keys: Array  # its values, rising
    slots: Indices  # each row's place among them, or the next for a gap
    counts: Array  # the rows of each slot, but 0 for gaps
    share: float = 0.0  # of the variance that a smooth model leaves, what lies between values
    bare: bool = False  # whether it is a number whose size says nothing
    holiday: int = 0  # as a lookup has it


def candidates(table: Table) -> Iterator[IdColumn]:
    for j, column in enumerate(table.columns):
        cells = table.values[:, j]
        whole = column.kind == "number" and not column.exposure and _whole(cells[:99])
        if column.categories > MOST_FLAGS or (whole and _whole(cells)):
            ids = _tally(j, cells)
            repeats = FEWEST_CODES <= len(ids.keys) < 0.8 * ids.counts.sum()
            if repeats if whole else len(ids.keys):
                yield ids


def holidays(column: int, seconds: Array, errors: Array) -> Iterator[IdColumn]:
    """Days are judged, not rows: what the rows of one day share need not return next year."""
    days = _tally(column, np.floor(seconds / DAY))
    if len(days.keys) and days.keys[-1] > days.keys[0] + 2 * 365:
        daily = _means(days, errors)
        for row in HOLIDAYS:
            share, z = _between(_tally(column, read_calendar(row, DAY * days.keys)), daily)
            if z > SURE_HOLIDAY:
                ids = _tally(column, read_calendar(row, seconds))
                yield ids._replace(share=share * _variance(daily) / _variance(errors), holiday=row)


def judged(ids: IdColumn, kind: str, t: Array, errors: Array) -> IdColumn:
    """Measure a candidate against the targets, and the errors of a smooth model."""
    share, z = _between(ids, errors)
    if kind == "category":
        return ids._replace(share=share * (z > SURE_ID))
    # What neighbouring numbers have in common is a curve, which the network follows by itself.
    own = share - max(_neighbourly(ids, errors), 0)
    if own < LEAST_CODE_SHARE or z * own < SURE_CODE * share:
        return ids
    unordered = _neighbourly(ids, t) < 0.15 * _between(ids, t)[0]
    return ids._replace(share=share, bare=unordered and len(ids.keys) > MOST_FLAGS)


def _tally(column: int, cells: Array) -> IdColumn:
    keys, slots, rows = np.unique(cells, return_inverse=True, return_counts=True)
    keys = keys[~np.isnan(keys)]
    return IdColumn(column, keys, slots, np.append(rows[: len(keys)], 0).astype(np.float32))


def _between(ids: IdColumn, errors: Array) -> tuple[float, float]:
    """Return the share of the errors' variance that lies between values, and its z-score.

    Its estimate is the mean product of the errors of two rows with the same value.
    """
    n, squares = ids.counts, errors * errors
    sums, own, fourths = (totals(ids.slots, x, len(n)) for x in (errors, squares, squares**2))
    weights = (n > 1) / np.maximum(n, 1)
    pairs = float(((sums**2 - own) @ weights).sum())
    noise = float(np.sqrt(2 * max(((own**2 - fourths) @ weights**2).sum(), 0)))
    variance = pairs / max(float(n * (n - 1) @ weights), 1)
    return variance / _variance(errors), pairs / (noise + 1e-12)


def _neighbourly(ids: IdColumn, errors: Array) -> float:
    """Return the share of the errors' variance that neighbouring values have in common."""
    means = _means(ids, errors)
    weights = np.minimum(ids.counts[1:-1], ids.counts[:-2])
    alike = (means[:, 1:] * means[:, :-1]).sum(axis=0) @ weights / weights.sum()
    return float(alike) / _variance(errors)


def _means(ids: IdColumn, errors: Array) -> Array:
    return totals(ids.slots, errors, len(ids.counts))[:, :-1] / ids.counts[:-1]


def _variance(errors: Array) -> float:
    return float((errors * errors).sum(axis=0).mean()) + 1e-12


def _whole(cells: Array) -> bool:
    return not ((np.abs(cells - np.rint(cells)) > 0) | (np.abs(cells) > 2**53)).any()
