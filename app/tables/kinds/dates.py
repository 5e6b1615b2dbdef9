"""Columns of dates, as seconds since 1970."""

from app.tables.cells.spelling import Cell, fold, is_gap
from app.tables.cells.times import iso, moment
from app.tables.column import RawColumn
from app.tables.schema import Feature
from core.table import Array


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    if not forced and column.sample.instants is None and not any(column.sample.moments):
        return None
    if column.instants is not None:
        return Feature(column.name, "date")
    cells, counts = column.distinct.cells, column.counts
    words = [at for at, read in enumerate(column.moments) if not read and not is_gap(cells[at])]
    dated = sum(count for read, count in zip(column.moments, counts, strict=True) if read)
    if dated <= sum(counts[at] for at in words):
        return Feature(column.name, "date") if forced else None  # reading it names the first word
    folded = tuple(sorted({fold(cells[at]) for at in words}))
    return Feature(column.name, "date", day_first=_day_first(column), words=folded)


def read(column: RawColumn, feature: Feature) -> Array:
    if column.instants is not None:
        return column.instants
    day_first = _day_first(column) if feature.day_first is None else feature.day_first
    values = [
        read and (read.day_first if day_first else read.month_first) for read in column.moments
    ]
    order = {True: "31/01/2024 or ", False: "01/31/2024 or ", None: ""}[day_first]
    return column.spread(values, feature, "not_a_date", f"a date like {order}2024-01-31")


def _day_first(column: RawColumn) -> bool | None:
    """Decide what `01/02/2024` means. None if no date leaves the order open."""
    dates = {at: read for at, read in enumerate(column.moments) if read and read.mark}
    if not dates:
        return None
    days = sum(read.month_first is None for read in dates.values())
    months = sum(read.day_first is None for read in dates.values())
    if days or months:
        return days >= months
    day_first = any(read.mark != "/" for read in dates.values())
    column.warn(
        "ambiguous_date",
        "has {cells}, and nothing decides whether the day or the month comes first. It is "
        f"taken to be the {'day' if day_first else 'month'}; if not, write dates as 2024-01-31",
        list(dates),
    )
    return day_first


def read_alone(feature: Feature, cell: Cell) -> float | None:
    date = moment(cell)
    return date.day_first if date and not date.mark else None


def spell(feature: Feature, value: float) -> str:
    return iso(value)
