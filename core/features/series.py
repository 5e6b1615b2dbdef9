"""From a table in long form to series on a time grid, and from windows of those to examples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.features.history import key_hashes, with_lags
from core.features.lags import Lagged, Panel, Timeline, Windows, lag_features
from core.features.steps import Step
from core.table import LARGEST, Array, Column, Indices, Table, Target

MIN_CELLS, CELLS_PER_ROW = 2**25, 8  # of the grid; steps that are older than it holds are dropped
SAMPLED_CELLS, SAMPLED_SERIES = 2**22, 4_000


class SeriesSpec(NamedTuple):
    """How a table is series. Its columns that are neither the time nor keys are known ahead."""

    horizon: int
    step: Step
    time: int
    keys: tuple[int, ...] = ()
    static: Table | None = None  # further columns, which never change within a series
    absent_is_zero: bool = False
    sums: bool = False  # whether the rows of one step add up; or else they are averaged


@dataclass(frozen=True)
class Series:
    spec: SeriesSpec
    columns: tuple[Column, ...]
    first: int  # the number of the first step
    keys: Array  # (series, key columns), in the order of their hashes
    hashes: Indices
    values: Array  # (series, steps); NaN where missing
    known_columns: Indices
    known: list[Array]  # (series, steps) for each of them
    constants: Table  # a row for each series
    floor: float

    @property
    def steps(self) -> int:
        return int(self.values.shape[1])

    def sample(self, rng: Generator) -> Sample:
        """As many series as a training needs."""
        most = min(SAMPLED_SERIES, SAMPLED_CELLS // self.steps + 1)
        return Sample.of(self, np.sort(rng.permutation(len(self.keys))[:most]))


class Examples(NamedTuple):
    inputs: Table
    lagged: Lagged
    actual: Array


@dataclass(frozen=True)
class Sample:
    """Some series, ready for lag features."""

    series: Series
    chosen: Indices
    panel: Panel
    known: list[Panel]
    timeline: Timeline

    @classmethod
    def of(cls, series: Series, chosen: Indices, timeline: Timeline | None = None) -> Sample:
        panel = Panel(series.values[chosen])
        known = [Panel(_filled(each[chosen])) for each in series.known]
        timeline = timeline or Timeline.of(panel, series.spec.step, series.first)
        return cls(series, chosen, panel, known, timeline)

    @property
    def spec(self) -> SeriesSpec:
        return self.series.spec

    @property
    def naive_errors(self) -> Array:
        """Each series' mean absolute change over a season, or over a step if it is too short."""
        values, errors = self.panel.values, np.zeros(len(self.chosen))
        for lag in (1, self.spec.step.season):
            changes = np.abs(values[:, lag:] - values[:, :-lag])
            counts = np.count_nonzero(~np.isnan(changes), axis=1)
            np.divide(np.nansum(changes, axis=1), counts, out=errors, where=counts > 0)
        return errors

    def known_at(self, series: Indices, steps: Indices) -> Array:
        return np.array([each.at(series, steps) for each in self.known]).reshape(-1, len(steps)).T

    def usual_known(self, series: Indices, origin: Indices) -> Array:
        """A known number's mean of late, and the commonest value of a known category."""
        usual, width = np.zeros((len(series), len(self.known))), 4 * self.spec.step.period
        for k, (j, own) in enumerate(zip(self.series.known_columns, self.known, strict=True)):
            if self.series.columns[j].kind != "category":
                usual[:, k] = np.nan_to_num(own.mean(series, origin, width))
        return usual

    def examples(self, windows: Windows) -> Examples:
        series, spec, own = self.series, self.spec, self.chosen[windows.series]
        lagged = lag_features(self.panel, self.timeline, windows)
        cells: Array = np.empty((len(own), len(series.columns)))
        cells[:, spec.keys] = series.keys[own]
        cells[:, spec.time] = spec.step.time_of(series.first + windows.target)
        cells[:, series.known_columns] = self.known_at(windows.series, windows.target)
        usual = self.usual_known(windows.series, windows.origin)
        constants = series.constants.values[own]
        cells = with_lags(cells, series.known_columns, constants, usual, lagged.features)
        columns = series.columns + series.constants.columns
        columns += (Column("lag"),) * (cells.shape[1] - len(columns))
        return Examples(
            Table(columns, cells), lagged, self.panel.at(windows.series, windows.target)
        )


def to_series(table: Table, target: Target, spec: SeriesSpec) -> Series:
    cells = table.values
    hashes, series = number_series(cells[:, spec.keys])
    steps = spec.step.index_of(cells[:, spec.time])
    most = max(MIN_CELLS, CELLS_PER_ROW * len(cells)) // len(hashes)
    first = max(int(steps.min()), int(steps.max()) - most + 1)
    shape = len(hashes), int(steps.max()) - first + 1
    # Older rows fall on the first step, so that a series that ended long ago keeps its level.
    is_cut, places = first > steps.min(), series * shape[1] + (steps - first).clip(0)
    a_row = np.empty(len(hashes), np.intp)
    a_row[series] = np.arange(len(series))
    del series, steps  # each is as large as a column

    def on_grid(values: Array | Indices, sums: bool) -> Array:
        is_known = ~np.isnan(values) if np.isnan(values).any() else slice(None)
        totals = np.bincount(places[is_known], values[is_known], shape[0] * shape[1])
        counts = np.bincount(places[is_known], minlength=len(totals))
        with np.errstate(invalid="ignore"):
            totals /= np.minimum(counts, 1, out=counts) if sums else counts
        return totals.reshape(shape)

    values = on_grid(target.values, spec.sums)
    if spec.sums and is_cut:
        values[:, 0] = on_grid(target.values, sums=False)[:, 0]
    if spec.absent_is_zero:  # but not before a series began
        values[np.isnan(values) & np.logical_or.accumulate(~np.isnan(values), axis=1)] = 0

    known_columns = np.setdiff1d(np.arange(cells.shape[1]), [spec.time, *spec.keys])
    known = [on_grid(cells[:, j], sums=False) for j in known_columns]
    for j, own in zip(known_columns, known, strict=True):
        if table.columns[j].kind == "category":  # codes have no mean
            own.ravel()[places] = cells[:, j]
    constants = (spec.static or Table((), cells[:, :0])).take(a_row)
    keys, floor = cells[a_row][:, spec.keys], 0.0 if target.values.min() >= 0 else -LARGEST
    return Series(
        spec, table.columns, first, keys, hashes, values, known_columns, known, constants, floor
    )


def number_series(keys: Array) -> tuple[Indices, Indices]:
    """Return the sorted hashes of the distinct rows of `keys`, and which of them each row has."""
    hashes = key_hashes(keys)
    distinct = np.unique(hashes)
    return distinct, distinct.searchsorted(hashes)


def _filled(known: Array) -> Array:
    """Carry each value forward, or a missing price would give away a day without a sale."""
    latest = np.maximum.accumulate(~np.isnan(known) * np.arange(known.shape[1]), axis=1)
    return np.take_along_axis(known, latest, axis=1)
