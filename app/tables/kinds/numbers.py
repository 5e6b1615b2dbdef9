"""Columns of numbers, perhaps with a unit and a few words among them."""

import math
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
from app.tables.cells.spelling import Cell, fold, form, quote
from app.tables.column import RawColumn
from app.tables.kinds import durations
from app.tables.kinds.lookalikes import are_codes_or_dates, has_codes, has_notes, is_abbreviated
from app.tables.schema import Feature
from core.table import Array


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    """A number feature, if the column is mostly numbers in one unit."""
    if column.plain is not None and not math.isnan(lowest := float(np.fmin.reduce(column.plain))):
        if not forced and are_codes_or_dates(column, lowest, float(np.nanmax(column.plain))):
            return None
        commas = column.sheet.decimal == ","
        return _inherit(column, Feature(column.name, "number", decimal_comma=commas))
    if feature := durations.infer(column):
        return feature
    if not forced and (not column.may_be(amount) or has_codes(column)):
        return None
    return _infer_spelled(column, forced)


def read(column: RawColumn, feature: Feature) -> Array:
    point_in_doubt = feature.decimal_comma and column.sheet.decimal != ","
    if (values := column.cells.numbers("") if point_in_doubt else column.plain) is None:
        values = durations.read(column, feature) if feature.clock else _read_cells(column, feature)
    return values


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
    return _inherit(column, replace(_with_marks(column, feature), words=column.spell_words(words)))


def _read_cells(column: RawColumn, feature: Feature) -> Array:
    decimal, unsure = _decimal_mark(column, feature)
    if unsure:
        column.warn(
            "ambiguous_number",
            "has {cells}, and nothing decides whether that mark parts thousands or decimals. "
            f"{quote(decimal)} is taken as the decimal mark; if it is not, write the numbers "
            "with no thousands marks, as in 1234.5",
            [at for at, number in column.numbers_at.items() if number.doubt],
        )

    def value(cell: Cell, number: Amount | None) -> float | None:
        if number is None:
            return None if feature.unit else durations.as_written_by_programs(cell)
        if (number.booked or number.scale) and form(cell) in feature.word_forms:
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


def _decimal_mark(column: RawColumn, feature: Feature) -> tuple[str, bool]:
    """Decide what `1,234` and `1.234` mean, by the column, the file or training; and if unsure."""
    sheet, trained = column.sheet, "," if feature.decimal_comma else "."
    marks = {number.doubt for number in column.numbers_at.values()} - {""}
    if (proven := proven_decimal(column.amounts)) or not marks:
        return proven, False
    if sheet.decimal:
        # After training on 1.234,5 a point may go either way, unless the file is of that kind too.
        return sheet.decimal, (trained, sheet.decimal) == (",", ".") and "." in marks
    if feature.grouped:
        return trained, False
    if feature.decimal_comma:
        return ",", "." in marks and sheet.separator != ";"
    if marks == {"."} and sheet.separator in ("", ","):
        return ".", False
    return "," if sheet.separator == ";" and "," in marks else ".", True


def _with_marks(column: RawColumn, feature: Feature) -> Feature:
    """Note what cells like `1,234` meant in training, for those that come alone later."""
    decimal, unsure = _decimal_mark(column, column.earlier or feature)
    grouped = not unsure and any(n.doubt not in ("", decimal) for n in column.numbers_at.values())
    return replace(feature, decimal_comma=(decimal or column.sheet.decimal) == ",", grouped=grouped)


def _inherit(column: RawColumn, feature: Feature) -> Feature:
    """Keep the earlier version's ways, where this column shows none of its own."""
    earlier = column.earlier
    if earlier is None or earlier.kind != "number":
        return feature
    spelled = column.plain is None
    if not spelled or not any(number.doubt for number in column.numbers_at.values()):
        feature = replace(feature, decimal_comma=earlier.decimal_comma, grouped=earlier.grouped)
    one = amount(f"1{earlier.unit}")
    if not feature.unit and not feature.abbreviated and not (one and one.scale and one.scale.sure):
        feature = replace(feature, unit=earlier.unit, clock="" if spelled else earlier.clock)
    return replace(feature, abbreviated=feature.abbreviated or earlier.abbreviated)
