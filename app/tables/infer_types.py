"""Deciding, once, at training, what each column is."""

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache

import numpy as np

from app.errors import BadInput
from app.tables.cells.amounts import proven_decimal
from app.tables.cells.spelling import BOOLEANS, CODE, PLAIN_NUMBER, fold, is_gap, quote, text
from app.tables.cells.times import iso
from app.tables.column import Series
from app.tables.schema import Feature
from core.table import Array, Indices

FEWEST_TO_JUDGE = 5  # in fewer rows, any column may happen to be unique or to count up
_SAMPLE = 4096
_FEW_WORDS = 10
_UNIQUE = "It is a key: nearly every row has a text of its own."


def infer(series: Series, kind: str | None) -> tuple[Feature, Array | None]:
    """The column's feature, and its values unless it is ignored. `kind` overrules."""
    if kind == "number":
        feature: Feature | None = as_number(series, forced=True)
    elif kind == "date":
        feature = _as_date(series, forced=True)
    elif kind == "category":
        feature = None
    elif _is_plain(series):
        feature = as_number(series)
    else:
        sample = _sample(series)
        feature = as_number(series) if _may_be_numbers(sample) else None
        if feature is None and _may_be_dates(sample):
            feature = _as_date(series)
        if feature is None and sample is not series and _is_unique(sample):
            return ignored(series.name, _free_text(sample) or _UNIQUE), None

    if feature is None:
        if kind is None and (reason := _free_text(series) or _UNIQUE * _is_key(series)):
            return ignored(series.name, reason), None
        feature, values = _as_category(series)
    else:
        values = series.read(feature)

    if math.isnan(lowest := np.fmin.reduce(values)):
        return ignored(series.name, "It is empty."), None
    # One value beside gaps still tells rows apart, as a column of ticks does.
    if kind is None and lowest == values.max():
        return ignored(series.name, "It is constant: every row has the same value."), None
    return replace(feature, example=_example(feature, values, lowest)), values


def ignored(name: str, reason: str) -> Feature:
    return Feature(name, "ignored", reason)


@lru_cache(maxsize=2)
def sample_rows(height: int) -> Indices:
    """Some rows in random order, the same for any table of this height."""
    return np.random.default_rng(0).choice(height, min(height, _SAMPLE), replace=False)


def as_number(series: Series, *, forced: bool = False) -> Feature | None:
    """A number feature, if the column is mostly numbers in one unit."""
    if _is_plain(series):
        return Feature(series.name, "number", decimal_comma=series.sheet.decimal == ",")
    cells, counts = series.distinct.cells, series.counts
    units: Counter[str] = Counter()
    filled = 0
    for number, count in zip(series.quantities, counts, strict=True):
        if number is None or not math.isnan(number.value):
            filled += count
            units.update({number.unit: count} if number else {})
    unit = min(units, key=lambda each: (-units[each], each), default="")
    words = [at for at, n in enumerate(series.quantities) if not n or n.unit not in ("", unit)]
    share = 1 - sum(counts[at] for at in words) / max(filled, 1)

    if forced and not share:
        problem = f"has {quote(series.cell(series.first_row(words)))}, and no cell is a number"
        raise series.refuse("not_a_number", series.first_row(words), problem)
    if not forced:
        if not units or _has_codes(series):  # with no number beside it, `NA` is a value
            return None
        # A few words, fewer than the different numbers; or more words, in very few rows.
        numbers = sum(not math.isnan(n.value) for n in series.quantities if n) - len(words)
        few = len(words) <= _FEW_WORDS and share > (0.8 if unit else 0.5) and numbers > 0
        if not few and share < 0.95:
            if 2 * units.total() >= filled:
                message = "mixes numbers with other text or units, such as {cells}, and is taken "
                series.warn("mixed_column", message + "as text. `types` overrules this", words)
            return None
    if unit:
        series.warn("unit_dropped", f"is read as numbers, without the unit {quote(unit)}")
    return Feature(
        series.name,
        "number",
        unit=unit,
        decimal_comma=(proven_decimal(series.quantities) or series.sheet.decimal) == ",",
        words=tuple(sorted({fold(cells[at]) for at in words})),
    )


