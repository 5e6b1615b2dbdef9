"""What training decided about each column. It is stored with the model, and never changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal

from pydantic import TypeAdapter

from app.tables.cells.spelling import BOOLEANS, fold, key
from core.table import Column, Kind

Label = bool | int | float | str
Task = Literal["classification", "regression"]
_LISTED_CATEGORIES = 1_000


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind | Literal["ignored"]
    reason: str = ""  # why it is ignored
    example: int | float | str | None = None
    categories: tuple[str, ...] = ()
    unit: str = ""
    decimal_comma: bool = False
    day_first: bool | None = None  # None if no date in training left the order open
    words: tuple[str, ...] = ()  # what stood among numbers or dates, and was taken as a gap

    @cached_property
    def codes(self) -> dict[str, float]:
        """Each category's code, by its key and by the spelling that it is listed in."""
        codes = {key(category): float(code) for code, category in enumerate(self.categories)}
        if codes.keys() <= BOOLEANS.keys():
            codes |= {str(int(BOOLEANS[word])): code for word, code in codes.items()}
        listed = {category: float(code) for code, category in enumerate(self.categories)}
        return codes | listed | {"": float("nan")}

    def describe(self) -> dict[str, Any]:
        about: dict[str, Any] = {"name": self.name, "type": self.kind}
        if self.kind == "ignored":
            return about | {"reason": self.reason}
        if self.kind == "category":
            about["categories"] = list(self.categories[:_LISTED_CATEGORIES])
            about["distinct"] = len(self.categories)
        return about | {"example": self.example}


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Feature, ...]  # every column but the target, in the order of training
    named: bool = True
    classes: list[Label] | None = None
    outcome: Feature = field(default=Feature("y", "number"))  # how the labels were written
    target_position: int | None = None  # None if the labels came as `y`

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
    def columns(self) -> tuple[Column, ...]:
        return tuple(
            Column(feature.name, feature.kind, len(feature.categories))
            for feature in self.inputs
            if feature.kind != "ignored"
        )

    @cached_property
    def categories(self) -> Mapping[str, Sequence[str]]:
        return {each.name: each.categories for each in self.used if each.kind == "category"}

    @cached_property
    def all_numbers(self) -> bool:
        return all(feature.kind == "number" for feature in self.used)

    def features(self) -> list[dict[str, Any]]:
        return [feature.describe() for feature in self.inputs]

    def to_json(self) -> dict[str, Any]:
        return dict(_adapter().dump_python(self, mode="json", exclude_defaults=True))

    @classmethod
    def from_json(cls, stored: object) -> "Schema":
        schema = _adapter().validate_python(stored)
        names = {fold(feature.name) for feature in schema.inputs}
        if not schema.used or len(names) < len(schema.inputs):
            raise ValueError("a schema needs a column in use, and a name of its own for each")
        if any((each.kind == "category") != bool(each.categories) for each in schema.inputs):
            raise ValueError("category columns, and no others, list their categories")
        if schema.classes is not None and len(schema.classes) < 2:
            raise ValueError("a classifier has at least two classes")
        if not 0 <= (schema.target_position or 0) <= len(schema.inputs):
            raise ValueError("the target stands outside the table")
        return schema


@cache
def _adapter() -> TypeAdapter[Schema]:
    return TypeAdapter(Schema)
