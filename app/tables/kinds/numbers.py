"""Columns of numbers and durations, perhaps with a unit and a few words among them."""

import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np

from app.tables.cells.amounts import (
    EXACT,
    Amount,
    amount,
    is_money,
    proven_decimal,
    settle,
    unit_key,
)
from app.tables.cells.spelling import Cell, fold, quote, text
from app.tables.cells.times import duration
from app.tables.column import RawColumn
from app.tables.kinds.lookalikes import are_codes_or_dates, has_codes, has_notes, is_abbreviated
from app.tables.schema import Feature
from core.table import Array

_BY_PROGRAMS = re.compile(r"-?(?:P|\d+ days?,? \+?\d+:)")


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    """A number feature, if the column is mostly numbers in one unit."""
    if column.plain is not None and not math.isnan(lowest := float(np.fmin.reduce(column.plain))):
        if not forced and are_codes_or_dates(column, lowest, float(np.nanmax(column.plain))):
            return None
        return Feature(column.name, "number", decimal_comma=column.sheet.decimal == ",")
    if feature := infer_duration(column):
        return feature
    if not forced and (not column.may_be(amount) or has_codes(column)):
        return None
    return _infer_spelled(column, forced)


def read(column: RawColumn, feature: Feature) -> Array:
    if column.plain is not None and not _has_other_marks(column, feature):
        return column.plain
    return read_durations(column, feature) if feature.clock else _read_cells(column, feature)


def read_alone(feature: Feature, cell: Cell) -> float | None:
    if type(cell) is float or type(cell) is int:
        return cell
    number = amount(cell)
    if not number or number.doubt or number.scale or number.booked or not _factor(number, feature):
        return None
    return None if feature.words and fold(cell) in feature.words else number.value


def spell(feature: Feature, value: float) -> int | float:
    if value.is_integer() and abs(value) < EXACT:
        return int(value)
    number = amount(str(value))  # typed back as text, 2.196 would be thousands
    return round(value, 2) if feature.decimal_comma and number and number.doubt else value


def _infer_spelled(column: RawColumn, forced: bool) -> Feature | None:
    numbers = column.numbers_at
    abbreviated = is_abbreviated(list(numbers.values()))
    units: Counter[str] = Counter()
    for at, number in numbers.items():
        own = number.scale.unit if abbreviated and number.scale else number.unit
        units[own] += column.counts[at]
    unit = min(units, key=lambda each: (-units[each], each), default="")
    written = next((n.written for n in numbers.values() if n.unit == unit), unit)
    feature = Feature(column.name, "number", unit=written, abbreviated=abbreviated)
    notes = has_notes(column)
    words = column.words_among(
        at
        for at, number in numbers.items()
        if (number.unit in ("", unit) or (abbreviated and _factor(number, feature)))
        and not (notes and number.booked)
    )
    if forced and column.share(words) == 1:
        first = column.first_row(words)
        problem = f"has {quote(column.cell(first))}, and no cell is a number"
        raise column.refuse("not_a_number", first, problem)
    if not forced and not column.are_few(words, 0.2 if unit or abbreviated else 0.5):
        if 2 * sum(count for _, count in units.most_common(5)) >= column.filled > 0:
            message = "mixes numbers with other text or units, such as {cells}, and is taken "
            column.warn("mixed_column", message + "as categories. `types` overrules this", words)
        return None

    if unit:
        column.warn("unit_dropped", f"is read as numbers, without the unit {quote(written)}")
    if abbreviated:
        scales = {at: number.scale.factor for at, number in numbers.items() if number.scale}
        factor = scales[int(column.distinct.codes[column.first_row(list(scales))])]
        message = "has {cells}, read in full: the letters of the first are a factor of "
        column.warn("amounts_scaled", f"{message}{factor:,.0f}", list(scales))
    shown = _shown_mark(column)
    decimal = shown or _likely_mark(column, feature)
    return replace(
        feature,
        decimal_comma=decimal == ",",
        grouped=bool(shown) and any(n.doubt not in ("", decimal) for n in numbers.values()),
        words=column.shapes_of(words),
    )


def _read_cells(column: RawColumn, feature: Feature) -> Array:
    decimal = _decimal_mark(column, feature)

    def value(cell: Cell, number: Amount | None) -> float | None:
        if number is None:
            return None if feature.unit else as_written_by_programs(cell)
        is_doubtful = number.booked or (number.scale and not feature.abbreviated)
        if is_doubtful and feature.is_stray(cell):
            return None
        factor = _factor(number, feature)
        full = factor and settle(number, decimal) * factor
        return full if full is None or factor == 1 else float(f"{full:.15g}")

    values = list(map(value, column.distinct.cells, column.amounts, strict=True))
    unit = f" in {quote(feature.unit)}" if feature.unit else ""
    return column.spread(values, feature, "not_a_number", f"a finite number{unit}")


def _factor(number: Amount, feature: Feature) -> float | None:
    """What brings a number to the feature's unit, if anything does."""
    if not number.unit or number.unit == (unit := unit_key(feature.unit)):
        return 1
    if (scale := number.scale) and (scale.sure or feature.abbreviated):
        return scale.factor if scale.unit == unit or (is_money(unit) and not scale.unit) else None
    return None


def _has_other_marks(column: RawColumn, feature: Feature) -> bool:
    """Whether plain numbers have a mark that was not the decimal one in training."""
    if column.cells.native or feature.decimal_comma == (column.sheet.decimal == ","):
        return False
    if not column.sheet.separator:
        return column.cells.numbers("") is None
    return any(number.doubt for number in column.sample.numbers_at.values())


def _decimal_mark(column: RawColumn, feature: Feature) -> str:
    """Decide what `1,234` and `1.234` mean: what the file shows, or else what they did before."""
    trained = "," if feature.decimal_comma else "."
    if not (open_ := [at for at, number in column.numbers_at.items() if number.doubt]):
        return trained
    if shown := _shown_mark(column):
        if shown != trained:
            message = f"has {quote(shown)} as its decimal mark, unlike training, and is read so"
            column.warn("other_convention", f"{message}: {{cells}}", open_)
        return shown
    likely = _likely_mark(column, feature)
    marks = {column.numbers_at[at].doubt for at in open_}
    # In a spreadsheet's own CSV, nothing vouches for a mark that training did not have either.
    is_unsure = marks != {trained} or (column.sheet.separator not in ("", ",") and trained == ".")
    if is_unsure and not feature.grouped:
        column.warn(
            "ambiguous_number",
            "has {cells}, and nothing decides whether that mark parts thousands or decimals. "
            f"{quote(likely)} is taken as the decimal mark; if it is not, write the numbers "
            "with no thousands marks, as in 1234.5",
            open_,
        )
    return likely


def _shown_mark(column: RawColumn) -> str:
    """The decimal mark that the column's other cells, or the file's, prove. It may be none."""
    if not column.shows_conventions:
        return ""
    return proven_decimal(column.amounts) or column.sheet.decimal


def _likely_mark(column: RawColumn, feature: Feature) -> str:
    commas = any(number.doubt == "," for number in column.numbers_at.values())
    by_separator = commas and column.sheet.separator == ";" and not feature.grouped
    return "," if feature.decimal_comma or by_separator else "."


def infer_duration(column: RawColumn) -> Feature | None:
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


def read_durations(column: RawColumn, feature: Feature) -> Array:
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
