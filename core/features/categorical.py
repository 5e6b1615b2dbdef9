"""High-cardinality columns (ids): which columns are ids, and which ids get an embedding.

There is one leave-one-out test, for categories, numeric codes and holidays alike: whether the other
rows with a row's value predict the residual that an additive model leaves in that row.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.features.dates import DAY, HOLIDAYS, PAYDAYS, TWO_YEARS, read_calendar
from core.features.ridge import totals
from core.table import MAX_ONE_HOT_CATEGORIES, Array, Column, Indices, Table, Target

MIN_CODES = 10
# The z-scores that it takes to show an effect. Few columns of numbers are codes.
SURE_ID, SURE_HOLIDAY, SURE_CODE = 2.0, 3.0, 5.0
MIN_CODE_SHARE = 0.008
MATTERS = 0.02  # the share from which a new id has an RMSE 1% above that of a known one

MAX_EMBEDDINGS = 2048  # for a column; every step moves them all
FEW_ROWS, MANY_ROWS = 8, 48  # that an id needs, with evidence of an interaction and without
EVIDENCE = 0.03


class Id(NamedTuple):
    column: int
    share: float  # of the residual variance, the part between values; 0 if not significant
    holiday: int = 0  # for a date, the row of the calendar that serves as its code


class Levels(NamedTuple):
    """The distinct values of a column."""

    keys: Array  # rising
    slots: Indices  # each row's index among them; one past the last if it is missing
    counts: Array  # the rows of each slot, but 0 for the missing

    @classmethod
    def of(cls, cells: Array | Indices) -> Levels:
        keys, slots, rows = np.unique(cells, return_inverse=True, return_counts=True)
        keys = keys[~np.isnan(keys)]
        return cls(
            np.asarray(keys, float), slots, np.append(rows[: len(keys)], 0).astype(np.float32)
        )

    def means(self, values: Array) -> Array:
        return totals(self.slots, values, len(self.counts))[:, :-1] / self.counts[:-1]


def may_be_id(column: Column, cells: Array) -> bool:
    if column.kind == "number" and not column.exposure:
        return _whole(cells[:99]) and _whole(cells)
    return column.categories > MAX_ONE_HOT_CATEGORIES


def find_ids(table: Table, residuals: Array) -> Iterator[Id]:
    """Categories are yielded even if they show no effect, as they may still interact."""
    for j, (column, cells) in enumerate(zip(table.columns, table.values.T, strict=True)):
        if column.kind == "date":
            yield from _holidays(j, cells, residuals)
        elif may_be_id(column, cells) and len((levels := Levels.of(cells)).keys):
            if column.kind == "category":
                share, z = _between(levels, residuals)
                yield Id(j, share * (z > SURE_ID))
            elif share := _as_code(levels, residuals):
                yield Id(j, share)


def is_unordered(codes: Array, t: Array) -> bool:
    """Whether neighbouring codes have next to nothing in common, so that bins would fit noise."""
    levels = Levels.of(codes)
    return _between_neighbours(levels, t) < 0.15 * _between(levels, t)[0]


def tells_apart(cells: Indices, coarser: Array, target: Target) -> float:
    """Return the share of the target's variance within a `coarser` column that `cells` explain."""
    _, codes, counts = np.unique(target.values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[None, codes] / len(codes)
    levels = Levels.of(np.nan_to_num(coarser, nan=np.inf))
    share, z = _between(Levels.of(cells), ranks - levels.means(ranks)[:, levels.slots])
    return share * (z > SURE_CODE)


def _as_code(levels: Levels, residuals: Array) -> float:
    """A number's share as a code. What neighbours have in common is a curve, and does not count."""
    if not MIN_CODES <= len(levels.keys) < 0.8 * levels.counts.sum():
        return 0.0
    share, z = _between(levels, residuals)
    own = share - max(_between_neighbours(levels, residuals), 0)
    return share if own >= MIN_CODE_SHARE and z * own >= SURE_CODE * share else 0.0


def _holidays(column: int, seconds: Array, residuals: Array) -> Iterator[Id]:
    """Test calendar codes on daily means, as what a day's rows share need not recur."""
    days = Levels.of(np.floor(seconds / DAY).clip(-1e9, 1e9))
    if len(days.keys) >= MIN_CODES:
        daily = days.means(residuals)
        for row in HOLIDAYS if np.ptp(days.keys) >= TWO_YEARS else PAYDAYS:
            share, z = _between(Levels.of(read_calendar(row, DAY * days.keys)), daily)
            if z > SURE_HOLIDAY:
                yield Id(column, share * _variance(daily) / _variance(residuals), row)


def _between(levels: Levels, residuals: Array) -> tuple[float, float]:
    """Return the share of the residuals' variance that lies between values, and its z-score.

    Its estimate is the mean product of a row's residual and that of another row with its value.
    """
    n, squares = levels.counts, residuals * residuals
    sums, own, fourths = (totals(levels.slots, x, len(n)) for x in (residuals, squares, squares**2))
    weights = (n > 1) / np.maximum(n, 1)
    pairs = float(((sums**2 - own) @ weights).sum())
    noise = float(np.sqrt(2 * max(((own**2 - fourths) @ weights**2).sum(), 0)))
    variance = pairs / max(float(n * (n - 1) @ weights), 1)
    return variance / _variance(residuals), pairs / (noise + 1e-12)


def _between_neighbours(levels: Levels, residuals: Array) -> float:
    """Return the share of the residuals' variance that neighbouring values have in common."""
    means, weights = levels.means(residuals), np.minimum(levels.counts[1:-1], levels.counts[:-2])
    alike = (means[:, 1:] * means[:, :-1]).sum(axis=0) @ weights / weights.sum()
    return float(alike) / _variance(residuals)


def _variance(residuals: Array) -> float:
    return float((residuals * residuals).sum(axis=0).mean()) + 1e-12


def _whole(cells: Array) -> bool:
    return not ((np.abs(cells - np.rint(cells)) > 0) | (np.abs(cells) > 2**53)).any()


class EmbeddedColumn(NamedTuple):
    column: int
    keys: Array  # the values that have an embedding of their own; the others share one


def choose_embedding(
    found: Id, ids: Levels, residuals: Array, others: Array
) -> EmbeddedColumn | None:
    """Embed the frequent values of an id, and the rarer ones too if it interacts with `others`."""
    interacts = _interaction(ids, residuals, others) > EVIDENCE
    commonest = np.argsort(-ids.counts, kind="stable")[:MAX_EMBEDDINGS]
    chosen = np.sort(commonest[ids.counts[commonest] >= (FEW_ROWS if interacts else MANY_ROWS)])
    if interacts or (found.share > 0.02 and ids.counts[chosen].sum() > 0.2 * len(ids.slots)):
        return EmbeddedColumn(found.column, ids.keys[chosen])
    return None


def _interaction(ids: Levels, residuals: Array, inputs: Array) -> float:
    """Return the share of the residuals that a slope for each id would explain, beyond chance."""
    rows = np.flatnonzero(ids.counts[ids.slots] >= FEW_ROWS)
    if not len(rows) * len(inputs):
        return 0.0
    covered = len(rows) / len(ids.slots)
    rows = rows[ids.slots[rows].argsort()][:20_000]
    _, starts, n = np.unique(ids.slots[rows], return_index=True, return_counts=True)

    def per_id(x: Array) -> Array:
        return np.add.reduceat(x, starts, axis=-1)

    def centred(x: Array) -> Array:
        return np.asarray(x - (per_id(x) / n).astype(np.float32).repeat(n, axis=-1))

    x, r = centred(inputs.take(rows, axis=1)), centred(residuals[:4].take(rows, axis=1))
    chance = n / np.maximum(n - 1, 1)
    excess = np.sum([per_id(p) ** 2 - chance * per_id(p * p) for p in (x * e for e in r)], axis=0)
    excess /= per_id(x * x) + 1e-3
    gains = excess.sum(axis=1) - 3 * np.linalg.norm(excess, axis=1)
    return covered * float(gains.clip(0).sum() / ((r * r).sum() + 1e-12))
