"""The rows that a network learns from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.inputs.encoding import Encoding, encode
from core.inputs.lookups import find
from core.network import Inputs, Layout
from core.objectives import Objective
from core.recipe import Recipe
from core.studying.linear_stage import Stage
from core.table import Array, Indices, Mask

MAX_KEPT_INPUTS = 2**25  # a table that encodes to more is encoded anew for each batch
HIDDEN_SHARE = 0.05  # of a batch's rows, in which ids are hidden


class Batch(NamedTuple):
    inputs: Inputs
    targets: Array  # (members, outputs, rows)
    weights: Array  # (members, 1, rows)


class Study(NamedTuple):
    """All that is settled about a table before the network learns from it."""

    cells: Array
    values: Array | Indices  # of the target
    weights: Array  # with a mean of 1
    rows: Indices  # shuffled, so that the first are a fair sample
    part: Indices  # of each row, when it is held out
    ends: Array  # each column's least and greatest cell
    objective: Objective
    encoding: Encoding  # without the stage's lookups
    stage: Stage

    @property
    def sources(self) -> Indices:
        """The column that each dense input comes from."""
        return replace(self.encoding, lookups=self.stage.lookups).sources

    def dense(self, rows: Indices | slice) -> Array:
        encoded, looked_up = encode(self.encoding, self.cells[rows]), self.stage.inputs[:, rows]
        return np.vstack([encoded, looked_up]) if len(looked_up) else encoded


class Hiding(NamedTuple):
    """Some ways to make ids unknown: what each overwrites in a row, and with what."""

    inputs: Mask  # (ways, inputs)
    slots: Mask  # (ways, columns with vectors)
    unknown_inputs: Array
    unknown_slots: Indices


@dataclass(frozen=True, slots=True)
class Examples:
    study: Study
    input_means: Array  # (inputs, 1); the network learns from centred inputs
    kept: Array | None  # (rows, inputs), centred
    slots: Indices  # (rows, columns with vectors)
    hiding: Hiding

    def inputs(self, rows: Indices) -> Inputs:
        """Gather (members, rows) row numbers."""
        slots = self.slots.take(rows, axis=0)
        if self.kept is not None:
            return Inputs(self.kept.take(rows, axis=0).mT, slots)
        dense = self.study.dense(rows.ravel()) - self.input_means
        return Inputs(dense.reshape(-1, *rows.shape).swapaxes(0, 1), slots)

    def targets(self, rows: Indices) -> Array:
        return self.study.objective.targets(self.study.values.take(rows))

    def batch(self, rows: Indices) -> Batch:
        """Ids are hidden in the first few rows, so that new ones get sound answers."""
        inputs, hiding = self.inputs(rows), self.hiding
        if len(hiding.inputs):
            few = slice(round(HIDDEN_SHARE * rows.shape[1]))
            way = rows[:, few] % len(hiding.inputs)
            np.copyto(inputs.dense.mT[:, few], hiding.unknown_inputs, where=hiding.inputs[way])
            np.copyto(inputs.slots[:, few], hiding.unknown_slots, where=hiding.slots[way])
        return Batch(inputs, self.targets(rows), self.study.weights.take(rows)[:, None])

    def sample(self, most: int) -> Indices:
        """Return some rows at random: fewer than `most` if they are very wide."""
        return self.study.rows[: min(most, 2**22 // len(self.input_means))]


class Setup(NamedTuple):
    """What all members share."""

    examples: Examples
    layout: Layout
    recipe: Recipe


def prepare(study: Study) -> Examples:
    cells, vectors, width = study.cells, study.stage.vectors, len(study.sources)
    means = study.dense(study.rows[: min(20_000, 2**18 // width + 64)]).mean(axis=1, keepdims=True)
    kept = None
    if len(cells) * width <= MAX_KEPT_INPUTS:
        kept, chunk = np.empty((len(cells), width), np.float32), 2**16 // width + 64
        for at in range(0, len(cells), chunk):
            kept[at : at + chunk] = (study.dense(slice(at, at + chunk)) - means).T
    firsts = np.cumsum([0, *(len(keys) + 1 for _, keys in vectors)])
    slots = np.empty((len(cells), len(vectors)), np.intp)
    for k, (column, keys) in enumerate(vectors):
        slots[:, k] = firsts[k] + find(keys, cells[:, column])
    return Examples(study, means, kept, slots, _hiding(study, means, firsts[1:] - 1))


def _hiding(study: Study, means: Array, unknown_slots: Indices) -> Hiding:
    """Half of the ways hide every id, and the others one each."""
    lookups, vectors = study.stage.lookups, [each.column for each in study.stage.vectors]
    ids = sorted({*(each.column for each in lookups if not each.characters), *vectors})
    hidden = np.zeros((2 * len(ids), study.cells.shape[1]), bool)
    hidden[range(len(ids)), ids] = hidden[len(ids) :, ids] = True
    encoded = len(study.encoding.sources)
    inputs = hidden[:, study.sources] & (np.arange(len(means)) >= encoded)
    unknown = np.vstack([means[:encoded], *(each.entries[:, -1:] for each in lookups)]) - means
    return Hiding(inputs, hidden[:, vectors], unknown[:, 0], unknown_slots)
