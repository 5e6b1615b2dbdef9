"""Dates as people write them, read as seconds since 1970. One with no offset is taken as UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from app.tables.cells.spelling import Cell, fold

EARLIEST, _LATEST = -62_135_596_800, 253_402_300_799  # the years 1 to 9999
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
} | {"q1": 1, "q2": 4, "q3": 7, "q4": 10}
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.+Z-]{2,30})?")
_FORMS = [
    re.compile(form + _CLOCK)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark){_YEAR}",
        # 1.2.10 is a version, so a short year needs a day and a month of two digits each.
        rf"(?=.*\d{{4}}|\d\d\.\d\d)(?P<first>\d\d?)(?P<mark>\.) ?(?P<next>\d\d?)\. ?{_YEAR}",
        rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH}[-/, ]{{0,2}}{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY}[-, ]{{1,2}}{_YEAR}",
        rf"{_MONTH}[- ](?P<year>\d{{4}})",
        r"(?P<year>\d{4})[- ]?(?P<month>[a-z]{3,9}|q\d)",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    )
]


class Moment(NamedTuple):
    """A date read with its day first and with its month first; None where that cannot be."""

    day_first: float | None
    month_first: float | None
    mark: str = ""  # what parts the day from the month, where their order is open


def moment(cell: Cell) -> Moment | None:
    if isinstance(cell, str) and _ISO.fullmatch(cell):  # the usual spelling, read much faster
        with suppress(ValueError):
            stamp = datetime.fromisoformat(cell)
            seconds: float | None = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
            return Moment(seconds, seconds)
    spelled = fold(cell)
    match = len(spelled) <= 60 and next(filter(None, (f.fullmatch(spelled) for f in _FORMS)), None)
    if not match:
        return None
    parts = match.groupdict("")
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["next"])
        read = Moment(_seconds(parts, second, first), _seconds(parts, first, second), parts["mark"])
    else:
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"], 0)
        seconds = _seconds(parts, month, int(parts.get("day", 1)))
        read = Moment(seconds, seconds)
    return None if read[:2] == (None, None) else read


def iso(seconds: float) -> str:
    within_calendar = min(max(seconds, EARLIEST), _LATEST)
    stamp = (_EPOCH + timedelta(seconds=within_calendar)).replace(tzinfo=None)
    return stamp.isoformat(timespec="seconds").removesuffix("T00:00:00")


def _seconds(parts: dict[str, str], month: int, day: int) -> float | None:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        stamp = datetime(year, month, day, hour, int(parts["minute"] or 0), tzinfo=UTC)
    except ValueError:
        return None
    offset = 3600 * int(parts["hours"] or 0) + 60 * int(parts["minutes"] or 0)
    seconds = stamp.timestamp() + (offset if parts["sign"] == "-" else -offset)
    return (int(seconds) * 10**6 + round(float(parts["second"] or 0) * 1e6)) / 1e6
