"""Inputs that are looked up, by a cell's value or by the tokens of its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from core.inputs.dates import read_calendar
from core.inputs.words import tokenise
from core.table import Array, Indices


@dataclass(frozen=True, slots=True)
class Lookup:
    column: int
    keys: Annotated[Array, "keys"]  # rising: values of cells, or hashes of tokens
    entries: Annotated[Array, "inputs", "slots"]  # a slot for each key, then one for all else
    characters: int = 0  # how much of a text is read; 0 for a column of ids
    holiday: int = 0  # for a date, the row of the calendar that gives its key
    share: float = 0.0  # for ids, how much of what other columns leave unexplained they tell
    masks_digits: bool = False  # for text, whether long numbers count by their shape alone


class Bags(NamedTuple):
    """A sparse (texts, slots) matrix. A text's row has unit length, spread over its known slots."""

    slots: Indices
    sizes: Indices  # how many of these belong to each text in turn
    scales: Array

    def sums(self, entries: Array) -> Array:
        """Map (inputs, slots) to (inputs, texts)."""
        starts = self.sizes.cumsum() - self.sizes
        sums = [np.add.reduceat(each.take(self.slots), starts) for each in entries]
        return np.multiply(sums, self.scales, dtype=np.float32)

    def totals(self, values: Array, slots: int) -> Array:
        """Map (inputs, texts) to (inputs, slots), by the transpose."""
        spread = (each.repeat(self.sizes) for each in values * self.scales.astype(float))
        return np.array([np.bincount(self.slots, each, slots) for each in spread], np.float32)


def look_up(lookup: Lookup, cells: Array, texts: Sequence[str]) -> Array:
    """Return (inputs, rows) for the cells of the lookup's column."""
    if lookup.holiday:
        cells = read_calendar(lookup.holiday, cells)
    if not lookup.characters:
        return lookup.entries.take(find(lookup.keys, cells), axis=1)
    distinct, which = distinct_texts(cells, texts, lookup.characters)
    bags = fill_bags(lookup.keys, *tokenise(distinct, lookup.masks_digits))
    return bags.sums(lookup.entries).take(which, axis=1)


def for_texts(lookup: Lookup, cells: Array, texts: Sequence[str]) -> Lookup:
    """Return a lookup by place that gives for these texts, or for none, what one by tokens does."""
    if not lookup.characters:
        return lookup
    places = np.unique(np.append(cells[~np.isnan(cells)], -1.0))
    return Lookup(lookup.column, places, look_up(lookup, np.append(places, np.nan), texts))


def find(keys: Array, values: Array | Indices) -> Indices:
    """Return each value's slot."""
    slots = keys.searchsorted(values)
    slots[keys.take(slots, mode="clip") != values] = len(keys)
    return slots


def distinct_texts(
    cells: Array, texts: Sequence[str], characters: int
) -> tuple[list[str], Indices]:
    """Return the starts of the texts that some cells hold, and which of them each cell holds."""
    places, which = np.unique(cells, return_inverse=True)
    return [
        texts[int(at)][:characters] if 0 <= at < len(texts) else "" for at in places.tolist()
    ], which


def fill_bags(keys: Array, text: Indices, token: Indices) -> Bags:
    slots = find(keys, token.astype(float))
    known = slots < len(keys)
    scales = np.maximum(np.bincount(text), 1).astype(np.float32) ** -0.5
    kept = known | (np.diff(text, prepend=-1) > 0)  # no bag may be empty
    return Bags(slots[kept], np.bincount(text[kept]), scales)
