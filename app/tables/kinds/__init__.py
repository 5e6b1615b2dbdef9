"""The kinds of column. Each is a module that fits `Reader`, and a line in `READERS`."""

import math
from typing import Any, Protocol

from app.tables.cells.spelling import Cell
from app.tables.column import RawColumn
from app.tables.kinds import categories, dates, numbers
from app.tables.schema import Feature
from core.table import Array


class Reader(Protocol):
    def infer(self, column: RawColumn, *, forced: bool = False) -> Feature | None:
        """How to read the column, if it is of this kind or `types` says that it is."""

    def read(self, column: RawColumn, feature: Feature) -> Array:
        """Each row's value: the same in training and in prediction."""

    def read_alone(self, feature: Feature, cell: Cell) -> float | None:
        """Read a cell that needs neither its column nor a warning. Any other gives None."""

    def spell(self, feature: Feature, value: float) -> int | float | str:
        """A cell that is read as this value."""


# In the order in which they are tried on a column of unknown kind.
READERS: dict[str, Reader] = {"number": numbers, "date": dates, "category": categories}


def read(column: RawColumn, feature: Feature) -> Array:
    return READERS[feature.kind].read(column, feature)


def read_alone(feature: Feature, cell: Any) -> float | None:
    if cell is None:
        return math.nan
    return None if type(cell) in (list, dict) else READERS[feature.kind].read_alone(feature, cell)
