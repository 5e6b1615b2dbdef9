"""Columns of durations, which are numbers of seconds."""

import re

from app.tables.cells.amounts import amount
from app.tables.cells.spelling import Cell, text
from app.tables.cells.times import duration
from app.tables.column import RawColumn
from app.tables.schema import Feature
from core.table import Array

_BY_PROGRAMS = re.compile(r"-?(?:P|\d+ days?,? \+?\d+:)")


def infer(column: RawColumn) -> Feature | None:
    """A feature, if these are durations. With one unit throughout, as in `45 min`, it is None."""
    if not column.may_be(duration, amount) or not any(map(duration, column.sample.distinct.cells)):
        return None
    cells, numbers = column.distinct.cells, column.numbers_at
    spans = {at: span for at, cell in enumerate(cells) if (span := duration(cell))}
    if spans.keys() <= numbers.keys() and len({numbers[at].unit for at in spans}) < 2:
        return None
    open_ = [at for at, span in spans.items() if span.hours_first != span.minutes_first]
    # Beside 1:02:10 or 1:23.4, the cell 59:30 is under an hour.
    timed = any(":" in text(cells[at]) and spans[at].hours_first for at in spans.keys() - open_)
    clock = "m:ss" if timed and open_ else "h:mm"
    bare = [at for at, number in column.bare_at.items() if timed or not number.value]
    words = column.words_among([*spans, *bare])
    if not column.are_few(words, 0.2):
        return None
    order = f", with {{cells}} as {clock}" if open_ else ""
    column.warn("unit_dropped", f"is read as durations, in seconds{order}", open_)
    return Feature(column.name, "number", clock=clock, words=column.shapes_of(words))


def read(column: RawColumn, feature: Feature) -> Array:
    bare = {at: number.value for at, number in column.bare_at.items()}
    values = [
        (span.minutes_first if feature.clock == "m:ss" else span.hours_first)
        if (span := duration(cell))
        else bare.get(at)
        for at, cell in enumerate(column.distinct.cells)
    ]
    return column.spread(values, feature, "not_a_number", "a duration like 1:30:00, or seconds")


def as_written_by_programs(cell: Cell) -> float | None:
    """The seconds of `PT90M` or `0 days 01:30:00`: as text, what Parquet gives as a number."""
    span = duration(cell) if _BY_PROGRAMS.match(text(cell)) else None
    return span.hours_first if span else None
