"""Text for people to read. What came from a table never moves a terminal's cursor."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Control characters, line separators, and the marks that reverse the direction of text.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def harmless(text: object) -> str:
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.3f}" if value == 0 or 0.01 <= abs(value) < 1e12 else f"{value:.3g}"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned columns, one line to a row however long, so that `grep` and `awk` work."""
    lines = [[harmless(cell) for cell in row] for row in (heading, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(_padded, line, widths, strict=True)).rstrip() for line in lines]


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def _width(text: str) -> int:
    spacing = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in spacing)
