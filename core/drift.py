"""Drift detection: whether new rows are distributed like those of training.

A column has drifted when the change is both statistically significant and large enough to matter.
The first keeps small samples from raising false alarms, and the second huge ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import asin, log, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from core.profile import EDGES, MISSING_BIN, OVERFLOW_BIN, Histograms, Profile, count_cells
from core.table import Array, Column, Indices, Mask, Table

FALSE_ALARMS = 0.03  # the chance that rows like those of training have anything flagged
MIN_DISTANCE = 0.06  # about that of a bell curve moved by a sixth of its standard deviation
BETWEEN_REFERENCES = 0.75  # of the distance between references; real predictions lie between
SPARSE_BINS = 1.2  # the most by which bins of few cells inflate the G statistic
ROWS_PER_BIN = 5
MAX_NEW_ROWS = 3  # for each row of training; more would only magnify a small table's accidents
ORDERED_TESTS = 5  # the G test, and level and spread in both directions; categories have one

FAR_MORE_MISSING = 0.5  # Cohen's h: from none to 6% of the rows, from 5% to 21%, from 50% to 74%
MISSING_BY_CHANCE = 0.001


class Shift(NamedTuple):
    """How two sets of histograms differ. Each array has one value for each column."""

    before: Histograms
    now: Histograms
    distance: Array  # Hellinger distance: 0 for the same distribution, 1 for no overlap
    drifted: Mask


def drift(profile: Profile, table: Table, predictions: Table) -> tuple[Shift, Shift]:
    """Return the shift of the columns, and that of the predictions from their nearest reference."""
    chance = FALSE_ALARMS / (len(table.columns) + 1)
    now = count_cells(predictions, profile.references[0])
    return column_drift(profile, table), prediction_drift(
        profile, predictions.columns[0], now, chance
    )


def column_drift(profile: Profile, table: Table) -> Shift:
    return histogram_drift(profile, table.columns, count_cells(table, profile.columns))


def histogram_drift(
    profile: Profile, columns: Sequence[Column], now: Histograms, false_alarms: float = FALSE_ALARMS
) -> Shift:
    """Compare with the training rows, or with all rows, labelled or not, if those are nearer."""
    chance = false_alarms / (len(columns) + 1)
    references = filter(None, [profile.columns, profile.whole])
    shifts = (_compare(before, now, columns, chance, MIN_DISTANCE) for before in references)
    return min(shifts, key=lambda each: (each.drifted.sum(), each.distance.sum()))


def prediction_drift(
    profile: Profile, column: Column, now: Histograms, false_alarms: float
) -> Shift:
    """Compare the histogram of a `prediction_table` with the nearest of the references."""
    counts = np.array([reference.counts for reference in profile.references])
    least = max(MIN_DISTANCE, BETWEEN_REFERENCES * float(_distance(counts, counts[0]).max()))
    shifts = (_compare(before, now, [column], false_alarms, least) for before in profile.references)
    return min(shifts, key=lambda each: (each.drifted.item(), each.distance.item()))


def spread_as_before(profile: Profile, table: Table) -> Table | None:
    """Quantile-map each drifted column back to its training distribution. None if none drifted."""
    change, cells, rng = column_drift(profile, table), table.values.copy(), np.random.default_rng(0)
    before, bins = change.before, change.before.counts.shape[1]
    for j in np.flatnonzero(change.drifted & (before.novelty < 1)):
        if (kind := table.columns[j].kind) != "text":
            values = np.arange(bins, dtype=float)
            if kind != "category":
                values[:EDGES] = before.edges[j]
            values[[OVERFLOW_BIN, MISSING_BIN]] = np.nan
            ranks = np.lexsort([rng.random(len(cells)), cells[:, j]]).argsort() + 0.5
            cells[:, j] = values[
                _shares(before.counts[j]).cumsum().searchsorted(ranks / len(cells))
            ]
    return replace(table, values=cells) if change.drifted.any() else None


def too_many_missing(missing: int, rows: int, usual_missing: int, usual_rows: int) -> bool:
    """Whether a column has far more missing values than in training, and more than by chance."""
    share, usual = missing / rows, (usual_missing + 0.5) / (usual_rows + 1)  # never 0 or 1
    if 2 * (asin(sqrt(share)) - asin(sqrt(usual))) < FAR_MORE_MISSING:
        return False
    pairs = (share, usual), (1 - share, 1 - usual)
    divergence = sum(seen * log(seen / expected) for seen, expected in pairs if seen)
    return rows * divergence > -log(MISSING_BY_CHANCE)  # Chernoff's bound


def _compare(
    before: Histograms, now: Histograms, columns: Sequence[Column], chance: float, least: float
) -> Shift:
    old = _expected(before, now)
    new = _shares(now.counts) * min(now.counts[0].sum(), MAX_NEW_ROWS * old[0].sum())
    old, new = _pooled(old, new)
    distance = _distance(old, new)
    mix, ranks = _mix(old, new), _level_and_spread(old[:, :MISSING_BIN], new[:, :MISSING_BIN])
    beyond_chance = np.where(
        [column.kind == "category" for column in columns],
        mix > -NormalDist().inv_cdf(chance),
        np.maximum(mix, ranks) > -NormalDist().inv_cdf(chance / ORDERED_TESTS),
    )
    return Shift(before, now, distance, beyond_chance & (distance >= least))


def _pooled(old: Array, new: Array) -> tuple[Array, Array]:
    """Pool categories at random, until there are rows enough for each bin."""
    bins, most = old.shape[1] - 2, max(EDGES, int(min(old[0].sum(), new[0].sum())) // ROWS_PER_BIN)
    if bins <= most:
        return old, new
    pools = np.r_[:most, np.random.default_rng(0).integers(most, size=bins - most), most, most + 1]
    pooling = np.eye(most + 2)[pools]
    return old @ pooling, new @ pooling


def _distance(old: Array | Indices, new: Array | Indices) -> Array:
    """The Hellinger distance between counts."""
    differences = np.sqrt(_shares(old)) - np.sqrt(_shares(new))
    return np.asarray(np.linalg.norm(differences, axis=-1) / sqrt(2))


def _expected(before: Histograms, now: Histograms) -> Array:
    """Training's counts, allowing for the new categories or later dates that were expected."""
    novel = np.minimum(before.novelty, _shares(now.counts[:, :MISSING_BIN])[:, -1])
    counts = before.counts.astype(float)
    moved = counts[:, :OVERFLOW_BIN] * novel[:, None]
    counts[:, :OVERFLOW_BIN] -= moved
    counts[:, OVERFLOW_BIN] += moved.sum(axis=1)
    return counts


