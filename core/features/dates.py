"""Calendar features of a date."""

from functools import cache

import numpy as np

from core.table import Array, Indices

DAY = 86_400.0
CYCLE = 146_097  # the days of 400 years, after which weekdays and leap years repeat
PARTS = 4  # the numbers that are derived from a date
TREND, DAY_OF_MONTH, DAY_OF_YEAR = 0, 3, 4  # among a date itself and those numbers
CALENDAR = range(1, PARTS + 1)
PAYDAYS, HOLIDAYS = (1,), (3, 4, 5)  # rows of the calendar that serve as codes
TWO_YEARS = 700  # days, about


def parts(seconds: Array) -> Array:
    """Map (dates, rows) to the times of day, then the days of the week, the month and the year."""
    return np.vstack([seconds % DAY, *read_calendar(slice(PARTS - 1), seconds)])


def read_calendar(rows: int | slice, seconds: Array) -> Array:
    days = np.floor(seconds / DAY) % CYCLE
    return np.asarray(calendar()[rows].take(np.fmax(days, 0).astype(np.intp), axis=-1) + 0 * days)


@cache
def calendar() -> Indices:
    """For each day of the cycle from 1970: its place in its week, its month and its year.

    Then three codes that fix holidays: 25 December, the fourth Thursday of November, and the last
    Monday of May are one of each.
    """
    days = np.arange(CYCLE).astype("datetime64[D]")
    months, years = days.astype("datetime64[M]"), days.astype("datetime64[Y]")
    weekday = (np.arange(CYCLE) + 3) % 7  # 1970 began on a Thursday
    ends = months + np.timedelta64(1, "M")
    day, left, month = (x.astype(int) for x in (days - months, ends - days, months - years))
    holidays = day, day // 7 * 7 + weekday, (left - 1) // 7 * 7 + weekday
    places = weekday, day, (days - years).astype(int)
    return np.array([*places, *(35 * month + each for each in holidays)], np.int16)
