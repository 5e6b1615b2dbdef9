"""Training data: encoded inputs, gathered into mini-batches, with id dropout."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.config import Config
from core.features.lookups import find
from core.features.pipeline import Features
from core.network import Inputs, Layout
from core.table import Array, Indices, Mask

MAX_CACHED_INPUTS = 2**25  # a table that encodes to more is encoded anew for each batch
ID_DROPOUT_RATE = 0.05  # the share of a batch's rows in which ids are made unknown


class Batch(NamedTuple):
    inputs: Inputs
    targets: Array  # (members, outputs, rows)
    weights: Array  # (members, 1, rows)


class IdDropout(NamedTuple):
    """Masks for id dropout, and the values of an unknown id that they write."""

    inputs: Mask  # (masks, inputs)
    slots: Mask  # (masks, embedded columns)
    unknown_inputs: Array
    unknown_slots: Indices


@dataclass(frozen=True, slots=True)
class TrainingData:
    features: Features
    input_means: Array  # (inputs, 1); the network learns from centred inputs
    cached: Array | None  # (rows, inputs), centred
    slots: Indices  # (rows, embedded columns)
    dropout: IdDropout

    def inputs(self, rows: Indices) -> Inputs:
        """Gather the inputs of (members, rows) row numbers."""
        slots = self.slots.take(rows, axis=0)
        if self.cached is not None:
            return Inputs(self.cached.take(rows, axis=0).mT, slots)
        dense = self.features.dense(rows.ravel()) - self.input_means
        return Inputs(dense.reshape(-1, *rows.shape).swapaxes(0, 1), slots)

    def targets(self, rows: Indices) -> Array:
        return self.features.objective.targets(self.features.values.take(rows))

    def batch(self, rows: Indices) -> Batch:
        """A mini-batch. Id dropout in its first rows prepares the network for new ids."""
        inputs, dropout = self.inputs(rows), self.dropout
        if len(dropout.inputs):
            few = slice(round(ID_DROPOUT_RATE * rows.shape[1]))
            mask_of_row = rows[:, few] % len(dropout.inputs)
            np.copyto(
                inputs.dense.mT[:, few], dropout.unknown_inputs, where=dropout.inputs[mask_of_row]
            )
            np.copyto(inputs.slots[:, few], dropout.unknown_slots, where=dropout.slots[mask_of_row])
        return Batch(inputs, self.targets(rows), self.features.weights.take(rows)[:, None])

    def sample(self, most: int) -> Indices:
        """Return some rows at random: fewer than `most` if they are very wide."""
        return self.features.rows[: min(most, 2**22 // len(self.input_means))]

    def best_factor(
        self, rows: Indices, z: Array, reach: float, prior: float, offset: Array | float = 0
    ) -> float:
        """Return the factor on z with the least loss. Its logarithm is found by bisection."""
        objective, weights = self.features.objective, self.features.weights[rows]
        targets, low, high = self.targets(rows), -reach, reach
        for _ in range(round(8 + np.log2(reach))):
            middle = (low + high) / 2
            delta = objective.delta(offset + z * float(np.exp(middle)), targets)
            slope = (delta * z).sum(axis=0) @ weights + prior * middle
            low, high = (low, middle) if slope > 0 else (middle, high)
        return float(np.exp((low + high) / 2))

    def shortcut(self) -> Array | None:
        """Return the linear model of the texts, from which the network starts."""
        objective, scores = self.features.objective, self.features.target_encoding.text_scores
        if scores is None or len(scores) != objective.outputs:
            return None
        before = len(self.input_means) - scores.shape[1]
        matrix, rows = np.pad(scores, [(0, 0), (before, 0)]).astype(np.float32), self.sample(4096)
        mean = np.average(self.targets(rows), 1, self.features.weights[rows], keepdims=True)
        z = matrix @ self.inputs(rows[None]).dense[0]
        return matrix * self.best_factor(rows, z, reach=4, prior=1, offset=objective.link(mean))


class Setup(NamedTuple):
    """What all members share."""

    data: TrainingData
    layout: Layout
    config: Config


def training_data(features: Features) -> TrainingData:
    cells = features.cells
    embeddings = features.target_encoding.embeddings
    width = len(features.sources)
    means = features.dense(features.rows[: min(20_000, 2**18 // width + 64)]).mean(
        axis=1, keepdims=True
    )
    cached = None
    if len(cells) * width <= MAX_CACHED_INPUTS:
        cached, chunk = np.empty((len(cells), width), np.float32), 2**16 // width + 64
        for at in range(0, len(cells), chunk):
            cached[at : at + chunk] = (features.dense(slice(at, at + chunk)) - means).T
    firsts = np.cumsum([0, *(len(keys) + 1 for _, keys in embeddings)])
    slots = np.empty((len(cells), len(embeddings)), np.intp)
    for k, (column, keys) in enumerate(embeddings):
        slots[:, k] = firsts[k] + find(keys, cells[:, column])
    return TrainingData(
        features, means, cached, slots, _id_dropout(features, means, firsts[1:] - 1)
    )


def _id_dropout(features: Features, means: Array, unknown_slots: Indices) -> IdDropout:
    """Half of the masks blank all id columns, and half blank one each."""
    lookups = features.target_encoding.lookups
    embeddings = [each.column for each in features.target_encoding.embeddings]
    ids = sorted({*(each.column for each in lookups if not each.tokeniser), *embeddings})
    dropped = np.zeros((2 * len(ids), features.cells.shape[1]), bool)
    dropped[range(len(ids)), ids] = dropped[len(ids) :, ids] = True
    encoded = len(features.encoding.sources)
    inputs = dropped[:, features.sources] & (np.arange(len(means)) >= encoded)
    unknown = np.vstack([means[:encoded], *(each.entries[:, -1:] for each in lookups)]) - means
    return IdDropout(inputs, dropped[:, embeddings], unknown[:, 0], unknown_slots)
