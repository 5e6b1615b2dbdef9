"""Columns of times of day, as seconds since midnight."""

from app.tables.cells.spelling import Cell
from app.tables.cells.times import DAY, duration, iso, time_of_day
from app.tables.column import RawColumn
from app.tables.schema import Feature
from core.table import Array

# What a bare number may be in a column that `types` calls times. The first that fits all is taken.
_CLOCKS = ("days", "hours", "hhmm", "hhmmss", "seconds")


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    if not forced and (column.plain is not None or not column.may_be(time_of_day)):
        return None
    feature = Feature(column.name, "time", clock=_clock(column) if forced else "")
    values = _values(column, feature) if forced else list(map(time_of_day, column.distinct.cells))
    words = column.words_among(at for at, value in enumerate(values) if value is not None)
    if forced and column.share(words) >= 0.5:
        return feature  # reading it names the first word
    # One 25:10 makes durations of them all.
    if not forced and (
        not column.are_few(words, 0.2) or any(duration(column.distinct.cells[at]) for at in words)
    ):
        return None
    return Feature(column.name, "time", clock=feature.clock, words=column.shapes_of(words))


def read(column: RawColumn, feature: Feature) -> Array:
    expected = "a time of day like 14:30 or 2:30 PM"
    return column.spread(_values(column, feature), feature, "not_a_time", expected)


def read_alone(feature: Feature, cell: Cell) -> float | None:
    return time_of_day(cell)


def spell(feature: Feature, value: float) -> str:
    return iso(value).partition("T")[2] or "00:00:00"


def _values(column: RawColumn, feature: Feature) -> list[float | None]:
    values = list(map(time_of_day, column.distinct.cells))
    if None in values:
        for at in (at for at, value in enumerate(values) if value is None):
            if number := column.bare_at.get(at):
                values[at] = _counted(number.value, feature.clock or "days")
            elif date := column.moments[at]:
                values[at] = (date.day_first or date.month_first or 0) % DAY
    return values


def _clock(column: RawColumn) -> str:
    numbers = [number.value for number in column.bare_at.values()]
    return max(_CLOCKS, key=lambda clock: sum(_counted(n, clock) is not None for n in numbers))


def _counted(number: float, clock: str) -> float | None:
    if clock.startswith("hh"):
        digits = f"{number:0{len(clock)}.0f}"
        spelled = ":".join(digits[start : start + 2] for start in range(0, len(digits), 2))
        return None if number % 1 or len(digits) > len(clock) else time_of_day(spelled)
    seconds = round(number * {"days": DAY, "hours": 3600}.get(clock, 1), 2)
    return seconds if 0 <= seconds < DAY else None
