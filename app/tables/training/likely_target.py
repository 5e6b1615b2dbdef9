"""The column that a person most likely wants predicted: a first offer, never a default."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from app.tables.cells.spelling import name_words

_MOST_CLASSES = 100
# Endings of names, from the surest sign of a target to a sign that it is none.
_SIGNS = {
    9: "target|label|outcome|^(class|response|result)",
    2: "churn(ed)?|default(ed)?|fraud|surviv(ed|al)|attrition|left|exited|converted|approved"
    "|cancell?ed|diagnosis|disease|died|death|species|sentiment|spam|price|prix|preis|precio",
    1: "y|class|status|sales|sold|revenue|profit|salary|wage|income|cost|charges|amount|value|total"
    "|count|demand|quality|rating|score|grade|risk|yield|ventes|umsatz|ventas",
    -1: "id|key|code|zip|name|year|month|day|lat|lon|lng|latitude|longitude|sex|gender",
}


def likely_target(features: Sequence[Mapping[str, Any]], rows: int) -> str | None:
    """Judge by names, then by gaps. Tables tend to end in their target, which counts too."""
    candidates = [each for each in reversed(features) if _can_be_learnt(each, rows)]

    def promise(feature: Mapping[str, Any]) -> tuple[int, bool]:
        weight = 3 if feature is candidates[0] else 1
        return weight * _sign(feature["name"]), feature["empty"] < rows / 5

    best = max(candidates, key=promise, default=None)
    return best["name"] if best else None


def _can_be_learnt(feature: Mapping[str, Any], rows: int) -> bool:
    if feature["type"] == "category":
        return bool(feature["distinct"] <= min(_MOST_CLASSES, rows / 2))
    return bool(feature["type"] == "number")


def _sign(name: str) -> int:
    words = name_words(name).rstrip("0123456789 ")
    return next((sign for sign, ends in _SIGNS.items() if re.search(rf"\b({ends})$", words)), 0)
