"""Finding the column that says whose row it is, where each patient or customer has several."""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np

from app.tables.cells.spelling import name_words
from app.tables.column import sample_rows
from core.table import Array, Indices, Key, Target

_PEOPLE = re.compile(
    r"\b(patient|customer|client|user|person|subject|participant|respondent|member|employee"
    r"|student|household|account|kunde|cliente|paciente)(id)?( (id|no|nr|number|code|name|key))?$"
)
_ID = re.compile(r"\b(id|uuid|guid|pid|uid)\b")


def find_ids(categories: Iterable[Key], numbers: Iterable[Key], target: Target) -> Key | None:
    """Of several, take one that is named for people, or else the one that matters most."""
    outcome = cache(partial(_outcome, target))  # most tables have no column that needs it
    merits = [(_merit(each, outcome, ordered=False), each) for each in categories]
    merits += [(_merit(each, outcome, ordered=True), each) for each in numbers]
    merit, best = max(merits, key=lambda pair: pair[0], default=(0, None))
    return best if merit else None


def _merit(column: Key, outcome: Callable[[], Array], ordered: bool) -> float:
    """How much a column is like an id; 0 for one that is none."""
    name, height = name_words(column.name), len(column.values)
    # A state or a product line has many rows to a value, and new values hardly ever come.
    hint, fewest = 0.0, max(30, height**0.5)
    if _PEOPLE.search(name):
        hint, fewest = 1, 10
    elif _ID.search(name):
        hint, fewest = 0.1, max(30, height**0.5 / 4)
    some = column.values[sample_rows(height)]
    if np.any(some > np.floor(some)) or len(np.unique(some)) < fewest / 2:
        return 0
    if ordered and not hint and np.mean(some == 5 * np.round(some / 5)) > 0.35:
        return 0  # amounts heap at round numbers
    values = np.ascontiguousarray(column.values)
    rows = values.argsort()[: np.count_nonzero(~np.isnan(values))]
    ids = np.cumsum(np.r_[False, np.diff(values[rows]) > 0])
    counts = np.bincount(ids)
    repeated = counts[counts > 1].sum() / height
    if len(counts) < fewest or repeated < (0.2 if hint else 0.7) or counts.max() > height / 5:
        return 0
    share, chance = _own_share(ids, counts, outcome()[rows], ordered)
    if hint:
        return hint + max(share, 0)
    return share if share > (max(5 * chance, 0.1) if ordered else max(3 * chance, 0.02)) else 0


def _outcome(target: Target) -> Array:
    """The target as ranks, which no outlier sways; for classes, whether it is the commonest."""
    _, codes, counts = np.unique(target.values, return_inverse=True, return_counts=True)
    levels = counts == counts.max() if target.classes else np.cumsum(counts) - counts / 2
    return np.asarray(levels[codes], float)


def _own_share(ids: Indices, counts: Indices, outcome: Array, ordered: bool) -> tuple[float, float]:
    """Return the share of the outcome's variance that goes with the id, and its standard error.

    Each id's mean is set against the next one's, so a smooth effect, as of an age, does not count.
    """
    means = np.bincount(ids, outcome) / counts
    within = np.sum((outcome - means[ids]) ** 2) / (len(ids) - len(counts))
    noise = 1 / counts[1:] + 1 / counts[:-1]  # of each step, in units of `within`
    excess = np.mean(np.diff(means) ** 2 / noise) - within
    chance = within * np.sqrt(3 / len(noise) + 2 / (len(ids) - len(counts)))
    unit = np.mean(2 / noise) * (outcome.var() or 1)
    return float(excess / unit), float(chance / unit)
