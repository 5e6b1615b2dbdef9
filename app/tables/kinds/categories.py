"""Columns of categories, as codes counted from the commonest."""

import numpy as np

from app.tables.cells.spelling import BOOLEANS, CODE, Cell, exact
from app.tables.column import MIN_TO_JUDGE, RawColumn
from app.tables.schema import Feature
from core.table import UNSEEN, Array


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    """A category feature, unless the column is a key."""
    if not forced and _is_key(column):
        return None
    keys, spellings, codes = column.grouping
    # Formats spell whole numbers and booleans in their own ways; the key is the same in all.
    categories = tuple(
        each if each in BOOLEANS or each.removeprefix("-").isdecimal() else exact(spelling)
        for each, spelling in zip(keys, spellings, strict=True)
    )
    return Feature(
        column.name,
        "category",
        categories=categories,
        usual_rows=int(np.count_nonzero(codes == (len(keys) - 1) // 2)),
        zero_padded=any(map(CODE.fullmatch, categories)),
    )


def read(column: RawColumn, feature: Feature) -> Array:
    known = np.fromiter(map(feature.code_of, column.distinct.cells), np.float64)
    if unseen := np.flatnonzero(known == UNSEEN).tolist():
        column.warn("unseen_category", "has values that training never saw: {cells}", unseen)
    return known[column.distinct.codes]


def read_alone(feature: Feature, cell: Cell) -> float | None:
    return None if (code := feature.code_of(cell)) == UNSEEN else code


def spell(feature: Feature, value: float) -> str:
    return feature.categories[int(value)]


def _is_key(column: RawColumn) -> bool:
    """Whether over 95% of the filled rows differ."""
    sample = column.sample
    variety, filled = _variety(sample)
    if sample is column or variety <= 0.95:
        return variety > 0.95 and filled >= MIN_TO_JUDGE
    return (variety == 1 and filled > 0.9 * sum(sample.counts)) or _variety(column)[0] > 0.95


def _variety(column: RawColumn) -> tuple[float, int]:
    """How many different values there are to a filled row, and how many such rows."""
    filled = int(np.count_nonzero(column.grouping.codes >= 0))
    return len(column.grouping.keys) / max(filled, 1), filled
