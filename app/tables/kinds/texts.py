"""Columns of free text. A cell is its place in the table's texts, and the schema keeps none."""

import math
import re
from collections import Counter
from itertools import chain
from statistics import fmean

import numpy as np

from app.tables.cells.spelling import Cell, text
from app.tables.column import MIN_TO_JUDGE, RawColumn
from app.tables.schema import Feature
from core.table import Array

_LOOKED_AT, _START = 500, 400  # texts, and characters of each
_WORD = re.compile(r"(?<!\S)(?=\S*?[^\W\d_])[^\s\d]++(?!\S)")
# Scripts without spaces: Chinese and Japanese, then Thai, Lao, Tibetan, Burmese and Khmer.
_UNSPACED = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f]{1,2}|[\u0e00-\u109f\u1780-\u17ff]{1,5}"
)
_PART = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|[^\x00-\x7f]")  # of a key, such as a path or emoji


def infer(column: RawColumn, *, forced: bool = False) -> Feature | None:
    return Feature(column.name, "text") if forced or _is_prose(column) else None


def infer_from_key(column: RawColumn) -> Feature | None:
    """A key is tried as text if most cells have a part that some, but not all, others share."""
    parts = [set(_PART.findall(each)) for each in _some_texts(column)]
    counts = Counter(chain.from_iterable(parts))
    shared = {part for part, n in counts.items() if 2 + len(parts) / 100 < n < 0.9 * len(parts)}
    is_text = 2 * sum(not shared.isdisjoint(own) for own in parts) > len(parts)
    return Feature(column.name, "text", usual_rows=1) if is_text else None


def read(column: RawColumn, feature: Feature) -> Array:
    cells, codes = column.distinct
    texts = list(map(text, cells))
    places = [at if each else math.nan for at, each in enumerate(texts, len(column.texts))]
    column.texts.extend(texts)
    return np.array(places, np.float64)[codes]


def read_alone(feature: Feature, cell: Cell) -> float | None:
    """The caller, who keeps the texts, gives it its place."""
    return 0 if text(cell) else math.nan


def spell(feature: Feature, value: float) -> None:
    return None


def _some_texts(column: RawColumn) -> list[str]:
    cells = column.sample.distinct.cells
    return [text(cell)[:_START] for cell in cells[:: len(cells) // _LOOKED_AT + 1]]


def _is_prose(column: RawColumn) -> bool:
    """Whether the cells are sentences, or phrases of which new rows will bring new ones."""
    some = _some_texts(column)
    phrases = [tuple(_WORD.findall(_UNSPACED.sub(r" \g<0> ", each))) for each in some if each]
    if not phrases:
        return False
    words = fmean(map(len, phrases))
    parts = max(words, fmean(len(each.split()) for each in some if each))  # a log has few words
    in_lower_case = fmean(sum(map(str.islower, phrase)) for phrase in phrases)
    # A long name that repeats, of a film or a college, is an id. Its words have capitals.
    if parts >= 8 or words >= 6 or (len(phrases) > 10 and (words >= 5 or in_lower_case >= 3)):
        return True
    if parts < 4 and (words < 1.5 or len(set(phrases)) < MIN_TO_JUDGE):  # "order no 17"
        return False
    once = column.counts.count(1)
    return once >= MIN_TO_JUDGE and 4 * once >= column.filled
