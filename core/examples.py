"""The rows that a network learns from, and their division into folds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.encoding import Encoding, encode, extremes, fit_encoding
from core.network import Layout
from core.notices import FitError
from core.objectives import Objective, fit_objective
from core.recipe import Recipe
from core.table import Array, Indices, Table, Target

MAX_KEPT_INPUTS = 2**25  # a table that encodes to more is encoded anew for each batch
MIN_ROWS_TO_HOLD_OUT = 20


class Batch(NamedTuple):
    inputs: Array  # (members, inputs, rows)
    targets: Array  # (members, outputs, rows)
    weights: Array  # (members, 1, rows)


@dataclass(frozen=True, slots=True)
class Examples:
    cells: Array
    ends: Array  # each column's least and greatest cell
    encoding: Encoding
    input_means: Array  # (inputs, 1); the network learns from centred inputs
    kept: Array | None  # (rows, inputs), centred
    objective: Objective
    values: Array | Indices  # of the target
    weights: Array  # with a mean of 1 over `rows`
    rows: Indices  # those that have a weight, shuffled, so that the first are a fair sample

    def inputs(self, rows: Indices) -> Array:
        """Gather (members, rows) row numbers."""
        if self.kept is not None:
            return self.kept.take(rows, axis=0).mT
        inputs = encode(self.encoding, self.cells.take(rows.ravel(), axis=0))
        inputs -= self.input_means
        return inputs.reshape(-1, *rows.shape).swapaxes(0, 1)

    def batch(self, rows: Indices) -> Batch:
        targets = self.objective.targets(self.values.take(rows))
        return Batch(self.inputs(rows), targets, self.weights.take(rows)[:, None])

    def sample(self, most: int) -> Indices:
        """Return some rows at random: fewer than `most` if they are very wide."""
        return self.rows[: min(most, 2**22 // len(self.input_means))]


class Setup(NamedTuple):
    """What all members share."""

    examples: Examples
    layout: Layout
    recipe: Recipe


class Fold(NamedTuple):
    """One member's rows, each part in random order."""

    learnt: Indices
    held_out: Indices


def prepare(table: Table, target: Target, recipe: Recipe, rng: Generator) -> Examples:
    cells = table.values
    weights = np.ones(len(cells)) if target.weights is None else target.weights
    if not weights.any():
        raise FitError("weight", "Every row has a weight of 0: give some rows more.")
    weights = (weights / weights.max()).astype(np.float32)
    rows = rng.permutation(np.flatnonzero(weights)).astype(np.int32)
    weights /= weights[rows].mean()

    ends, sample = extremes(cells), cells[rows[: min(20_000, 2**22 // cells.shape[1])]]
    encoding = fit_encoding(table.columns, sample, ends, recipe.bins)
    width = len(encoding.sources)
    means = encode(encoding, sample[: 2**18 // width + 64]).mean(axis=1, keepdims=True)
    kept = None
    if len(cells) * width <= MAX_KEPT_INPUTS:
        kept, chunk = np.empty((len(cells), width), np.float32), 2**16 // width + 64
        for at in range(0, len(cells), chunk):
            kept[at : at + chunk] = (encode(encoding, cells[at : at + chunk]) - means).T
    objective = fit_objective(
        recipe.loss, Target(target.values, target.classes, weights).take(rows)
    )
    return Examples(cells, ends, encoding, means, kept, objective, target.values, weights, rows)


def split(examples: Examples, groups: Indices | None, recipe: Recipe, rng: Generator) -> list[Fold]:
    """Deal the rows into folds, at most one for each member.

    Groups stay whole. Without groups, every fold gets its share of each class or range of values.
    """
    rows, objective = examples.rows, examples.objective
    everything = [Fold(rows, rows[:0])]
    if not recipe.folds or len(rows) < MIN_ROWS_TO_HOLD_OUT:
        return everything
    enough = min(10_000, 2**21 // objective.outputs)  # to hold out more would only cost
    count = max(recipe.folds, len(rows) // enough)
    fold: Indices
    if groups is None:
        values = examples.values[rows]
        fold = np.empty(len(rows), np.int32)
        fold[np.argsort(values, kind="stable")] = np.arange(1, len(rows) + 1) % count
        if objective.classes:  # the only row of a class must be learnt
            classes = values.astype(int)
            fold[np.bincount(classes)[classes] == 1] = -1
    else:
        distinct, group = np.unique(groups[rows], return_inverse=True)
        fold = (rng.permutation(len(distinct)) % count)[group]
    dealt = (Fold(rows[fold != k], rows[fold == k]) for k in range(min(count, recipe.members)))
    return [each for each in dealt if len(each.learnt) and len(each.held_out)] or everything
