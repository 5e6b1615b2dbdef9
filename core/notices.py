"""Warnings and errors that a fit can give."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning about a result that is still usable."""

    code: str
    message: str
    column: str | None = None
    count: int | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass
class FitError(ValueError):
    """No usable model can come of this table and recipe."""

    code: str
    message: str

    def __str__(self) -> str:
        return self.message
