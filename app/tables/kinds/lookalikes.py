"""Telling a cell by its column: `5 m`, `(1)`, `007` and `20240131` can each be two things."""

import math
from statistics import median

from app.tables.cells.amounts import EXACT, Amount, Scale, amount
from app.tables.cells.spelling import CODE, fold, form, is_missing, text
from app.tables.cells.times import moment
from app.tables.column import MIN_TO_JUDGE, RawColumn


def is_abbreviated(numbers: list[Amount]) -> bool:
    """Whether letters such as `K` and `m` are factors here, and not units or parts of codes."""
    sizes: dict[Scale, list[float]] = {}
    for number in numbers:
        if number.scale:
            sizes.setdefault(number.scale, []).append(abs(number.value))
    letters = [n for n in numbers if not n.scale and len(n.unit) == 1 and n.unit.isalpha()]
    if sum(map(len, sizes.values())) <= 5 * len(letters):  # 12A, 12B
        return False
    if any(scale.unit and scale.sure for scale in sizes):  # money
        return True
    if all(abs(scale.factor) == 1 for scale in sizes):  # the sides of a ledger
        return len(sizes) > 1 or any(not number.scale for number in numbers)

    # Each factor must bring its cells nearer to the smaller ones: 1.2 K to 950, but not 5 m to 7.
    known = [abs(number.value) for number in numbers if not number.scale and number.value]
    for scale in sorted(sizes, key=lambda scale: (scale.factor, not scale.sure)):
        own = sizes[scale]
        if not known:
            fits = median(own) < 1000 and (scale.sure or len(sizes) > 1)  # 2700K is a lamp's light
        elif scale.sure:
            fits = scale.factor < 1e6 or min(own) * scale.factor < 1e4 * max(known)
        else:
            fits = median(own) * math.sqrt(abs(scale.factor)) < sorted(known)[len(known) * 9 // 10]
        if not fits:
            return False
        known += [size * abs(scale.factor) for size in own]
    return True


def has_notes(column: RawColumn) -> bool:
    """Whether `(1)` is a footnote here, or `2-` a grade, and no negative number."""
    numbers = column.numbers_at.values()
    booked = [number for number in numbers if number.booked]
    others = [number for number in numbers if not number.booked]
    if not booked or any(number.unit or number.decimal or number.doubt for number in booked):
        return False
    if any(number.value <= -10 for number in booked):
        are_years = all(-2100 < number.value < -1500 for number in booked)
        return not others and (are_years or "#-" in map(form, column.distinct.cells))  # or ranges
    return (
        all(number.value >= 20 for number in others)
        or any(number.value < 0 or not number.value.is_integer() for number in others)
        or any(form(cell) == "#+" for cell in column.distinct.cells)
    )


def are_codes_or_dates(column: RawColumn, lowest: float, highest: float) -> bool:
    """Whether plain numbers are long codes, or all like 20240131, as several amounts never are."""
    if max(-lowest, highest) >= EXACT:
        return _has_long_codes(column)
    if lowest < 1900_01_01:
        return False
    cells = [cell for cell in column.sample.distinct.cells if not is_missing(cell)]
    return len(cells) >= MIN_TO_JUDGE and all(map(moment, cells))


def has_codes(column: RawColumn) -> bool:
    """Whether these are codes, with leading zeros or very many digits, and not amounts."""
    texts = list(map(text, column.distinct.cells))
    codes = [at for at, spelled in enumerate(texts) if CODE.fullmatch(spelled)]
    if not codes:
        return _has_long_codes(column)
    others = map(amount, (spelled for spelled in texts if not spelled.isdigit()))
    if any(number and (number.decimal or number.value < 0) for number in others):
        return False
    if len({len(spelled) for spelled in texts if spelled.isdigit()}) > 1:
        message = "has leading zeros, as in {cells}, and is taken as codes. `types` overrules this"
        column.warn("mixed_column", message, codes)
    return True


def _has_long_codes(column: RawColumn) -> bool:
    """Whether most cells have more digits than a float, and use them all, as no amount does."""
    digits = [fold(cell).removeprefix("-") for cell in column.sample.distinct.cells]
    long = [each for each in digits if each.isdecimal() and 15 < len(each) < 99]
    if 2 * len(long) < len(digits) - 1 or not any(int(each) >= EXACT for each in long):
        return False
    return not all(each.endswith("000") for each in long)  # times, in nanoseconds
