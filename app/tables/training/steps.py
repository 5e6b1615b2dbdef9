"""Finding the step of a table's times, and naming it."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from app.errors import BadInput
from core.features.dates import DAY
from core.features.steps import HOUR, WEEK, YEAR, Step
from core.table import Array

MONTH = YEAR / 12
UNITS = {"s": 1, "min": 60, "hour": HOUR, "day": DAY, "week": WEEK, "month": MONTH}
UNITS |= {"quarter": 3 * MONTH, "year": YEAR}
SYNONYMS = {"sec": "s", "second": "s", "minute": "min", "h": "hour", "d": "day", "w": "week"}
BUSINESS_DAY = "business day"
MONDAY = 4 * DAY  # the first since 1970
ON_GRID = 0.98  # the share of times that must lie near a step's label
_STEP = re.compile(r"([1-9]\d{0,5})? ?([a-z]+?)s?")


def find_step(times: Array, is_date: bool) -> Step | None:
    """The grid that these distinct, sorted times lie on, if there is one."""
    if len(times) < 2:
        return None
    for step in _candidates(times) if is_date else _of_numbers(times):
        is_near = np.abs(times - step.time_of(step.index_of(times))) <= step.slack
        if is_near.mean() >= ON_GRID:
            return _without_days_off(step, times) if is_date and step.length == DAY else step
    return None


def named_step(name: str, found: Step | None, is_date: bool) -> Step:
    """The step that a caller asks for. It keeps the table's own labels if it is the table's own."""
    if found and name_of(found) == name:
        return found
    parts = _STEP.fullmatch(name.strip().lower())
    if name == BUSINESS_DAY and is_date:
        return Step(DAY, weekmask="1111100")
    if not (is_date and parts and (unit := UNITS.get(SYNONYMS.get(parts[2], parts[2])))):
        raise BadInput(
            "invalid_option",
            "`step` needs a column of dates, and is hour, day, business day, week, month, quarter, "
            "year, or a length such as 15min.",
        )
    length = int(parts[1] or 1) * unit
    if found and length < 1.05 * found.length:
        if length < 0.95 * found.length:
            detail = f"`step` is shorter than the table's own, which is {name_of(found)}."
            raise BadInput("invalid_option", detail)
        return found
    if unit >= MONTH:
        return Step(length, months=round(length / MONTH))
    return Step(length, MONDAY if unit == WEEK else 0.0)


def name_of(step: Step) -> str:
    if not step.is_date:
        return "year" if step.length == 1 and 1500 < step.offset < 2500 else f"{step.length:g}"
    if step.weekmask:
        return BUSINESS_DAY
    units = {name: size for name, size in UNITS.items() if (size >= MONTH) == bool(step.months)}
    whole = (name for name in reversed(units) if round(step.length / units[name], 6) % 1 == 0)
    count = step.length / units[unit := next(whole, "s")]
    return unit if round(count, 6) == 1 else f"{count:g}{unit}"


def _candidates(times: Array) -> Iterator[Step]:
    """The commonest gap first, and then the shortest, as a sparse table skips most steps."""
    gaps, last = np.diff(times), float(times[-1])
    # Clock changes, and months, make long gaps uneven.
    gaps = np.where(gaps > 0.9 * DAY, np.round(gaps / DAY) * DAY, np.maximum(np.round(gaps), 1))
    if (gaps % WEEK).any():
        gaps = np.where(gaps >= 26 * DAY, np.round(gaps / MONTH) * MONTH, gaps)
    sizes, counts = np.unique(gaps, return_counts=True)
    for length in dict.fromkeys([sizes[counts.argmax()].item(), sizes[0].item()]):
        if length % DAY and length >= MONTH:
            yield _monthly(round(length / MONTH), last)
        elif length >= 60 or counts.max() > len(gaps) / 2:  # any times lie on a grid of seconds
            slack = 2 * DAY if length >= WEEK else min(length / 10, 2 * HOUR)
            if length >= DAY or counts[sizes == length] > len(gaps) / 2:
                yield Step(length, last % length, slack)


def _monthly(months: int, last: float) -> Step:
    """Labelled as the last time is: from the start of its month, or near its end from the next."""
    grid = Step(MONTH, months=1)
    month = grid.index_of(np.array([last + 4 * DAY]))
    offset = last - grid.time_of(month).item()
    return Step(months * MONTH, offset, 5 * DAY, months, int(month[0]) % months)


def _of_numbers(times: Array) -> Iterator[Step]:
    length = float(np.diff(times).min())
    if np.ptp(times) / length < 100 * len(times):
        yield Step(length, float(times[-1]), length / 10, is_date=False)


def _without_days_off(step: Step, times: Array) -> Step:
    """Weekdays that never occur in weeks on end, as on an exchange, are no steps."""
    counts = np.bincount((step.index_of(times) + 3) % 7, minlength=7)
    if counts.all() or np.count_nonzero(counts >= 4) < 5:
        return step
    return replace(step, weekmask="".join("1" if count else "0" for count in counts))
