"""Finding numbers that stand for "missing", such as -200 or 9999, and a cap on a target."""

import re

import numpy as np

from core.table import Array

_FEWEST_OTHERS = 5  # different values, without which nothing is far outside
_ENDS = 3  # how many of the lowest and highest values are looked at
_NINES = re.compile(r"-?(?:9+[789](?:\.9+)?|9\.9{2,}|32767|65535|2147483647|[\d.]+e\+[23]\d)")
_MADE_UP_NEGATIVE = re.compile(r"-(?:9|[1-9]00+|([1-8])\1{2,}|32768|2147483648)")


def find_sentinels(values: Array) -> tuple[float, ...]:
    """The repeated values that lie alone, far outside the rest, where no real pile would."""
    ends = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if not any(_is_suspect(end, int(np.count_nonzero(values == end))) for end in ends):
        return ()
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= _FEWEST_OTHERS:
        return ()
    suspects = [
        value
        for at in [*range(_ENDS), *range(-_ENDS, 0)]
        if _is_suspect(value := float(distinct[at]), counts[at]) and (at == 0 or _is_made_up(value))
    ]
    rest = distinct[~np.isin(distinct, suspects)]
    if len(rest) < _FEWEST_OTHERS:
        return ()
    low, high = float(rest[0]), float(rest[-1])

    def is_far(value: float) -> bool:
        if value > high:  # a cap is near the rest, or not very far from it
            return value - high > 3 * (high - low)
        if _is_made_up(value) and value < 0 <= low:  # no other value is below zero
            return low - value > (float(rest[len(rest) // 2]) - low) / 4
        return low - value > (1 if _is_made_up(value) else 2) * (high - low)

    return tuple(filter(is_far, suspects))


def find_cap(values: Array) -> tuple[float, int] | None:
    """The highest value and its count, if rows pile up there as they do nowhere near it."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= 4 * _FEWEST_OTHERS:
        return None
    top, below = float(distinct[-1]), float(distinct[-2])
    piled = counts[-1] >= max(len(values) / 200, 5 * counts[-6:-1].mean())
    alone = counts[-1] > 2 and top - below > below - float(distinct[0])
    return (top, int(counts[-1])) if piled or alone else None


def _is_suspect(value: float, count: int) -> bool:
    return (count > 1 and _is_made_up(value)) or (
        count > 2 and value < 0 and value == round(value, 2)
    )


def _is_made_up(value: float) -> bool:
    spelled = f"{value:.12g}"
    return bool(_NINES.fullmatch(spelled) or _MADE_UP_NEGATIVE.fullmatch(spelled))
