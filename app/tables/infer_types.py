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
    typical = 0 if feature.kind == "category" else _middle(values, lowest)
    return replace(feature, example=kinds.spell(feature, typical)), values


def read_first(column: RawColumn, feature: Feature) -> tuple[Feature, Array]:
    """Read a column of the training table, and complete its feature with what means "missing"."""
    feature = replace(feature, gaps=column.gaps or ())
    if feature.kind == "category":  # its codes are at hand
        return feature, np.where(column.grouping.codes < 0, np.nan, column.grouping.codes)
    earlier = column.earlier if column.earlier and column.earlier.kind == feature.kind else None
    if earlier:  # callers may go on sending what the version before took for a gap
        feature = replace(feature, words=(*feature.words, *_refused(earlier.words, feature)))
    values = kinds.read(column, feature)
    if column.gaps is not None or feature.kind not in ("number", "date"):
        return feature, values
    found = _guess_gaps(column, values) if feature.kind == "number" else ()
    feature = replace(
        feature, gaps=tuple(dict.fromkeys((*(earlier.gaps if earlier else ()), *found)))
    )
    return feature, feature.masked(values)


def _refused(words: tuple[str, ...], feature: Feature) -> list[str]:
    """One word of each form that the feature can neither read nor take for a gap."""
    unlike = {form(word): word for word in words}.values()
    return [word for word in unlike if kinds.try_reading(feature, word) is None]


def _guess_gaps(column: RawColumn, values: Array) -> tuple[float, ...]:
    if found := find_sentinels(values):
        count = int(np.count_nonzero(np.isin(values, found)))
        message = (
            f"has {quote(*found)} in {count:,} rows, far outside its other values, which is taken "
            'to mean "missing". If it is real, give the column an empty list in `gaps`'
        )
        column.warn("value_as_gap", message, count=count)
    return found


def ignored(name: str, reason: str) -> Feature:
    return Feature(name, "ignored", reason)


def _middle(values: Array, lowest: float) -> float:
    some = values[:: len(values) // 500 + 1]
    some = np.sort(some[~np.isnan(some)])
    return float(some[len(some) // 2] if some.size else lowest)
