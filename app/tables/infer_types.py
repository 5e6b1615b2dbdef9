"""Deciding, once, at training, what each column is."""

import math
from dataclasses import replace

import numpy as np

from app.tables import kinds
from app.tables.cells.spelling import form, quote
from app.tables.column import RawColumn
from app.tables.schema import Feature
from app.tables.sentinels import find_sentinels
from core.table import Array

EMPTY, CONSTANT = "It is empty.", "It is constant: every row has the same value."


def infer(column: RawColumn, kind: str | None) -> tuple[Feature, Array | None]:
    """The column's feature, and its values unless it is ignored. `kind` overrules."""
    readers = [kinds.READERS[kind]] if kind else kinds.READERS.values()
    found = (reader.infer(column, forced=kind is not None) for reader in readers)
    if (feature := next(filter(None, found), None)) is None:
        return ignored(column.name, "It is a key: nearly every row has a text of its own."), None
    if feature.kind == "text":
        column.warnings.clear()  # they would quote it
    feature, values = read_first(column, feature)
    if math.isnan(lowest := np.fmin.reduce(values)):
        return ignored(column.name, EMPTY), None
    # One value beside gaps still tells rows apart, as a column of ticks does.
    if kind is None and lowest == values.max():
        return ignored(column.name, CONSTANT), None
    example = kinds.READERS[feature.kind].spell(feature, _middle(values, lowest))
    return replace(feature, example=example), values


def read_first(column: RawColumn, feature: Feature) -> tuple[Feature, Array]:
    """Read a column of the training table, and complete its feature with what means "missing"."""
    feature = replace(feature, gaps=column.gaps or ())
    if column.earlier and column.earlier.kind == feature.kind != "category":
        feature = _with_earlier_gaps(feature, column.earlier, overruled=column.gaps is not None)
    if feature.kind == "category":  # its codes are at hand
        return feature, np.where(column.grouping.codes < 0, np.nan, column.grouping.codes)
    values = kinds.read(column, feature)
    if feature.kind == "number" and column.gaps is None and (found := find_sentinels(values)):
        missing = np.isin(values, found)
        message = (
            f"has {quote(*found)} in {np.count_nonzero(missing):,} rows, far outside its other "
            'values, which is taken to mean "missing". If it is real, give the column an empty '
            "list in `gaps`"
        )
        column.warn("value_as_gap", message, count=int(np.count_nonzero(missing)))
        return replace(feature, gaps=(*feature.gaps, *found)), np.where(missing, np.nan, values)
    return feature, values


def _with_earlier_gaps(feature: Feature, earlier: Feature, overruled: bool) -> Feature:
    """Callers may go on sending what the version before took for a gap."""
    words = {form(word): word for word in earlier.words if form(word) not in feature.word_forms}
    refused = [word for word in words.values() if kinds.try_reading(feature, word) is None]
    gaps = feature.gaps if overruled else earlier.gaps
    return replace(feature, words=(*feature.words, *refused), gaps=gaps)


def ignored(name: str, reason: str) -> Feature:
    return Feature(name, "ignored", reason)


def _middle(values: Array, lowest: float) -> float:
    some = values[:: len(values) // 500 + 1]
    some = np.sort(some[~np.isnan(some)])
    return float(some[len(some) // 2] if some.size else lowest)