def _mix(old: Array, new: Array) -> Array:
    """The G test of two sets of counts, as a normal deviate by Wilson and Hilferty's cube root."""
    pooled = _shares(old + new)
    both = np.stack([old, new])
    ratios = np.divide(_shares(both), pooled, out=np.ones_like(both), where=both > 0)
    g = 2 * (both * np.log(ratios)).sum(axis=(0, 2))
    freedom = np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1)
    variance = 2 / (9 * freedom)
    root = np.cbrt(g / SPARSE_BINS / freedom)
    return np.asarray((root - 1 + variance) / np.sqrt(variance))


def _level_and_spread(old: Array, new: Array) -> Array:
    """The greater deviate of Wilcoxon's and Mood's rank tests, which see more in few rows.

    With ranks from -1 to 1, a bin scores its mean of the first and second Legendre polynomials.
    """
    pooled = _shares(old + new)
    top = 2 * pooled.cumsum(axis=1) - 1
    bottom = top - 2 * pooled
    level = sqrt(3) / 2 * (bottom + top)
    spread = sqrt(5) / 2 * (bottom**2 + bottom * top + top**2 - 1)
    change = (np.stack([level, spread]) * (_shares(new) - _shares(old))).sum(axis=2)
    n, m = old.sum(axis=1), new.sum(axis=1)
    return np.asarray(np.abs(change).max(axis=0) * np.sqrt(n * m / np.maximum(n + m, 1)))


def _shares(counts: Array | Indices) -> Array:
    return np.asarray(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1))
