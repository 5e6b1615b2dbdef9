"""Measuring members while they train, and keeping their best parameters."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from core.learning.examples import Setup
from core.learning.folds import Fold
from core.network import outputs, with_vectors
from core.recipe import Recipe
from core.table import Array, Indices

TOLERANCE = 1.01  # an ensemble gains from members that fit slightly too long


class Checkpoint(NamedTuple):
    epoch: int
    loss: float
    validation_loss: float | None
    error: float  # what checkpoints are compared by


class History(NamedTuple):
    curve: tuple[Checkpoint, ...]  # from epoch 0, before any step
    kept: Checkpoint
    parameters: Array  # as they were at `kept`

    def add(self, point: Checkpoint, parameters: Array) -> History:
        gains = self.kept.epoch == 0 or point.error < TOLERANCE * self.kept.error
        if gains or point.validation_loss is None:
            return History((*self.curve, point), point, parameters.copy())
        return self._replace(curve=(*self.curve, point))


def measured_epochs(recipe: Recipe) -> set[int]:
    """The first show an overshoot, and an odd stride a loss that swings with every epoch."""
    stride = ceil(recipe.epochs / recipe.checkpoints) | 1
    return {1, 2, 3, *range(stride, recipe.epochs, stride)}


def checkpoint(setup: Setup, folds: Sequence[Fold], parameters: Array, epoch: int) -> Checkpoint:
    examples, objective = setup.examples, setup.examples.study.objective

    def loss_and_error(rows: list[Indices]) -> tuple[float, float]:
        z, every = member_outputs(setup, parameters, rows), np.concatenate(rows)
        t, weights = examples.targets(every), examples.study.weights[every]
        shares = weights / weights.sum()
        return float(objective.losses(z, t) @ shares), float(objective.errors(z, t) @ shares)

    if not len(folds[0].held_out):
        loss, _ = loss_and_error([fold.learnt[:4096] for fold in folds])
        return Checkpoint(epoch, loss, None, loss)
    loss, _ = loss_and_error([folds[0].learnt[:512]])  # it is only drawn, so a sample will do
    return Checkpoint(epoch, loss, *loss_and_error([fold.held_out for fold in folds]))


def member_outputs(setup: Setup, parameters: Array, rows: Sequence[Indices]) -> Array:
    """Return z as (outputs, rows), each member answering for its own rows in turn."""
    piece, z = setup.layout.piece_rows(1), []
    for member, own in enumerate(rows):
        network = setup.layout.view(parameters[member : member + 1])
        for at in range(0, len(own), piece):
            (inputs,) = with_vectors(network, setup.examples.inputs(own[None, at : at + piece]))
            z.append(outputs(network, setup.recipe.activation, inputs)[0])
    return np.hstack(z)
