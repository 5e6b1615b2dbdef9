"""Finding the date that says when each row came about, among dates that merely describe it."""

import re
from collections.abc import Iterable

import numpy as np

from app.tables.cells.spelling import name_words
from app.tables.cells.times import DAY
from core.table import Array, Key

_GENERATION = 25 * 365 * DAY
_FEWEST_DATES = 4
_DESCRIBES = re.compile(
    r"birth|\b(born|dob|d o b|bday|geb)\b|gebur|gebo[or]|naiss|nacim|nasci|f[öø]ds?el|urodz|рожд"
    r"|出生|生日|生年|\b(found(ed|ing)|built)"
)
_DEADLINE = re.compile(r"\b(until|before|due|deadline|expir\w*|warranty|maturity)\b")


def find_time(dates: Iterable[Key]) -> Key | None:
    return max(filter(_may_be_time, dates), key=_likelihood, default=None)


def _likelihood(date: Key) -> tuple[bool, bool, float, float]:
    """A table is sorted by its time, and cut by it: dates before or after it spread wider."""
    first, middle, last = np.nanquantile(date.values, [0.02, 0.5, 0.98]).tolist()
    is_deadline = _DEADLINE.search(name_words(date.name))
    return not is_deadline, _is_sorted(date.values), first - last, middle


def _may_be_time(date: Key) -> bool:
    known = date.values[~np.isnan(date.values)]
    moments, counts = np.unique(known, return_counts=True)
    if len(known) < 0.9 * len(date.values) or len(moments) < _FEWEST_DATES:
        return False
    if _DESCRIBES.search(name_words(date.name)):
        return False
    # Birthdays, whatever they are called, are whole days strewn over more than a generation.
    first, last = np.quantile(known, [0.01, 0.99])
    days = len(np.unique(moments % DAY)) <= 2  # midnight, in summer and in winter
    regular = _mostly_alike(np.diff(moments)) and _mostly_alike(counts.astype(float))
    return last - first < _GENERATION or not days or regular or _is_sorted(known)


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(rises, falls) <= (rises + falls) / 10)


def _mostly_alike(values: Array) -> bool:
    return bool(np.mean(np.abs(values / np.median(values) - 1) < 0.12) > 0.7)
