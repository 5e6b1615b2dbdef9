"""What training decided about each column. It is stored with the model, and never changes."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from app.tables.cells.amounts import amount
from app.tables.cells.spelling import BOOLEANS, Cell, exact, form, key, shape, text
from app.tables.cells.times import POSIX_LAST_YEAR, moment
from app.tables.sheet import Header
from core.table import UNSEEN, Array, Column, Kind

Label = bool | int | float | str
MissingValue = int | float | str
Task = Literal["classification", "regression"]
_LISTED_CATEGORIES = 1_000


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind | Literal["ignored"]
    reason: str = ""  # why it is ignored
    example: int | float | str | None = None
    categories: tuple[str, ...] = ()
    usual_rows: int = 0  # how many rows the median category had; 1 for a key that is read as text
    zero_padded: bool = False  # whether categories have leading zeros, which a cell may have lost
    unit: str = ""
    abbreviated: bool = False  # whether even `5 m` and `5B` are millions and billions
    decimal_comma: bool = False
    grouped: bool = False  # whether training showed the other mark to part thousands
    clock: str = ""  # among durations, what 12:30 is; among times, what a bare number is
    day_first: bool | None = None  # None if no date in training left the order open
    last_year: int = POSIX_LAST_YEAR  # the latest year that two digits stand for
    words: tuple[str, ...] = ()  # the shapes of unread cells; before format 3, the cells
    gaps: tuple[MissingValue, ...] = ()  # values that mean "missing"
    gaps_given: bool = False  # whether the caller named them, be it as none
    exposure: bool = False  # whether it multiplies the expected amount
    optional: bool = False  # an earlier version did without it, so rows may lack it
    deselected: bool = False  # it is ignored because feature selection dropped it
    static: Kind | None = None  # its kind, if a forecaster stores it for each series

    def code_of(self, cell: Cell) -> float:
        """A category's code: by its spelling, or else loosely, if only one category is like it."""
        if (code := self._codes.get(cell if type(cell) is str else text(cell))) is not None:
            return code
        if (code := self._codes.get(exact(cell))) is not None:
            return code
        loose = key(cell)
        if loose.isdecimal() and self.zero_padded and loose not in self._loose_codes:
            return self._unpadded_codes.get(loose.lstrip("0"), UNSEEN)
        return self._loose_codes.get(loose, UNSEEN)

    @cached_property
    def _codes(self) -> dict[str, float]:
        # In a loop of Python's own, which unlike `dict()` lets other threads run.
        codes: dict[str, float] = {each: code for code, each in enumerate(self.categories)}
        codes[""] = math.nan
        return codes

    @cached_property
    def _loose_codes(self) -> dict[str, float]:
        codes = _where_unique(map(key, self.categories))
        if codes.keys() <= BOOLEANS.keys():
            codes |= {str(int(BOOLEANS[word])): code for word, code in codes.items()}
        return codes

    @cached_property
    def _unpadded_codes(self) -> dict[str, float]:
        return _where_unique(each.lstrip("0") for each in self.categories)

    def prepare(self) -> None:
        """Build the tables that `code_of` needs. For a million categories it takes a second."""
        _ = self._codes, self._loose_codes, self.zero_padded and self._unpadded_codes

    def __getstate__(self) -> dict[str, Any]:
        """Those tables are built again sooner than they are sent to a worker."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def is_stray(self, cell: Cell) -> bool:
        """Whether training took a cell like this one as missing."""
        return bool(self.words) and (form(cell) in self.word_forms or shape(cell) in self.words)

    @cached_property
    def word_forms(self) -> frozenset[str]:
        return frozenset(map(form, self.words))

    @cached_property
    def markers(self) -> tuple[float, ...]:
        """The numbers or dates that `gaps` stand for, however a cell spells them."""
        if self.kind == "date":
            dates = (moment(gap, self.last_year) for gap in self.gaps)
            return tuple(date[0] for date in dates if date and date[0] is not None)
        numbers = map(amount, self.gaps if self.kind == "number" else ())
        return tuple(number.value for number in numbers if number)

    def masked(self, values: Array) -> Array:
        return np.where(np.isin(values, self.markers), np.nan, values) if self.markers else values

    def describe(self) -> dict[str, Any]:
        about: dict[str, Any] = {"name": self.name, "type": self.kind}
        if self.static:
            return about | {"type": self.static, "static": True}
        if self.kind == "ignored":
            return about | {"reason": self.reason}
        if self.kind == "category":
            about["categories"] = list(self.categories[:_LISTED_CATEGORIES])
            about["distinct"] = len(self.categories)
        details = {
            "unit": "s" if self.kind == "number" and self.clock else self.unit,
            "gap_values": list(self.gaps),
            "exposure": self.exposure,
        }
        return about | {"example": self.example} | {k: v for k, v in details.items() if v}


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Feature, ...]  # every column but the target, in the order of training
    named: bool = True
    classes: list[Label] | None = None
    outcome: Feature = field(default=Feature("y", "number"))  # how the labels were written
    target_position: int | None = None  # None if the labels came as `y`
    inherited_layouts: tuple[tuple[str, ...], ...] = ()  # of the version before

    @property
    def target(self) -> str | None:
        return None if self.target_position is None else self.outcome.name

    @cached_property
    def used_positions(self) -> tuple[int, ...]:
        return tuple(at for at, feature in enumerate(self.inputs) if feature.kind != "ignored")

    @cached_property
    def used(self) -> tuple[Feature, ...]:
        return tuple(self.inputs[at] for at in self.used_positions)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.used)

    @cached_property
    def own_layouts(self) -> Mapping[int, tuple[str, ...]]:
        """Unnamed rows hold the columns of training without the target, or only those in use."""
        return {len(self.used): self.names, len(self.inputs): tuple(f.name for f in self.inputs)}

    @cached_property
    def layouts(self) -> Mapping[int, tuple[str, ...]]:
        """The columns of an unnamed row, by its width."""
        return {**self.own_layouts, **{len(names): names for names in self.inherited_layouts}}

    @cached_property
    def optional(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.used if feature.optional)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(
            Column(feature.name, feature.kind, len(feature.categories), feature.exposure)
            for feature in self.inputs
            if feature.kind != "ignored"
        )

    @cached_property
    def all_numbers(self) -> bool:
        """Whether a matrix of numbers needs no reading."""
        return all(f.kind == "number" and not f.gaps and not f.exposure for f in self.used)

    @cached_property
    def text_positions(self) -> tuple[int, ...]:
        return tuple(at for at, feature in enumerate(self.used) if feature.kind == "text")

    @cached_property
    def all_names(self) -> tuple[str, ...]:
        """Those of the inputs, in use or not, and of the target."""
        names = tuple(feature.name for feature in self.inputs)
        return names if self.target is None else (*names, self.target)

    def find(self, name: str, taken: Collection[str] = ()) -> Feature | None:
        """The input of this name, as `Header.find` has it."""
        position = self._header.find(name, taken)
        return None if position is None else self.inputs[position]

    @cached_property
    def _header(self) -> Header:
        return Header([feature.name for feature in self.inputs])

    def with_inputs(self, changed: Mapping[str, Feature]) -> Schema:
        return replace(self, inputs=tuple(changed.get(each.name, each) for each in self.inputs))

    def features(self) -> list[dict[str, Any]]:
        return [feature.describe() for feature in self.inputs]

    def to_json(self) -> dict[str, Any]:
        return dict(_adapter().dump_python(self, mode="json", exclude_defaults=True))

    @classmethod
    def from_json(cls, stored: object) -> Schema:
        schema = _adapter().validate_python(stored)
        names = {feature.name for feature in schema.inputs}
        if not schema.used or len(names) < len(schema.inputs):
            raise ValueError("a schema needs a column in use, and a name of its own for each")
        if any((each.kind == "category") != bool(each.categories) for each in schema.inputs):
            raise ValueError("category columns, and no others, list their categories")
        if schema.classes is not None and len(schema.classes) < 2:
            raise ValueError("a classifier has at least two classes")
        if not 0 <= (schema.target_position or 0) <= len(schema.inputs):
            raise ValueError("the target stands outside the table")
        return schema


def _where_unique(keys: Iterable[str]) -> dict[str, float]:
    """Each key's place. One that occurs twice could mean either, and so counts as unseen."""
    codes: dict[str, float] = {}
    for code, each in enumerate(keys):
        codes[each] = UNSEEN if each in codes else code
    return codes


@cache
def _adapter() -> TypeAdapter[Schema]:
    return TypeAdapter(Schema)
