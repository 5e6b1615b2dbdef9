"""Columns of categories, as codes counted from the commonest."""

import numpy as np

from app.tables.cells.spelling import BOOLEANS, PLAIN_NUMBER, Cell, key, text
from app.tables.column import RawColumn
from app.tables.schema import Feature
from core.table import UNSEEN, Array


def infer(column: RawColumn, *, forced: bool = False) -> Feature:
    keys, spellings, _ = column.grouping
    # Formats spell numbers and booleans in their own ways; the key is the same in all.
    categories = tuple(
        key if key in BOOLEANS or PLAIN_NUMBER.fullmatch(key) else text(spelling)
        for key, spelling in zip(keys, spellings, strict=True)
    )
    return Feature(column.name, "category", categories=categories)


def read(column: RawColumn, feature: Feature) -> Array:
    cells, codes = column.distinct
    known = [feature.codes.get(key(cell), UNSEEN) for cell in cells]
    if unseen := [index for index, code in enumerate(known) if code == UNSEEN]:
        column.warn("unseen_category", "has values that training never saw: {cells}", unseen)
    return np.array(known, np.float64)[codes]


def read_alone(feature: Feature, cell: Cell) -> float | None:
    code = feature.codes.get(cell) if type(cell) is str else None
    return feature.codes.get(key(cell)) if code is None else code


def spell(feature: Feature, value: float) -> str:
    return feature.categories[int(value)]
