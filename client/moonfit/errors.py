"""The service's problems as exceptions, and its warnings as Python's."""

import sys
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from types import FrameType
from typing import Any


@dataclass(eq=False)
class Error(Exception):
    """A call failed. `detail` names the cause for people; the rest is for programs."""

    code: str
    detail: str
    status: int | None = None  # None unless the service itself refused
    row: int | None = None
    column: str | None = None
    choices: list[dict[str, Any]] | None = None  # options, any one of which settles a doubt

    @classmethod
    def of(cls, problem: Mapping[str, Any]) -> Error:
        place = map(problem.get, ("status", "row", "column", "choices"))
        return cls(problem["code"], problem["detail"], *place)

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"

    def __reduce__(self) -> tuple[type[Error], tuple[Any, ...]]:
        return type(self), astuple(self)


@dataclass(eq=False)
class ServiceWarning(UserWarning):
    """The call succeeded, but the service has something to say of it."""

    message: str
    code: str
    column: str | None = None
    count: int | None = None

    def __str__(self) -> str:
        return self.message


def warn(notices: Iterable[Mapping[str, Any]]) -> None:
    for notice in notices:
        fields = map(notice.get, ("column", "count"))
        warning = ServiceWarning(notice["message"], notice["code"], *fields)
        warnings.warn(warning, stacklevel=_callers_level())


def _callers_level() -> int:
    """A warning points at the line that called the client, however deep in it we are."""
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level
