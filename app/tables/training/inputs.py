"""The inputs: deciding, once, at training, what each column is."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.errors import BadInput
from app.tables import kinds
from app.tables.cells.spelling import form, quote
from app.tables.column import FEWEST_TO_JUDGE, RawColumn
from app.tables.schema import Feature
from app.tables.sheet import Sheet
from app.tables.training.roles import Roles
from app.tables.training.sentinels import find_sentinels
from core.notices import Notice
from core.table import Array, Indices

EMPTY, CONSTANT = "It is empty.", "It is constant: every row has the same value."


class Input(NamedTuple):
    feature: Feature
    values: Array | None = None  # None if it is ignored


def read_input(sheet: Sheet, position: int, roles: Roles, warnings: list[Notice]) -> Input:
    if position != roles.exposure and (reason := roles.reason_to_ignore(position)):
        return ignored(roles.header.names[position], reason)
    column = roles.prepared(RawColumn.at(sheet, position), position)
    is_exposure = position == roles.exposure
    read = _read_exposure(column) if is_exposure else infer(column, roles.kinds.get(position))
    warnings += column.warnings
    return read


def without_counters(inputs: Mapping[int, Input], rows: Indices, roles: Roles) -> list[Input]:
    """Ignore the columns that count up from 0 or 1 with `rows`, unless no other is in use."""
    used = {at: values for at, (_, values) in inputs.items() if values is not None}
    guessed = used.keys() - {*roles.kinds, roles.exposure}
    counters = {
        at for at in guessed if inputs[at].feature.kind == "number" and _counts_up(used[at], rows)
    }
    if counters == used.keys():
        return list(inputs.values())
    return [
        ignored(each.feature.name, "It counts the rows.") if at in counters else each
        for at, each in inputs.items()
    ]


def infer(column: RawColumn, kind: str | None) -> Input:
    """Decide the column's type, unless `kind` gives it, and read it."""
    readers = [kinds.READERS[kind]] if kind else kinds.READERS.values()
    found = (reader.infer(column, forced=kind is not None) for reader in readers)
    if (feature := next(filter(None, found), None)) is None:
        return ignored(column.name, "It is a key: nearly every row has a text of its own.")
    if feature.kind == "text":
        column.warnings.clear()  # they would quote it
    feature, values = read_first(column, feature)
    if math.isnan(lowest := float(np.fmin.reduce(values))):
        return ignored(column.name, EMPTY)
    # One value beside gaps still tells rows apart, as a column of ticks does.
    if kind is None and lowest == values.max():
        return ignored(column.name, CONSTANT)
    typical = 0 if feature.kind == "category" else _middle(values, lowest)
    return Input(replace(feature, example=kinds.spell(feature, typical)), values)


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
    gaps = dict.fromkeys((*(earlier.gaps if earlier else ()), *found))
    feature = replace(feature, gaps=tuple(gaps))
    return feature, feature.masked(values)


def ignored(name: str, reason: str) -> Input:
    return Input(Feature(name, "ignored", reason))


def _read_exposure(column: RawColumn) -> Input:
    feature, values = infer(column if column.gaps else column.without([]), "number")
    values = np.full(column.sheet.height, np.nan) if values is None else values
    column.refuse_negatives(values, "invalid_exposure", "an exposure")
    if not values.any():
        detail = f"`exposure` column {quote(column.name)} is 0 in every row."
        raise BadInput("invalid_exposure", detail, column=column.name)
    if count := int(np.count_nonzero(values == 0)):
        message = f"is 0 in {count:,} rows, which tell nothing of the rate and are not learnt"
        column.warn("zero_exposure", message, count=count)
    return Input(replace(feature, exposure=True), values)


def _counts_up(values: Array, rows: Indices) -> bool:
    start = values[0] - rows[0]
    return len(rows) >= FEWEST_TO_JUDGE and start in (0, 1) and np.array_equal(values, rows + start)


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


def _middle(values: Array, lowest: float) -> float:
    some = values[:: len(values) // 500 + 1]
    some = np.sort(some[~np.isnan(some)])
    return float(some[len(some) // 2] if some.size else lowest)
