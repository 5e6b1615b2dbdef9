"""Columns of numbers, perhaps with a unit and a few words among them."""

import math
from collections import Counter

import numpy as np

from app.tables.cells.amounts import proven_decimal, quantity, settle
from app.tables.cells.spelling import (
    CODE,
    Cell,
    fold,
    quote,
    text,
)
from app.tables.column import RawColumn
from app.tables.schema import Feature
from core.table import Array

_FEW_WORDS = 10


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    """A number feature, if the column is mostly numbers in one unit."""
    if _is_plain(column):
        return Feature(column.name, "number", decimal_comma=column.sheet.decimal == ",")
    if not forced and not _may_be_numbers(column.sample):
        return None
    cells, counts = column.distinct.cells, column.counts
    units: Counter[str] = Counter()
    filled = 0
    for number, count in zip(column.quantities, counts, strict=True):
        if number is None or not math.isnan(number.value):
            filled += count
            units.update({number.unit: count} if number else {})
    unit = min(units, key=lambda each: (-units[each], each), default="")
    words = [at for at, n in enumerate(column.quantities) if not n or n.unit not in ("", unit)]
    share = 1 - sum(counts[at] for at in words) / max(filled, 1)

    if forced and not share:
        problem = f"has {quote(column.cell(column.first_row(words)))}, and no cell is a number"
        raise column.refuse("not_a_number", column.first_row(words), problem)
    if not forced:
        if not units or _has_codes(column):  # with no number beside it, `NA` is a value
            return None
        # A few words, fewer than the different numbers; or more words, in very few rows.
        numbers = sum(not math.isnan(n.value) for n in column.quantities if n) - len(words)
        few = len(words) <= _FEW_WORDS and share > (0.8 if unit else 0.5) and numbers > 0
        if not few and share < 0.95:
            if 2 * units.total() >= filled:
                message = "mixes numbers with other text or units, such as {cells}, and is taken "
                column.warn("mixed_column", message + "as text. `types` overrules this", words)
            return None
    if unit:
        column.warn("unit_dropped", f"is read as numbers, without the unit {quote(unit)}")
    return Feature(
        column.name,
        "number",
        unit=unit,
        decimal_comma=(proven_decimal(column.quantities) or column.sheet.decimal) == ",",
        words=tuple(sorted({fold(cells[at]) for at in words})),
    )


def _is_plain(column: RawColumn) -> bool:
    return column.plain is not None and not math.isnan(np.fmin.reduce(column.plain))


def _has_codes(column: RawColumn) -> bool:
    """Whether these are codes with leading zeros, not quantities."""
    texts = [text(cell) for cell in column.distinct.cells]
    codes = [at for at, spelled in enumerate(texts) if CODE.fullmatch(spelled)]
    if not codes or any(n and (n.decimal or n.value < 0) for n in column.quantities):
        return False
    if len({len(spelled) for spelled in texts if spelled.isdigit()}) > 1:
        message = "has leading zeros, as in {cells}, and is taken as codes. `types` overrules this"
        column.warn("mixed_column", message, codes)
    return True


def _may_be_numbers(sample: RawColumn) -> bool:
    pairs = list(zip(sample.quantities, sample.counts, strict=True))
    numbers = sum(count for number, count in pairs if number and not math.isnan(number.value))
    return 2 * numbers >= sum(count for number, count in pairs if not number)


def read(column: RawColumn, feature: Feature) -> Array:
    point_in_doubt = feature.decimal_comma and column.sheet.decimal != ","
    if (plain := column.cells.numbers("") if point_in_doubt else column.plain) is not None:
        return plain
    decimal = _decimal_mark(column, feature.decimal_comma)
    values = [
        settle(number, decimal) if number and number.unit in ("", feature.unit) else None
        for number in column.quantities
    ]
    unit = f" in {quote(feature.unit)}" if feature.unit else ""
    return column.spread(values, feature, "not_a_number", f"a finite number{unit}")


def _decimal_mark(column: RawColumn, trained_on_commas: bool) -> str:
    """Decide what `1,234` and `1.234` mean: by the column, then the file, then training."""
    doubtful = [at for at, number in enumerate(column.quantities) if number and number.doubt]
    if (proven := proven_decimal(column.quantities)) or not doubtful:
        return proven
    marks = {number.doubt for number in column.quantities if number and number.doubt}
    decimal = column.sheet.decimal or ("," if trained_on_commas else "")
    if not decimal and marks == {"."} and column.sheet.separator in ("", ","):
        return "."
    # After training on 1.234,5 a point may go either way, unless the file is of that kind too.
    crossed = trained_on_commas and "." in marks and column.sheet.separator != ";"
    if not decimal or (crossed and column.sheet.decimal != ","):
        decimal = decimal or ("," if column.sheet.separator == ";" and "," in marks else ".")
        column.warn(
            "ambiguous_number",
            "has {cells}, and nothing decides whether that mark parts thousands or decimals. "
            f"{quote(decimal)} is taken as the decimal mark; if it is not, write the numbers "
            "with no thousands marks, as in 1234.5",
            doubtful,
        )
    return decimal


def read_alone(feature: Feature, cell: Cell) -> float | None:
    if type(cell) is float or type(cell) is int:
        return cell
    number = quantity(cell)
    return number.value if number and not number.unit and not number.doubt else None


def spell(feature: Feature, value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