def _is_plain(series: Series) -> bool:
    return series.plain is not None and not math.isnan(np.fmin.reduce(series.plain))


def _has_codes(series: Series) -> bool:
    """Whether these are codes with leading zeros, not quantities."""
    texts = [text(cell) for cell in series.distinct.cells]
    codes = [at for at, spelled in enumerate(texts) if CODE.fullmatch(spelled)]
    if not codes or any(n and (n.decimal or n.value < 0) for n in series.quantities):
        return False
    if len({len(spelled) for spelled in texts if spelled.isdigit()}) > 1:
        message = "has leading zeros, as in {cells}, and is taken as codes. `types` overrules this"
        series.warn("mixed_column", message, codes)
    return True


def _as_date(series: Series, *, forced: bool = False) -> Feature | None:
    if series.instants is not None:
        return Feature(series.name, "date")
    cells, counts = series.distinct.cells, series.counts
    words = [at for at, read in enumerate(series.moments) if not read and not is_gap(cells[at])]
    dated = sum(count for read, count in zip(series.moments, counts, strict=True) if read)
    if dated <= sum(counts[at] for at in words):
        return Feature(series.name, "date") if forced else None  # reading it names the first word
    folded = tuple(sorted({fold(cells[at]) for at in words}))
    return Feature(series.name, "date", day_first=series.day_first(), words=folded)


def _as_category(series: Series) -> tuple[Feature, Array]:
    keys, spellings, codes = series.grouping
    # Formats spell numbers and booleans in their own ways; the key is the same in all.
    categories = tuple(
        key if key in BOOLEANS or PLAIN_NUMBER.fullmatch(key) else text(spelling)
        for key, spelling in zip(keys, spellings, strict=True)
    )
    return Feature(series.name, "category", categories=categories), np.where(
        codes < 0, np.nan, codes
    )


def _sample(series: Series) -> Series:
    """Enough rows to rule types out, which spares reading every cell in every way."""
    if series.sheet.height <= _SAMPLE:
        return series
    sample = Series(series.name, series.cells.take(sample_rows(series.sheet.height)), series.sheet)
    try:
        cells = sample.distinct.cells
    except BadInput:
        return series  # which names the right row
    filled = sum(n for cell, n in zip(cells, sample.counts, strict=True) if not is_gap(cell))
    return sample if filled > _SAMPLE // 20 else series


def _may_be_numbers(sample: Series) -> bool:
    pairs = list(zip(sample.quantities, sample.counts, strict=True))
    numbers = sum(count for number, count in pairs if number and not math.isnan(number.value))
    return 2 * numbers >= sum(count for number, count in pairs if not number)


def _may_be_dates(sample: Series) -> bool:
    return sample.instants is not None or any(sample.moments)


def _is_unique(sample: Series) -> bool:
    """Whether the sample has no repeat, and would show some if each text stood in two rows."""
    return _variety(sample) == 1 and len(sample.grouping.keys) * _SAMPLE > 10 * sample.sheet.height


def _variety(series: Series) -> float:
    """How many different texts there are to a filled row."""
    filled = int(np.count_nonzero(series.grouping.codes >= 0))
    return len(series.grouping.keys) / filled if filled >= FEWEST_TO_JUDGE else 0


def _is_key(series: Series) -> bool:
    return _variety(series) > 0.95


def _free_text(series: Series) -> str:
    keys = series.grouping.keys
    wordy = _variety(series) > 0.5 and sum(key.count(" ") for key in keys) >= 3 * len(keys)
    return "It is free text: most rows have a sentence of their own." if wordy else ""


def _example(feature: Feature, values: Array, lowest: float) -> int | float | str:
    if feature.kind == "category":
        return feature.categories[0]
    some = values[:: len(values) // 500 + 1]
    some = np.sort(some[~np.isnan(some)])
    middle = float(some[len(some) // 2] if some.size else lowest)
    if feature.kind == "date":
        return iso(middle)
    return int(middle) if middle.is_integer() and abs(middle) < 2**53 else middle
