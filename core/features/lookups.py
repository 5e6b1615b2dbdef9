"""Lookup tables, by which a trained model serves target encodings and embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import punctuation
from typing import Annotated

import numpy as np

from core.features.dates import read_calendar
from core.features.text import HASH_BITS, WORD, Bags, Tokeniser, tokenise_column, word_hash
from core.table import Array, Indices


@dataclass(frozen=True, slots=True)
class Lookup:
    column: int
    keys: Annotated[Array, "keys"]  # rising: values of cells, or hashes of tokens
    entries: Annotated[Array, "inputs", "slots"]  # a slot for each key, then one for all else
    tokeniser: Tokeniser | None = None  # for a column of text
    holiday: int = 0  # for a date, the row of the calendar that gives its key
    share: float = 0.0  # for ids, the share of the residual variance that they explain


def look_up(lookup: Lookup, cells: Array, texts: Sequence[str]) -> Array:
    """Return (inputs, rows) for the cells of the lookup's column."""
    if lookup.holiday:
        cells = read_calendar(lookup.holiday, cells)
    if lookup.tokeniser is None:
        return lookup.entries.take(find(lookup.keys, cells), axis=1)
    tokens, which = tokenise_column(cells, texts, lookup.tokeniser)
    return fill_bags(lookup.keys, *tokens).sums(lookup.entries).take(which, axis=1)


def for_texts(lookup: Lookup, cells: Array, texts: Sequence[str]) -> Lookup:
    """Precompute a text lookup for these texts, as a lookup by their place in the table."""
    if lookup.tokeniser is None:
        return lookup
    places = np.unique(np.append(cells[~np.isnan(cells)], -1.0))
    return Lookup(lookup.column, places, look_up(lookup, np.append(places, np.nan), texts))


def knows_a_word(lookup: Lookup, text: str) -> bool:
    assert lookup.tokeniser
    for match in WORD.finditer(lookup.tokeniser.fold(text)):
        token = word_hash(match[0]) % 2**HASH_BITS
        is_known = lookup.keys.take(lookup.keys.searchsorted(float(token)), mode="clip") == token
        if is_known and match[0] not in punctuation:
            return True
    return False


def find(keys: Array, values: Array | Indices) -> Indices:
    """Return each value's slot."""
    slots = keys.searchsorted(values)
    slots[keys.take(slots, mode="clip") != values] = len(keys)
    return slots


def fill_bags(keys: Array, text: Indices, token: Indices) -> Bags:
    slots = find(keys, token.astype(float))
    known = slots < len(keys)
    scales = np.maximum(np.bincount(text), 1).astype(np.float32) ** -0.5
    kept = known | (np.diff(text, prepend=-1) > 0)  # no bag may be empty
    return Bags(slots[kept], np.bincount(text[kept]), scales)
