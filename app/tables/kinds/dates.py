"""Columns of dates, as seconds since 1970."""

from app.tables.cells.amounts import settle
from app.tables.cells.spelling import Cell, fold
from app.tables.cells.times import DAY, EARLIEST, LATEST, iso, moment
from app.tables.column import RawColumn
from app.tables.schema import Feature
from core.table import Array

_EXCEL_1970 = 25_569  # the serial number of that year's first day
_EXCEL_LAST = 2_958_465  # 9999-12-31, which stands for "never"
_MOST_SECONDS = 6e9  # the year 2160: a larger count is of milliseconds, or finer


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    if not forced and column.sample.instants is None and not column.may_be(moment):
        return None
    earlier = column.earlier.day_first if column.earlier else None
    if column.instants is not None:
        return Feature(column.name, "date", day_first=earlier)
    dated = [at for at, date in enumerate(column.moments) if date]
    counted = _counted(column, Feature(column.name, "date")) if forced else {}
    words = column.words_among([*dated, *counted])
    if column.share(words) >= 0.5:
        return Feature(column.name, "date") if forced else None  # reading it names the first word
    day_first = _day_first(column, earlier)
    return Feature(column.name, "date", day_first=day_first, words=column.spell_words(words))


def read(column: RawColumn, feature: Feature) -> Array:
    if column.instants is not None:
        return column.instants
    day_first = _day_first(column) if feature.day_first is None else feature.day_first
    values = [
        date and (date.day_first if day_first else date.month_first) for date in column.moments
    ]
    for at, seconds in _counted(column, feature).items():
        values[at] = seconds
    order = {True: "31/01/2024 or ", False: "01/31/2024 or ", None: ""}[day_first]
    return column.spread(values, feature, "not_a_date", f"a date like {order}2024-01-31")


def read_alone(feature: Feature, cell: Cell) -> float | None:
    date = moment(cell) if type(cell) is str and not cell.isdigit() else None
    if not date or (date.mark and feature.day_first is None):
        return None
    if feature.words and fold(cell) in feature.words:
        return None
    return date.day_first if feature.day_first else date.month_first


def spell(feature: Feature, value: float) -> str:
    return iso(value)


def _day_first(column: RawColumn, earlier: bool | None = None) -> bool | None:
    """Decide what `01/02/2024` means. None if no date leaves the order open."""
    dates = {at: date for at, date in enumerate(column.moments) if date and date.mark}
    days = sum(date.month_first is None for date in dates.values())
    months = sum(date.day_first is None for date in dates.values())
    if days or months:
        return days >= months
    if not dates or earlier is not None:
        return earlier
    day_first = any(date.mark != "/" for date in dates.values())
    column.warn(
        "ambiguous_date",
        "has {cells}, and nothing decides whether the day or the month comes first. It is "
        f"taken to be the {'day' if day_first else 'month'}; if not, write dates as 2024-01-31",
        list(dates),
    )
    return day_first


def _counted(column: RawColumn, feature: Feature) -> dict[int, float]:
    """The dates among bare numbers: years, months, Excel's serial numbers, and counts from 1970."""
    numbers = {
        at: settle(number, "" if number.doubt else ".")  # no date has three digits and a fraction
        for at, number in column.bare_at.items()
        # 202301100000 is a date spelled out, but a whole day's milliseconds hardly ever are.
        if not (column.moments[at] and number.value % (1000 * DAY))
    }
    dates = {at: date for at, value in numbers.items() if (date := _in_calendar(value)) is not None}
    counts = {at: value for at, value in numbers.items() if at not in dates}
    largest = max(map(abs, counts.values()), default=0)
    # Whole days tell the milliseconds of early 1970 from seconds. A lone 0 is a placeholder.
    whole_days = not any(count % (1000 * DAY) for count in counts.values())
    if largest < 1e8 and not (whole_days and (largest or feature.example)):
        return dates
    per_second = 1000 if whole_days else 1
    while largest / per_second > (LATEST if per_second == 1000 else _MOST_SECONDS):
        per_second *= 1000
    seconds = {at: count / per_second for at, count in counts.items() if per_second <= 10**9}
    return dates | {at: each for at, each in seconds.items() if each >= EARLIEST}


def _in_calendar(number: float) -> float | None:
    if 3_000 <= number < 110_000 or number == _EXCEL_LAST:  # 1908 to 2201
        return round((number - _EXCEL_1970) * DAY, 0)
    if number % 1 or not (1_500 <= number < 2_500 or 150_000 <= number < 250_000):
        return None
    digits = str(int(number))
    date = moment(f"{digits[:4]}-{digits[4:] or '01'}-01")
    return date.day_first if date else None
