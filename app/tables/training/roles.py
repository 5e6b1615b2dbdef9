"""What the options of a training say of each column."""

from typing import Literal, Protocol

from app.errors import BadInput
from app.tables.cells.spelling import quote
from app.tables.schema import Label, MissingValue, Task
from app.tables.sheet import UNNAMED, Header, Sheet
from core.config import Preset
from core.table import Kind


class ColumnOptions(Protocol):
    """What reading needs of a training's options, which `app.handlers.options` declares."""

    target: str | None
    task: Task | None
    ignore: list[str] | None
    types: dict[str, Kind] | None
    gaps: dict[str, list[MissingValue]] | None
    weight: str | None
    class_weight: Literal["balanced"] | dict[str, float] | None
    group: str | None
    exposure: str | None
    positive: Label | None
    time: str | Literal[False] | None
    preset: Preset
    horizon: int | None
    series: list[str] | None
    known: list[str] | None
    step: str | None
    absent: Literal["zero", "missing"] | None


class Roles:
    """The options by position. Labels that came as `y` have the position None."""

    def __init__(self, sheet: Sheet, options: ColumnOptions, target: int | None = None) -> None:
        self.header, self.target = Header(sheet.header), target
        self.texts: list[str] = []
        find = self.header.require
        self.kinds = {find(name, "types"): kind for name, kind in (options.types or {}).items()}
        self.ignored = {find(name, "ignore") for name in options.ignore or ()}
        self.gaps = {
            None if name == "y" and options.target is None else find(name, "gaps"): tuple(gaps)
            for name, gaps in (options.gaps or {}).items()
        }
        self.weight = self._position(options.weight, "weight")
        self.group = self._position(options.group, "group")
        self.exposure = self._position(options.exposure, "exposure")
        self.time = self._position(options.time or None, "time")

    def reason_to_ignore(self, position: int) -> str | None:
        """Why a column is left out before a look at its cells."""
        if position in self.ignored and position != self.exposure:
            return "You chose `ignore` for it."
        if position in self.kinds or position == self.exposure:
            return None
        if position in (self.weight, self.group):
            return f"It is each row's {'group' if position == self.group else 'weight'}."
        if self.header.names[position].startswith(UNNAMED) and position != self.time:
            return "It has no name, like the row labels that pandas and R write."
        return None

    def _position(self, name: str | None, option: str) -> int | None:
        if name is None:
            return None
        if (position := self.header.require(name, option)) == self.target:
            detail = f"{quote(name)} is the target, and cannot be the `{option}` as well."
            raise BadInput("conflicting_options", detail, column=name)
        return position
