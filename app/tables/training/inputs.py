"""Type inference. A column is inferred once, and every later version reads it the same way."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.errors import BadInput
from app.tables import kinds
from app.tables.cells.spelling import has_padded_fractions, is_missing, quote, shape
from app.tables.column import MIN_TO_JUDGE, RawColumn, sample_rows
from app.tables.schema import Feature, MissingValue
from app.tables.sheet import Sheet
from app.tables.training.roles import Roles
from core.features.categorical import tells_apart
from core.notices import Notice
from core.table import Array, Indices, Target

_MIN_SHARE = 0.1  # of what the number leaves unexplained


class Input(NamedTuple):
    feature: Feature
    values: Array | None = None  # None if it is ignored


def read_input(
    sheet: Sheet, position: int, roles: Roles, warnings: list[Notice], live: Feature | None = None
) -> Input:
    """`live` is how the live version reads the column."""
    if reason := roles.reason_to_ignore(position):
        return ignored(roles.header.names[position], reason)
    column = RawColumn.at(sheet, position)
    column.texts = roles.texts
    kind = "number" if position == roles.exposure else roles.kinds.get(position)
    read = infer(column, kind, roles.gaps.get(position), live)
    if position == roles.exposure:
        read = _as_exposure(column, read)
    warnings += column.warnings
    return read


def infer(
    column: RawColumn,
    kind: str | None,
    gaps: tuple[MissingValue, ...] | None = None,
    live: Feature | None = None,
) -> Input:
    """Decide the column's type, unless `kind` or a `live` feature gives it, and read it."""
    live = live if live and live.kind != "ignored" and kind in (None, live.kind) else None
    gaps = gaps if gaps is not None else live.gaps if live else ()
    column = column.without(gaps)
    readers = [kinds.READERS[kind]] if kind else kinds.READERS.values()
    inferred = (reader.infer(column, forced=kind is not None) for reader in readers)
    feature = (live and reuse(column, live)) or next(filter(None, inferred), None)
    if not (feature := feature or kinds.texts.infer_from_key(column)):
        return ignored(column.name, "It is a key: nearly every row has a text of its own.")
    if feature.kind == "text":
        column.warnings.clear()  # they would quote it
    feature = replace(feature, gaps=gaps)
    if feature.kind == "category":  # its codes are at hand
        values = np.where(column.grouping.codes < 0, np.nan, column.grouping.codes)
    else:
        values = kinds.read(column, feature)
    if math.isnan(lowest := float(np.fmin.reduce(values))):
        return ignored(column.name, "It is empty.")
    # One value beside missing ones still tells rows apart, as a column of ticks does.
    if kind is None and not live and lowest == values.max():
        return ignored(column.name, "It is constant: every row has the same value.")
    typical = 0 if feature.kind == "category" else _middle(values, lowest)
    return Input(replace(feature, example=kinds.spell(feature, typical)), values)


def reuse(column: RawColumn, live: Feature) -> Feature | None:
    """The live feature with this table's categories or stray words, unless it cannot read it."""
    if live.kind == "category":
        return kinds.categories.infer(column, forced=True)
    if live.kind == "text":
        return Feature(column.name, "text", usual_rows=live.usual_rows)
    shapes = tuple(sorted(set(map(shape, live.words))))
    feature = replace(live, name=column.name, words=shapes, exposure=False, optional=False)
    trial = replace(column, warnings=[], bad_cells="gap")
    values = kinds.READERS[live.kind].read(trial, feature)
    if not any(warning.code == "bad_cells" for warning in trial.warnings):
        return feature
    cells, codes = column.distinct
    unread = [at for at in np.unique(codes[np.isnan(values)]).tolist() if not is_missing(cells[at])]
    words = [at for at in unread if not feature.is_stray(cells[at])]
    if not column.are_few(words, 0.2):
        return None
    return replace(feature, words=(*shapes, *column.shapes_of(words)))


def without_counters(
    inputs: Mapping[int, Input], rows: Indices, roles: Roles, frozen: Collection[int] = ()
) -> dict[int, Input]:
    """Ignore the columns that count up from 0 or 1 with `rows`, unless no other is in use."""
    used = {at: values for at, (_, values) in inputs.items() if values is not None}
    guessed = used.keys() - {*roles.kinds, roles.exposure, roles.time, *frozen}
    counters = {
        at for at in guessed if inputs[at].feature.kind == "number" and _counts_up(used[at], rows)
    }
    if counters == used.keys():
        return dict(inputs)
    reason = "It counts the rows."
    return {**inputs, **{at: ignored(inputs[at].feature.name, reason) for at in counters}}


def ignored(name: str, reason: str) -> Input:
    return Input(Feature(name, "ignored", reason))


def _as_exposure(column: RawColumn, read: Input) -> Input:
    values = np.full(column.sheet.height, np.nan) if read.values is None else read.values
    column.refuse_negatives(values, "invalid_exposure", "an exposure")
    if not values.any():
        detail = f"`exposure` column {quote(column.name)} is 0 in every row."
        raise BadInput("invalid_exposure", detail, column=column.name)
    if count := int(np.count_nonzero(values == 0)):
        message = f"is 0 in {count:,} rows, which tell nothing of the rate and are not learnt"
        column.warn("zero_exposure", message, count=count)
    return Input(replace(read.feature, exposure=True), values)


def _counts_up(values: Array, rows: Indices) -> bool:
    start = values[0] - rows[0]
    return len(rows) >= MIN_TO_JUDGE and start in (0, 1) and np.array_equal(values, rows + start)


def _middle(values: Array, lowest: float) -> float:
    some = values[:: len(values) // 500 + 1]
    some = np.sort(some[~np.isnan(some)])
    return float(some[len(some) // 2] if some.size else lowest)


def are_codes(column: RawColumn, values: Array, target: Target) -> bool:
    """Whether a number's spellings differ in their target, as a price's 2.5 and 2.50 do not."""
    some = values[sample_rows(len(values))]
    if column.cells.native or not np.nansum(some % 1) or 2 * len(np.unique(some)) > len(some):
        return False
    if not has_padded_fractions(column.sample.distinct.cells):
        return False
    return tells_apart(column.distinct.codes, values, target) > _MIN_SHARE
