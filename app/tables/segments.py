"""The segments of a column: its categories, bands of a number, or periods of a date."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from app.errors import BadInput
from app.tables import kinds
from app.tables.cells.spelling import quote
from app.tables.column import RawColumn
from app.tables.schema import Feature, Label, Schema
from app.tables.sheet import Header, Sheet
from app.tables.training.inputs import infer
from app.tables.training.steps import named_step
from core.table import Array, Indices

MAX_CATEGORIES, MAX_NUMBERS, BANDS, MAX_PERIODS = 50, 12, 5, 36
OTHERS = "(other)"


def segments_of(sheet: Sheet, name: str, schema: Schema) -> Iterator[tuple[Label | None, Indices]]:
    """Yield each segment's name with its rows, and last those in which the column is missing."""
    column = RawColumn.at(sheet, Header(sheet.header).require(name, "by"))
    trained = schema.find(column.name)
    feature, values = infer(column, None, live=trained)
    if values is None or feature.kind == "text":  # a constant, a key or phrases
        feature, values = infer(column, "category")
    if values is None:
        raise BadInput("invalid_option", f"`by` column {quote(name)} is empty.", column=name)
    known = np.flatnonzero(~np.isnan(values))
    labels, codes = _segments(feature, values[known])
    for code, label in enumerate(labels):
        if len(rows := known[codes == code]):
            yield label, rows
    if len(known) < len(values):
        yield None, np.flatnonzero(np.isnan(values))


def _segments(feature: Feature, values: Array) -> tuple[list[Label | None], Indices]:
    def spelled(some: Array) -> list[Label | None]:
        return [kinds.spell(feature, value) for value in some.tolist()]

    if feature.kind == "category":  # whose codes count from the commonest
        codes = np.minimum(values, MAX_CATEGORIES).astype(int)
        return [*feature.categories[:MAX_CATEGORIES], OTHERS], codes
    if feature.kind == "date":
        for period in ("day", "week", "month", "quarter", "year", "10year", "1000year"):
            step = named_step(period, None, is_date=True)
            periods, codes = np.unique(step.index_of(values), return_inverse=True)
            if len(periods) <= MAX_PERIODS:
                break
        return spelled(step.time_of(periods)), codes
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= MAX_NUMBERS:
        return spelled(distinct), codes
    starts = np.unique(np.quantile(values, np.arange(BANDS) / BANDS, method="higher"))
    bounds = [*distinct.searchsorted(starts), len(distinct)]
    bands = (spelled(distinct[[first, after - 1]]) for first, after in pairwise(bounds))
    return [f"{low} to {high}" for low, high in bands], starts.searchsorted(values, "right") - 1
