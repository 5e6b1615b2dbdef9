"""Columns of dates, as seconds since 1970."""

import re
from datetime import UTC, datetime

from app.tables.cells.amounts import settle
from app.tables.cells.spelling import Cell, fold, form, text
from app.tables.cells.times import DAY, EARLIEST, LATEST, Moment, iso, moment
from app.tables.column import RawColumn
from app.tables.schema import Feature
from core.table import Array

_EXCEL_1970 = 25_569  # the serial number of that year's first day
_EXCEL_LAST = 2_958_465  # 9999-12-31, which stands for "never"
_MAX_SECONDS = 6e9  # the year 2160: a larger count is of milliseconds, or finer
_YEARS_AHEAD = 10
_PLACEHOLDER = re.compile(r"\D*(\d)(?:\1|\D)*")  # such as 0000-00-00


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    if not forced and column.sample.instants is None and not column.may_be(moment):
        return None
    if column.instants is not None:
        return Feature(column.name, "date", last_year=_last_year([]))
    dates = {at: date for at, date in enumerate(column.moments) if date}
    words = column.words_among([*dates, *(_counted(column) if forced else ())])
    if not forced and not (column.are_few(words, 0.5) and _are_unlike(column, words, [*dates])):
        return None
    if column.share(words) >= 0.5:
        words = []  # reading it names the first
    day_first = _proven_order(column)
    if day_first is None and (marks := {date.mark for date in dates.values()} - {""}):
        day_first = marks != {"/"}
        _warn_of_order(column, day_first)
    return Feature(
        column.name,
        "date",
        day_first=day_first,
        last_year=_last_year(list(dates.values())),
        words=column.shapes_of(words),
    )


def read(column: RawColumn, feature: Feature) -> Array:
    if column.instants is not None:
        return column.instants
    day_first = _order(column, feature)
    dates = (
        moment(cell, feature.last_year) if date and date.short_year is not None else date
        for cell, date in zip(column.distinct.cells, column.moments, strict=True)
    )
    values = [date and _in_order(date, day_first) for date in dates]
    for at, seconds in _counted(column).items():
        values[at] = seconds
    order = {True: "31/01/2024 or ", False: "01/31/2024 or ", None: ""}[day_first]
    return column.spread(values, feature, "not_a_date", f"a date like {order}2024-01-31")


def read_alone(feature: Feature, cell: Cell) -> float | None:
    date = moment(cell, feature.last_year) if type(cell) is str and not cell.isdigit() else None
    if not date or (date.mark and feature.day_first is None):
        return None
    if feature.words and fold(cell) in feature.words:
        return None
    return _in_order(date, feature.day_first)


def spell(feature: Feature, value: float) -> str:
    return iso(value)


def _are_unlike(column: RawColumn, words: list[int], dates: list[int]) -> bool:
    """Whether the unread cells are of another sort. `2015-16` shows that `2011-12` is no month."""
    cells = column.distinct.cells
    forms = {form(cells[at]) for at in dates} if words else set()
    alike = [at for at in words if form(cells[at]) in forms]
    rows = sum(column.counts[at] for at in alike if not _PLACEHOLDER.fullmatch(text(cells[at])))
    return rows <= max(2, column.filled / 50)  # as slips of the pen


def _last_year(dates: list[Moment]) -> int:
    """Two digits reach ten years ahead, unless the column needs those for the last century."""
    this_year = datetime.now(UTC).year
    ahead = {(date.short_year - this_year) % 100 for date in dates if date.short_year is not None}
    reaches_back = any(_YEARS_AHEAD < years <= 2 * _YEARS_AHEAD for years in ahead)
    return this_year + (1 if reaches_back else _YEARS_AHEAD)


def _in_order(date: Moment, day_first: bool | None) -> float | None:
    """With no order given, a cell has the one that it can have, or else that of its mark."""
    if day_first is None:
        day_first = date.month_first is None or (date.mark != "/" and date.day_first is not None)
    return date.day_first if day_first else date.month_first


def _proven_order(column: RawColumn) -> bool | None:
    """Whether the day comes first in most dates that can be read one way only, if there are any."""
    days = sum(date.month_first is None for date in column.moments if date)
    months = sum(date.day_first is None for date in column.moments if date)
    return days >= months if days or months else None


def _order(column: RawColumn, feature: Feature) -> bool | None:
    """Decide what `01/02/2024` means: what the file proves, or else what it did in training."""
    proven = _proven_order(column) if column.shows_conventions else None
    if proven is None and feature.day_first is None:
        _warn_of_order(column)
    elif proven is not None and feature.day_first is (not proven):
        first = "day" if proven else "month"
        column.warn("other_convention", f"has the {first} first, unlike training, and is read so")
    return feature.day_first if proven is None else proven


def _warn_of_order(column: RawColumn, day_first: bool | None = None) -> None:
    open_ = [at for at, date in enumerate(column.moments) if date and date.mark and all(date[:2])]
    taken = {True: "the day", False: "the month", None: "the day, but the month between slashes"}
    if open_:
        column.warn(
            "ambiguous_date",
            "has {cells}, and nothing decides whether the day or the month comes first. It is "
            f"taken to be {taken[day_first]}; if not, write dates as 2024-01-31",
            open_,
        )


def _counted(column: RawColumn) -> dict[int, float]:
    """The dates among bare numbers: years, months, Excel's serial numbers, and counts from 1970."""
    numbers = {
        at: settle(number, "" if number.doubt else ".")  # no date has three digits and a fraction
        for at, number in column.bare_at.items()
        # 202301100000 is a date spelled out, but a whole day's milliseconds hardly ever are.
        if not (column.moments[at] and number.value % (1000 * DAY))
    }
    dates = {at: date for at, value in numbers.items() if (date := _in_calendar(value)) is not None}
    counts = {at: value for at, value in numbers.items() if at not in dates}
    if column.shows_conventions:
        return dates | _since_1970(counts)
    for at, count in counts.items():
        dates |= _since_1970({at: count})
    return dates


def _since_1970(counts: dict[int, float]) -> dict[int, float]:
    """Counts of seconds, or of a finer unit, which the largest of them tells."""
    largest = max(map(abs, counts.values()), default=0)
    # Whole days tell the milliseconds of early 1970 from seconds.
    whole_days = not any(count % (1000 * DAY) for count in counts.values())
    if largest < 1e8 and not whole_days:
        return {}
    per_second = 1000 if whole_days else 1
    while largest / per_second > (LATEST if per_second == 1000 else _MAX_SECONDS):
        per_second *= 1000
    seconds = {at: count / per_second for at, count in counts.items() if per_second <= 10**9}
    return {at: each for at, each in seconds.items() if each >= EARLIEST}


def _in_calendar(number: float) -> float | None:
    if 3_000 <= number < 110_000 or number == _EXCEL_LAST:  # 1908 to 2201
        return round((number - _EXCEL_1970) * DAY, 0)
    if number % 1 or not (1_500 <= number < 2_500 or 150_000 <= number < 250_000):
        return None
    digits = str(int(number))
    date = moment(f"{digits[:4]}-{digits[4:] or '01'}-01")
    return date.day_first if date else None
