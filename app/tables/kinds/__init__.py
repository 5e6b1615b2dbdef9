"""The kinds of column. Each is a module that fits `Reader`, and a line in `READERS`."""

import math
import re
from typing import Any, Protocol

from app.tables.cells.spelling import Cell, key
from app.tables.column import RawColumn
from app.tables.kinds import categories, dates, numbers, texts, times
from app.tables.schema import Feature
from core.table import Array

_DIGITS = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")


class Reader(Protocol):
    def infer(self, column: RawColumn, *, forced: bool = False) -> Feature | None:
        """How to read the column, if it is of this kind or `types` says that it is."""

    def read(self, column: RawColumn, feature: Feature) -> Array:
        """Each row's value: the same in training and in prediction."""

    def read_alone(self, feature: Feature, cell: Cell) -> float | None:
        """Read a cell that needs neither its column nor a warning. Any other gives None."""

    def spell(self, feature: Feature, value: float) -> int | float | str | None:
        """A cell that is read as this value."""


# In the order in which they are tried on a column of unknown kind.
READERS: dict[str, Reader] = {
    "time": times,
    "number": numbers,
    "date": dates,
    "text": texts,
    "category": categories,
}


def read(column: RawColumn, feature: Feature) -> Array:
    if feature.gaps and not (feature.kind == "number" and column.plain is not None):
        column = column.without(feature.gaps)
    values = feature.masked(READERS[feature.kind].read(column, feature))
    if feature.exposure:
        column.refuse_negatives(values, "invalid_exposure", "an exposure")
    return values


def spell(feature: Feature, value: float) -> int | float | str | None:
    return READERS[feature.kind].spell(feature, value)


def read_alone(feature: Feature, cell: Any) -> float | None:
    if feature.exposure and not (type(cell) in (int, float) and cell >= 0 and not feature.gaps):
        return None
    if cell is None:
        return math.nan
    if (type(cell) is float or type(cell) is int) and feature.kind == "number":
        return math.nan if cell in feature.markers else cell
    if type(cell) in (list, dict) or (feature.gaps and key(cell) in map(key, feature.gaps)):
        return None
    value = READERS[feature.kind].read_alone(feature, cell)
    return math.nan if value in feature.markers else value


def read_alone_with_point(feature: Feature, cell: Any) -> float | None:
    """Read a cell of a CSV file whose decimal mark is the point, which leaves less in doubt."""
    if (
        feature.kind == "number"
        and not (feature.decimal_comma or feature.exposure)
        and _DIGITS.fullmatch(cell)
    ):
        return math.nan if (value := float(cell)) in feature.markers else value
    return read_alone(feature, cell)
