"""Numbers as people write them: `12,5`, `1 234.5`, `($5.10)`, `1.2K`, `673 sq. ft.`."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from app.tables.cells.spelling import Cell, is_missing, text


class Scale(NamedTuple):
    """What the start of a unit multiplies by, if it is the `k` of `$5k` and not a unit itself."""

    factor: float
    unit: str  # what is then left of the unit
    sure: bool  # `5M` and `$5m` are millions, but `5 m` may be metres


class Amount(NamedTuple):
    value: float
    unit: str = ""  # as `unit_key` gives it
    decimal: str = ""  # the decimal mark that this spelling proves, if it proves one
    doubt: str = ""  # in `1,234` or `1.234`, the mark that `value` took for a decimal one
    scale: Scale | None = None
    booked: bool = False  # whether it is negative as accountants write it: `(5)` or `5-`
    written: str = ""  # the unit as the cell has it


EXACT = 2**53  # past this, floats merge whole numbers
_MISSING = Amount(math.nan)
_LONGEST = 80
_TO_ASCII = str.maketrans("\u2212\u2013\uff0d\uff0e\uff0c\u2019\uff08\uff09", "---.,'()")
_SIGNS = "$€£¥₹₩₽₺₪"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|SGD|HKD|AED"
_CURRENCY = rf"(?:[A-Z]{{0,2}}[{_SIGNS}]|(?:{_CODES}|kr\.?|Rs\.?|Fr\.|zł|Kč)(?![^ ]))"
# USD12 may be a product and R 12 a room, but with cents they are money. R10.13 is a diagnosis.
_CURRENCY_BEFORE = rf"(?:{_CURRENCY}|(?:{_CODES}|RM|R(?= )|Rp|Rs\.?)(?= ?-?[\d.,' ]*\d[.,]\d\d$))"
_LETTER = rf"(?:[^\W\d_]|[%‰°℃℉㎡{_SIGNS}])"
_WORD = rf"{_LETTER}(?:{_LETTER}|[/.·]|-(?=[a-z])|(?<=/)100|(?<=O)2){{0,15}}+(?:\^?[23])?"
_UNIT = rf"(?!(?:st|nd|rd|th)(?![^ ]))(?:/ ?)?{_WORD}(?: (?:/ ?)?{_WORD}){{0,5}}"
_AMOUNT = re.compile(
    rf"([+-]?) ?({_CURRENCY_BEFORE}?) ?([+-]?)([.,]?\d(?:[\d.,' ]*[\d.])?)([eE][+-]?\d+)?"
    rf"(?:,--?|(?<=\.)--?)? ?({_UNIT})?"  # 12,- and 12.- have no cents
)
# After (1) a word is the name of an answer, but after (1.5) it is a unit.
_AFTER = rf"( ?(?:{_CURRENCY}|%|[kKmMB]|bn)|(?:(?<=[.,]\d[)-])|(?<=[.,]\d\d[)-])) {_UNIT})?"
_BOOKED = re.compile(rf"({_CURRENCY} ?)?(?:\( ?([^()]+?) ?\)|([^()]+?) ?-){_AFTER}")
_NOTHING = re.compile(rf"({_CURRENCY}) ?-|- ?({_CURRENCY})")  # a spreadsheet's accounting zero
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SPELLINGS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
}
_GROUP_MARKS = str.maketrans("", "", ".,' ")
_SCALE = re.compile(r"([千万億亿]|[^\W\d_]+(?![^\W_]))\.?(.*)")
_SCALE_LETTERS = {"k": 1e3, "m": 1e6, "mm": 1e6, "b": 1e9, "t": 1e12}  # each is a unit too
_SCALE_WORDS = {
    word: factor
    for factor, words in {
        1e3: "thousand tsd 千",
        1e4: "万",
        1e5: "lakh",
        1e6: "million mn mln mio",
        1e7: "crore",
        1e8: "億 亿",
        1e9: "billion bn bln mrd",
        1e12: "trillion tn",
    }.items()
    for word in words.split()
}
_LEDGER_SIDES = {"CR": -1.0, "DR": 1.0}
_PLURAL = re.compile(r"(?:(?<=ch)|(?<=x))es\b|(?<=\S\S)s\b")
_MONEY = re.compile(_CURRENCY, re.IGNORECASE)


def amount(cell: Cell) -> Amount | None:
    """Read a cell as a finite number, or as NaN if it is missing. Anything else is None."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return None if math.isinf(cell) else Amount(float(cell))
    if len(spelled := text(cell)) > _LONGEST:
        return None
    spelled = " ".join(spelled.translate(_TO_ASCII).split())
    if parts := _AMOUNT.fullmatch(spelled):
        return _from_parts(parts)
    if is_missing(cell):
        return _MISSING
    if nothing := _NOTHING.fullmatch(spelled):
        currency = nothing[1] or nothing[2]
        return Amount(0.0, unit_key(currency), written=currency)
    booked = _BOOKED.fullmatch(spelled)
    parts = booked and _AMOUNT.fullmatch("-" + "".join(booked.groups("")))
    number = parts and _from_parts(parts)
    return number._replace(booked=True) if number else None


def proven_decimal(amounts: Iterable[Amount | None]) -> str:
    """The decimal mark that these numbers agree on, or the empty string."""
    marks = {each.decimal for each in amounts if each and each.decimal}
    return marks.pop() if len(marks) == 1 else ""


def settle(number: Amount, decimal: str) -> float:
    """The value, once it is known which mark is the decimal one."""
    if number.doubt and number.doubt != decimal:
        return round(number.value * 1000)
    return number.value


@lru_cache(256)
def unit_key(unit: str) -> str:
    """Identify a unit: `sq. ft.` is `sqft`, and `Miles per hour` is `mile per hour`."""
    return _PLURAL.sub("", unit.casefold()).replace(".", "").replace(" ", "")


def is_money(unit: str) -> bool:
    return bool(_MONEY.fullmatch(unit))


def _from_parts(parts: re.Match[str]) -> Amount | None:
    sign, currency, late_sign, digits, exponent, suffix = parts.groups("")
    if sign and late_sign:
        return None
    attached = not parts.string.endswith(f" {suffix}")
    doubtful = not exponent and _DOUBTFUL.fullmatch(digits)
    doubt = doubtful[1] if doubtful else ""
    for mark in doubt or ".,":
        if spelling := _SPELLINGS[mark].fullmatch(digits):
            whole, fraction = spelling.groups("")
            value = float(f"{sign}{late_sign}{whole.translate(_GROUP_MARKS)}.{fraction}{exponent}")
            proven = mark if not doubt and ("." in digits or "," in digits) else ""
            scale = _scale(currency, suffix, attached) if suffix and not exponent else None
            unit = currency + suffix
            number = Amount(value, unit and unit_key(unit), proven, doubt, scale, written=unit)
            return None if math.isinf(value) else number
    return None


def _scale(currency: str, suffix: str, attached: bool) -> Scale | None:
    if not (parts := _SCALE.fullmatch(suffix)):
        return None
    word, unit = parts[1], unit_key(currency + parts[2])
    if factor := _SCALE_WORDS.get(unit_key(word)):
        return Scale(factor, unit, sure=True)
    if factor := _SCALE_LETTERS.get(word.lower()):
        sure = bool(currency) or is_money(unit) or word == "k" or (attached and word in "KM")
        return Scale(factor, unit, sure)
    return Scale(_LEDGER_SIDES[word], unit, sure=False) if word in _LEDGER_SIDES else None
