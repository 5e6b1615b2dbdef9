"""The one training loop. It moves a stack of members, as a leading array axis, batch by batch."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from math import ceil, isfinite
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.learning.checkpoints import History, checkpoint, measured_epochs
from core.learning.examples import MAX_KEPT_INPUTS, Batch, Setup
from core.learning.folds import Fold
from core.learning.optimizers import rules
from core.network import Network, dropout_mask, forward
from core.recipe import batch_rows
from core.table import Array, Indices

PAUSE_SECONDS = 0.1
VECTOR_DECAY = 0.3
SCALE_RATE = 4.0  # input scales move this much faster than weights


class Status(NamedTuple):
    """How a stack's training stands."""

    history: History
    progress: float = 0.0
    hurried: bool = False  # the deadline shortened the schedule


def descend(
    setup: Setup, folds: Sequence[Fold], start: Array, rng: Generator, deadline: float
) -> Iterator[Status]:
    """Train one member on each fold. Pause often to yield how it stands, last with progress 1."""
    examples, layout, recipe = setup
    objective = examples.study.objective
    parameters, gradient, part = start.copy(), np.empty_like(start), np.empty_like(start)
    average = start.copy() if recipe.anneal else parameters
    network, gradients, parts = map(layout.view, (parameters, gradient, part))
    optimizer = rules(recipe, layout, gradient)
    mask = partial(dropout_mask, recipe.dropout, rng) if recipe.dropout else None
    rows = max(len(fold.learnt) for fold in folds)
    per_epoch = ceil(rows / batch_rows(recipe, rows))
    steps, measured = recipe.epochs * per_epoch, measured_epochs(recipe)

    first = checkpoint(setup, folds, start, 0)
    history, progress, hurried = History((first,), first, start), 0.0, False
    began = paused = monotonic()
    for step, pieces in enumerate(_batches(setup, folds, per_epoch, rng), start=1):
        for later, (inputs, targets, shares) in enumerate(pieces):
            z, backward = forward(network, recipe.activation, inputs, mask)
            backward(objective.delta(z, targets) * shares, parts if later else gradients)
            if later:
                gradient += part
            if monotonic() > paused + PAUSE_SECONDS:
                yield Status(history, progress, hurried)
                paused = monotonic()

        rate = recipe.learning_rate * (_schedule(progress + 0.5 / steps) if recipe.anneal else 1)
        for rule, its_gradient in optimizer:
            rule.step(its_gradient)
        _pull_inputs(network, gradients, rows)
        if recipe.weight_decay:
            parameters *= 1 - rate * recipe.weight_decay
        gradient *= rate
        parameters -= gradient

        before, progress = progress, max(step / steps, _clock(began, deadline))
        hurried |= progress > step / steps
        if recipe.anneal:  # a moving average over about a tenth of the training
            average += min(1.0, 10 * (progress - before)) * (parameters - average)

        epoch = ceil(step / per_epoch)
        if progress == 1 or (step % per_epoch == 0 and epoch in measured):
            history = history.add(checkpoint(setup, folds, average, epoch), average)
            if progress == 1 or not isfinite(history.curve[-1].loss):
                yield Status(history, 1.0, hurried)
                return


def _batches(
    setup: Setup, folds: Sequence[Fold], per_epoch: int, rng: Generator
) -> Iterator[Iterable[Batch]]:
    """Yield batches for ever, each in pieces whose gradients add up to its mean gradient."""
    rows, piece = max(len(fold.learnt) for fold in folds), setup.layout.piece_rows(len(folds))
    order = np.stack([np.resize(fold.learnt, rows) for fold in folds])

    def pieces(batch: Indices) -> Iterator[Batch]:
        for at in range(0, batch.shape[1], piece):
            inputs, targets, weights = setup.examples.batch(batch[:, at : at + piece])
            yield Batch(inputs, targets, weights / batch.shape[1])

    width = setup.layout.widths[0] + setup.layout.widths[-1]
    if per_epoch == 1 and order.size * width <= MAX_KEPT_INPUTS:
        yield from repeat(list(pieces(order)))
    while True:
        for k in range(per_epoch):
            yield pieces(order[:, k * rows // per_epoch : (k + 1) * rows // per_epoch])
        rng.permuted(order, axis=1, out=order)


def _schedule(progress: float) -> float:
    """Warm up, hold, then fall in a straight line to zero."""
    return max(0.0, min(progress / 0.05, 1.0, (1 - progress) / 0.6))


def _pull_inputs(network: Network, direction: Network, rows: int) -> None:
    """A pull toward zero switches useless inputs off. It is harder when they are many."""
    if network.vectors is not None and direction.vectors is not None:
        direction.vectors[...] += VECTOR_DECAY * network.vectors
    if network.scales is not None and direction.scales is not None:
        pull = min(0.05 + 0.25 * network.scales.shape[-1] / rows, 0.35)
        direction.scales[...] = SCALE_RATE * (direction.scales + pull * np.sign(network.scales))


def _clock(began: float, deadline: float) -> float:
    """The progress that the time demands. It takes over only when the steps lag well behind."""
    return min(1.25 * (monotonic() - began) / max(deadline - began, 1e-9) - 0.25, 1.0)
