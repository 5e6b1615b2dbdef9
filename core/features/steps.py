"""The time grid of a forecast: its step, and the seasons that go with that step."""

from dataclasses import dataclass

import numpy as np

from core.features.dates import DAY
from core.table import Array, Indices

HOUR, WEEK, YEAR = DAY / 24, 7 * DAY, 365.2425 * DAY


@dataclass(frozen=True, slots=True)
class Step:
    """Numbers the times of a table. Step k is labelled `offset` after the start of its period."""

    length: float  # in seconds, or in the unit of a time that is a plain number
    offset: float = 0.0  # negative for month ends, which count from the start of the next
    slack: float = 0.0  # how early a time may be for its label, as clock changes make it
    months: int = 0  # if set, steps are so many calendar months, and `length` is their mean
    first_month: int = 0  # of a year, where such steps begin
    weekmask: str = ""  # if set, steps are the days of these weekdays, such as 1111100
    is_date: bool = True

    def index_of(self, times: Array) -> Indices:
        shifted = times - self.offset + self.slack
        if not (self.months or self.weekmask):
            return np.floor(shifted / self.length).astype(np.int64)
        days = np.floor(shifted / DAY).astype(np.int64).astype("datetime64[D]")
        if self.weekmask:  # a day off belongs to the working day before it
            ends = days + np.timedelta64(1, "D")
            return np.asarray(np.busday_count(self._first_day, ends, self.weekmask) - 1)
        return (days.astype("datetime64[M]").astype(np.int64) - self.first_month) // self.months

    def time_of(self, indices: Indices) -> Array:
        if self.weekmask:
            days = np.busday_offset(self._first_day, indices, weekmask=self.weekmask)
        elif self.months:
            days = (indices * self.months + self.first_month).astype("datetime64[M]")
        else:
            return indices * self.length + self.offset
        return np.asarray(days.astype("datetime64[D]").astype(np.int64) * DAY + self.offset)

    @property
    def seasons(self) -> tuple[float, ...]:
        """In steps, the shortest first: the day and the week, or the week and the year."""
        if self.weekmask:
            days = self.weekmask.count("1")
            return days, days * YEAR / WEEK
        periods = [period / self.length for period in (DAY, WEEK, YEAR)] if self.is_date else []
        return tuple(period for period in periods if period > 1.9)[:2]

    @property
    def season(self) -> int:
        """The lag of the seasonal naive forecast."""
        return round(self.seasons[0]) if self.seasons else 1

    @property
    def period(self) -> int:
        """The steps over which a level is measured."""
        return max(self.season, 4)

    @property
    def _first_day(self) -> np.datetime64:
        """A working day before any table's."""
        return np.busday_offset(np.datetime64("0001-01-01"), 0, "forward", self.weekmask)
