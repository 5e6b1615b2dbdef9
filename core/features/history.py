"""What a forecaster stores of its series, so that a row's forecast depends on that row alone."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from core.features.steps import Step
from core.table import Array, Column, Indices, Table, row_hashes


class Place(NamedTuple):
    """Where some rows lie in a history."""

    series: Indices  # -1 for an unknown one
    ahead: Indices  # in steps after the last; a forecast has 1 to the horizon


@dataclass(frozen=True, slots=True)
class History:
    """Each series' lag features for every step of the horizon, as worked out in training.

    Arrays by series have one row more, the mean of all, which explanations use for a mix of
    columns that names no series.
    """

    step: Step
    last_time: float
    time: int  # the column of the time
    key_columns: Annotated[Indices, "key"]  # those that name a series
    known_columns: Annotated[Indices, "known"]
    keys: Annotated[Array, "series", "key"]  # in the order of their hashes
    hashes: Annotated[Indices, "series"]
    constants: Annotated[Array, "rows", "static"]  # columns that never change within a series
    usual_known: Annotated[Array, "rows", "known"]  # recent means, or the commonest categories
    centre: Annotated[Array, "rows", "horizon"]
    scale: Annotated[Array, "rows", "horizon"]
    features: Annotated[Array, "rows", "horizon", "features"]
    naive: Annotated[Array, "rows", "horizon"]  # the seasonal naive forecast
    naive_error: Annotated[Array, "rows"]  # its mean absolute error in the past, as MASE needs
    recent: Annotated[Array, "series", "recent"]  # the last values, to draw
    backtest: Annotated[Array, "series", "tested"]  # the forecast of the last of those
    floor: float
    spread: float = 1.0  # by which the backtest widens the quantiles around the median

    @property
    def horizon(self) -> int:
        return int(self.centre.shape[1])

    def times(self, first: int, last: int) -> Array:
        """Those of these steps ahead, both included; 0 is the last of the history."""
        origin = self.step.index_of(np.array([self.last_time]))
        return self.step.time_of(origin + np.arange(first, last + 1))

    def locate(self, cells: Array) -> Place:
        hashes = key_hashes(cells[:, self.key_columns])
        series = self.hashes.searchsorted(hashes)
        series[self.hashes.take(series, mode="clip") != hashes] = -1
        times = np.nan_to_num(cells[:, self.time], nan=self.last_time).clip(-1e15, 1e15)
        steps = self.step.index_of(np.append(times, self.last_time))
        return Place(series, steps[:-1] - steps[-1])

    def index(self, cells: Array) -> tuple[Indices, Indices]:
        """Return where these rows lie in the arrays by series and step."""
        series, ahead = self.locate(cells)
        return series, ahead.clip(1, self.horizon) - 1

    def inputs(self, cells: Array, index: tuple[Indices, Indices]) -> Array:
        series, ahead = index
        cells = cells.astype(float)
        cells[:, self.time] = self.times(1, self.horizon)[ahead]
        lagged = self.constants[series], self.usual_known[series], self.features[index]
        return with_lags(cells, self.known_columns, *lagged)

    def rows(self, columns: tuple[Column, ...], series: Indices) -> Table:
        """Return the rows of these series over the whole horizon, with known columns as usual."""
        cells = np.full((len(series), self.horizon, len(columns)), np.nan)
        cells[..., self.key_columns] = self.keys[series, None]
        cells[..., self.known_columns] = self.usual_known[series, None]
        cells[..., self.time] = self.times(1, self.horizon)
        return Table(columns, cells.reshape(-1, len(columns)))


def with_lags(
    cells: Array, known_columns: Indices, constants: Array, usual_known: Array, features: Array
) -> Array:
    """Return what the network reads: a row, its series' constants, and changes in known columns."""
    known = np.where(np.isnan(cells[:, known_columns]), usual_known, cells[:, known_columns])
    inputs = np.hstack([cells, constants, known - usual_known, features])
    inputs[:, known_columns] = known
    return inputs


def key_hashes(keys: Array) -> Indices:
    return row_hashes(Table((Column(""),) * keys.shape[1], keys))
