"""Deciding, once, at training, what each column is."""

import math
from dataclasses import replace

import numpy as np

from app.tables.column import SAMPLE, RawColumn
from app.tables.kinds import READERS, categories
from app.tables.schema import Feature
from core.table import Array

FEWEST_TO_JUDGE = 5  # in fewer rows, any column may happen to be unique or to count up
_UNIQUE = "It is a key: nearly every row has a text of its own."


def infer(column: RawColumn, kind: str | None) -> tuple[Feature, Array | None]:
    """The column's feature, and its values unless it is ignored. `kind` overrules."""
    forced = kind is not None
    for reader in [READERS[kind]] if kind else READERS.values():
        if reader is categories and not forced and (reason := _why_not_categories(column)):
            return ignored(column.name, reason), None
        if feature := reader.infer(column, forced=forced):
            break
    assert feature is not None  # any column can be categories
    values = reader.read(column, feature)
    if math.isnan(lowest := np.fmin.reduce(values)):
        return ignored(column.name, "It is empty."), None
    # One value beside gaps still tells rows apart, as a column of ticks does.
    if kind is None and lowest == values.max():
        return ignored(column.name, "It is constant: every row has the same value."), None
    return replace(
        feature, example=reader.spell(feature, _typical(feature, values, lowest))
    ), values


def ignored(name: str, reason: str) -> Feature:
    return Feature(name, "ignored", reason)


def _why_not_categories(column: RawColumn) -> str:
    if column.sample is not column and _is_unique(column.sample):
        return _free_text(column.sample) or _UNIQUE
    return _free_text(column) or _UNIQUE * _is_key(column)


def _is_unique(sample: RawColumn) -> bool:
    """Whether the sample has no repeat, and would show some if each text stood in two rows."""
    return _variety(sample) == 1 and len(sample.grouping.keys) * SAMPLE > 10 * sample.sheet.height


def _variety(column: RawColumn) -> float:
    """How many different texts there are to a filled row."""
    filled = int(np.count_nonzero(column.grouping.codes >= 0))
    return len(column.grouping.keys) / filled if filled >= FEWEST_TO_JUDGE else 0


def _is_key(column: RawColumn) -> bool:
    return _variety(column) > 0.95


def _free_text(column: RawColumn) -> str:
    keys = column.grouping.keys
    wordy = _variety(column) > 0.5 and sum(key.count(" ") for key in keys) >= 3 * len(keys)
    return "It is free text: most rows have a sentence of their own." if wordy else ""


def _typical(feature: Feature, values: Array, lowest: float) -> float:
    some = values[:: len(values) // 500 + 1]
    some = np.sort(some[~np.isnan(some)])
    return float(some[len(some) // 2] if some.size and not feature.categories else lowest)
