"""Dates, times of day and durations as people write them, all read as seconds.

A date counts from 1970, and one with no offset is taken as UTC. A time counts from midnight.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from app.tables.cells.spelling import Cell, fold, text

EARLIEST, LATEST = -62_135_596_800, 253_402_300_799  # the years 1 to 9999
DAY = 86_400
POSIX_LAST_YEAR = 2068  # the latest year that two digits stand for, unless a model has its own
_LONGEST = 70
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
    r"(?P<hour>\d\d?)(?:(?P<colon>[:.h]?)(?P<minute>[0-5]\d)"
    r"(?:(?P=colon)(?P<second>[0-5]\d(?:[.,]\d+)?))?|(?= ?[ap]| uhr)|(?<=\dt\d\d))"
    r" ?(?:(?P<half>[ap])\.? ?m\.?|uhr|h(?:rs)?)? ?(?:z|utc|[a-z]{2,3}t)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?: utc|\[[\w/+-]+\]| \([a-z ]+\))?"
)
_TIME = re.compile(f"t?{_CLOCK}")
_NAMED_TIMES = {"midnight": 0.0, "noon": DAY / 2}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_YEAR, _RECENT_YEAR = r"(?P<year>\d{4}|\d\d)", r"(?P<year>(?:19|20)\d\d)"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.+Z-]{2,30})?|\d{4}-?W\d\d(?:-?\d)?")
_DAYS = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark){_YEAR}",
    # 1.2.10 is a version, so a short year needs a day and a month of two digits each.
    rf"(?=.*\d{{4}}|\d\d\.\d\d)(?P<first>\d\d?)(?P<mark>\.) ?(?P<next>\d\d?)\. ?{_YEAR}",
    rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH}[-/, ]{{0,2}}{_YEAR}",
    rf"{_WEEKDAY}{_MONTH}[- ]{_DAY}[-, ]{{1,2}}{_YEAR}",
)
_FORMS = [
    re.compile(form)
    for form in (
        *(rf"{day}(?:(?:[t:_]| at |,? +){_CLOCK})?" for day in _DAYS),
        rf"{_RECENT_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:(?:[t_]|,? +|(?=\d{{4}})){_CLOCK})?",
        rf"{_WEEKDAY}{_MONTH} +{_DAY} {_CLOCK} (?P<year>\d{{4}})",
        r"(?P<month>[a-z]{3,9}|q\d)\.?[- ](?P<year>\d{4})",
        r"(?P<year>\d{4})[- ]?(?P<month>[a-z]{3,9}|q\d)",
        rf"{_RECENT_YEAR}[-/](?P<month>\d\d)",
    )
]

_SECONDS_IN = {
    name: seconds
    for seconds, names in {
        1e-6: "us µs",
        1e-3: "ms",
        1: "s sec second",
        60: "m min minute",
        3_600: "h hr hour",
        DAY: "d day",
        7 * DAY: "w wk week",
        365.25 * DAY / 12: "mo mon month",
        365.25 * DAY: "y yr year",
    }.items()
    for word in names.split()
    for name in ([word, f"{word}s"] if len(word) > 1 else [word])
}
_COUNT = r"\d{1,12}(?:[.,]\d{1,9})?"
_PART = re.compile(rf"({_COUNT}) ?([^\W\d_]+)\.?,? ?(?:and )?")
_SPAN = re.compile(
    rf"(?P<sign>-?)(?P<parts>(?:{_PART.pattern})*+|(?P<days>\d{{1,6}})[. ](?=\d\d:\d\d:))"
    r"(?:(?P<clock_sign>[+-]?)(?P<clock>\d{1,6}(?::[0-5]\d){1,2}(?:[.,]\d{1,9})?))?"
)
_ISO_SPAN = re.compile(rf"(-?)P((?:{_COUNT}[YMWD])*+)(?:T((?:{_COUNT}[HMS])++))?")


class Moment(NamedTuple):
    """A date read with its day first and with its month first; None where that cannot be."""

    day_first: float | None
    month_first: float | None
    mark: str = ""  # what parts the day from the month, where their order is open
    short_year: int | None = None  # the year, if it was written with two digits


class Duration(NamedTuple):
    """A length of time, with `12:30` read as hours and minutes, and as minutes and seconds."""

    hours_first: float
    minutes_first: float


def moment(cell: Cell, last_year: int = POSIX_LAST_YEAR) -> Moment | None:
    if isinstance(cell, str) and _ISO.fullmatch(cell):  # the usual spelling, read much faster
        with suppress(ValueError):
            stamp = datetime.fromisoformat(cell)
            seconds: float | None = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
            return Moment(seconds, seconds)
    if len(spelled := fold(cell)) > _LONGEST:
        return None
    if not (match := next(filter(None, (form.fullmatch(spelled) for form in _FORMS)), None)):
        return None
    parts = match.groupdict("")
    year, short_year = int(parts["year"]), None
    if len(parts["year"]) == 2:
        year, short_year = last_year - (last_year - year) % 100, year
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["next"])
        orders = _seconds(parts, year, second, first), _seconds(parts, year, first, second)
        read = Moment(*orders, parts["mark"], short_year)
    else:
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"], 0)
        seconds = _seconds(parts, year, month, int(parts.get("day", 1)))
        read = Moment(seconds, seconds, short_year=short_year)
    return None if read[:2] == (None, None) else read


def time_of_day(cell: Cell) -> float | None:
    """What the clock showed, whatever its offset. `930` and `9.30` are numbers, and give None."""
    spelled = fold(cell)
    match = _TIME.fullmatch(spelled) if len(spelled) <= _LONGEST else None
    if not match or not (match["half"] or match["colon"] in (":", "h") or spelled.endswith("uhr")):
        return _NAMED_TIMES.get(spelled)
    if match["sign"] == "-" and not match["second"]:  # 10:30-11:30 is a range
        return None
    seconds = _on_the_clock(match.groupdict(""))
    return None if seconds is None else seconds % DAY


def duration(cell: Cell) -> Duration | None:
    """Read `1:02:03`, `1h 30m`, `2 days 01:30:00` or `PT1H30M`."""
    if not 1 < len(spelled := text(cell)) <= _LONGEST:
        return None
    if standard := _ISO_SPAN.fullmatch(spelled):
        sign, days, hours = standard.groups("")
        spelled = sign + days.replace("M", "mo") + hours.lower()
    if not (span := _SPAN.fullmatch(spelled)) or not (span["parts"] or span["clock"]):
        return None
    total = DAY * float(span["days"] or 0)
    for count, unit in _PART.findall(span["parts"]):
        if unit.lower() not in _SECONDS_IN or spelled == f"{count}M":  # 3M is months, or millions
            return None
        total += _decimal(count) * _SECONDS_IN[unit.lower()]
    fields = (span["clock"] or "0:0:0").split(":")
    clock = sum(_decimal(field) * 60**place for place, field in enumerate(reversed(fields)))
    # Minus one hour is, in pandas and Python, "-1 days +23:00:00" and "-1 day, 23:00:00".
    own_sign = span["clock_sign"] or ("+" if span["parts"] and not span["days"] else span["sign"])
    total, clock = -total if span["sign"] else total, -clock if own_sign == "-" else clock
    in_hours = 60 * clock if len(fields) == 2 and fields[1].isdigit() else clock
    return Duration(total + in_hours, total + (in_hours if span["parts"] else clock))


def iso(seconds: float) -> str:
    within_calendar = min(max(seconds, EARLIEST), LATEST)
    stamp = (_EPOCH + timedelta(seconds=within_calendar)).replace(tzinfo=None)
    return stamp.isoformat(timespec="seconds").removesuffix("T00:00:00")


def _decimal(digits: str) -> float:
    return float(digits.replace(",", ".") or 0)


def _on_the_clock(parts: dict[str, str]) -> float | None:
    hour = int(parts["hour"])
    if parts["half"] and hour < 24:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    seconds = 3600 * hour + 60 * int(parts["minute"] or 0) + _decimal(parts["second"])
    return seconds if seconds <= DAY else None


def _seconds(parts: dict[str, str], year: int, month: int, day: int) -> float | None:
    try:
        seconds = int(datetime(year, month, day, tzinfo=UTC).timestamp())
    except ValueError:
        return None
    if not parts.get("hour"):
        return float(seconds)
    if (clock := _on_the_clock(parts)) is None:
        return None
    offset = 3600 * int(parts["hours"] or 0) + 60 * int(parts["minutes"] or 0)
    seconds += offset if parts["sign"] == "-" else -offset
    return (seconds * 10**6 + round(clock * 1e6)) / 1e6
