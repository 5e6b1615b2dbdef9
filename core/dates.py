"""What a calendar says of a date."""

from functools import cache

import numpy as np

from core.table import Array, Indices

DAY = 86_400.0
CYCLE = 146_097  # the days of 400 years, after which weekdays and leap years repeat
FARTHEST_SECOND = 1e15
PARTS = 4


def parts(seconds: Array) -> Array:
    """Map (dates, rows) to the times of day, then the days of the week, the month and the year."""
    days, time = np.divmod(seconds.clip(-FARTHEST_SECOND, FARTHEST_SECOND), DAY)
    day = np.fmax(days % CYCLE, 0).astype(np.intp)
    return np.vstack([time, *(calendar().take(day, axis=1) + 0 * time)])  # a gap stays NaN


@cache
def calendar() -> Indices:
    """For each day of the cycle from 1970, its place in its week, its month and its year."""
    days = np.arange(CYCLE).astype("datetime64[D]")
    weekdays = (np.arange(CYCLE) + 3) % 7  # 1970 began on a Thursday
    since = [(days - days.astype(f"datetime64[{unit}]")).astype(int) for unit in "MY"]
    return np.array([weekdays, *since], np.int16)
