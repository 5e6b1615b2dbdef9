"""Which ids get a learnt vector, through which they can interact with the other columns.

A vector for a rare id would mostly learn noise, unless the table shows such an interaction.
"""

from typing import NamedTuple

import numpy as np

from core.studying.ids import Id, Levels
from core.table import Array

MOST_VECTORS = 2048  # for a column; every step moves them all
FEW_ROWS, MANY_ROWS = 8, 48  # that an id needs, with evidence of an interaction and without
EVIDENCE = 0.03


class VectorColumn(NamedTuple):
    column: int
    keys: Array  # the values that have a vector of their own; the others share one more


def choose_vectors(found: Id, ids: Levels, errors: Array, others: Array) -> VectorColumn | None:
    """`errors` are the linear stage's, and `others` some inputs of other columns."""
    interacts = _interaction(ids, errors, others) > EVIDENCE
    commonest = np.argsort(-ids.counts, kind="stable")[:MOST_VECTORS]
    chosen = np.sort(commonest[ids.counts[commonest] >= (FEW_ROWS if interacts else MANY_ROWS)])
    if interacts or (found.share > 0.02 and ids.counts[chosen].sum() > 0.2 * len(ids.slots)):
        return VectorColumn(found.column, ids.keys[chosen])
    return None


def _interaction(ids: Levels, errors: Array, inputs: Array) -> float:
    """Return the share of the errors that a slope for each id would explain, beyond chance."""
    rows = np.flatnonzero(ids.counts[ids.slots] >= FEW_ROWS)
    if not len(rows) * len(inputs):
        return 0.0
    covered = len(rows) / len(ids.slots)
    rows = rows[ids.slots[rows].argsort()][:20_000]
    _, starts, n = np.unique(ids.slots[rows], return_index=True, return_counts=True)

    def per_id(x: Array) -> Array:
        return np.add.reduceat(x, starts, axis=-1)

    def centred(x: Array) -> Array:
        return np.asarray(x - (per_id(x) / n).astype(np.float32).repeat(n, axis=-1))

    x, r = centred(inputs.take(rows, axis=1)), centred(errors[:4].take(rows, axis=1))
    chance = n / np.maximum(n - 1, 1)
    excess = np.sum([per_id(p) ** 2 - chance * per_id(p * p) for p in (x * e for e in r)], axis=0)
    excess /= per_id(x * x) + 1e-3
    gains = excess.sum(axis=1) - 3 * np.linalg.norm(excess, axis=1)
    return covered * float(gains.clip(0).sum() / ((r * r).sum() + 1e-12))
