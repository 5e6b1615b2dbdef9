"""Numbers as people write them: `12,5`, `1.234,5`, `1 234.5`, `$5`, `12 kg`."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from app.tables.cells.spelling import Cell, is_gap, text


class Quantity(NamedTuple):
    value: float
    unit: str = ""
    decimal: str = ""  # the decimal mark that this spelling proves, if it proves one
    doubt: str = ""  # in `1,234` or `1.234`, the mark that `value` took for a decimal one


_GAP = Quantity(math.nan)
_LONGEST = 80
_TO_ASCII = str.maketrans("\u2212\uff0d\uff0e\uff0c\u00a0\u202f\u2009\u2019", "--.,   '")
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF) )"
_UNIT = r"(?!(?:st|nd|rd|th)$)(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪℃℉㎡])(?:[^\W\d_]|[/²³]){0,11}[23.]?"
_PARTS = re.compile(
    rf"([+-]?)({_CURRENCY}?) ?([+-]?)([.,]?\d(?:[\d.,' ]*[\d.])?)([eE][+-]?\d+)? ?({_UNIT})?"
)
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SPELLINGS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
}
_GROUP_MARKS = str.maketrans("", "", ".,' ")


def quantity(cell: Cell) -> Quantity | None:
    """Read a cell as a finite number, or as NaN for a gap. Anything else is None."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return None if math.isinf(cell) else Quantity(float(cell))
    spelled = text(cell)
    parts = len(spelled) <= _LONGEST and _PARTS.fullmatch(spelled.translate(_TO_ASCII))
    if not parts:
        return _GAP if is_gap(cell) else None
    sign, currency, late_sign, digits, exponent, suffix = parts.groups("")
    if sign and late_sign:
        return None
    doubtful = not exponent and _DOUBTFUL.fullmatch(digits)
    doubt = doubtful[1] if doubtful else ""
    for mark in doubt or ".,":
        if spelling := _SPELLINGS[mark].fullmatch(digits):
            whole, fraction = spelling.groups("")
            value = float(f"{sign}{late_sign}{whole.translate(_GROUP_MARKS)}.{fraction}{exponent}")
            proves = not doubt and ("." in digits or "," in digits)
            unit = (currency.strip() + suffix).casefold()
            unit = unit.removesuffix("s") if len(unit) > 2 else unit  # 1 year, 2 years
            return None if math.isinf(value) else Quantity(value, unit, mark * proves, doubt)
    return None


def proven_decimal(quantities: Iterable[Quantity | None]) -> str:
    """The decimal mark that these numbers agree on, or the empty string."""
    marks = {each.decimal for each in quantities if each and each.decimal}
    return marks.pop() if len(marks) == 1 else ""


def settle(number: Quantity, decimal: str) -> float:
    """The value, once it is known which mark is the decimal one."""
    if number.doubt and number.doubt != decimal:
        return round(number.value * 1000)
    return number.value
