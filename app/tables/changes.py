"""Whether two versions of a model read a column alike."""

import math

from app.tables.cells.spelling import Cell, form, quote
from app.tables.kinds import spell, try_reading
from app.tables.schema import Feature

_MOST_TRIED = 50  # of a feature's categories, and of its words


def reading_change(old: Feature, new: Feature) -> str | None:
    """Say how a cell that `old` reads would mean something else to `new`, or be refused by it."""
    if "ignored" in (old.kind, new.kind):
        return None
    named = f"Column {quote(new.name)}"
    any_text = ("category", "text")  # these take every cell as it is
    if old.kind != new.kind and old.kind not in any_text:
        return f"{named} has the type {new.kind} in place of {old.kind}."
    for cell in _telling_cells(old, new):
        before, after = try_reading(old, cell), try_reading(new, cell)
        if before is None:
            continue
        if after is None:
            unit = f", as its unit is {quote(new.unit)}" if old.unit and new.unit else ""
            return f"{named} would refuse {quote(cell)}{unit}."
        other_value = old.kind not in any_text and before != after
        if math.isnan(before) != math.isnan(after) or (other_value and not math.isnan(before)):
            was, would = _meaning(old, before), _meaning(new, after)
            return f"{named} would read {quote(cell)} as {would} in place of {was}."
    return None


def _telling_cells(old: Feature, new: Feature) -> list[Cell]:
    """Cells that `old` may be sent, one for each choice that a feature makes."""
    words = {form(word): word for word in (*old.words, *new.words)}
    gaps: list[Cell] = [*old.gaps, *new.gaps, *list(words.values())[:_MOST_TRIED]]
    if old.kind == "number":
        return [f"5 {old.unit}", "1.234", "1,234", "5 m", "12:30", *gaps]
    if old.kind == "date":
        return ["01/02/2024", *gaps] if old.day_first is not None else gaps
    if old.kind == "time":
        return [0.5, 14, 1430, 143_000, 52_000, *gaps]
    if old.kind == "text":
        return ["some text", *old.gaps, *new.gaps]
    known = [each for each in old.categories[:_MOST_TRIED] if form(each) not in new.word_forms]
    return [*known, *old.gaps, *new.gaps]


def _meaning(feature: Feature, value: float) -> str:
    if math.isnan(value):
        return "a gap"
    if feature.kind in ("category", "text"):
        return "a value"
    return f"{value:.15g}" if feature.kind == "number" else str(spell(feature, value))
