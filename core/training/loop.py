"""The one training loop, with initialisation, a learning-rate schedule and early stopping.

It trains several ensemble members at once, as a leading array axis.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from math import ceil, isfinite
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.config import Config, batch_rows
from core.folds import Fold
from core.network import Network, dropout_mask, forward, initialise, outputs, with_embeddings
from core.optimizers import rules
from core.table import Array, Indices
from core.training.batches import MAX_CACHED_INPUTS, Batch, Setup
from core.training.monotone import monotone_bounds

PAUSE_SECONDS = 0.1
EMBEDDING_DECAY = 0.3
SCALE_RATE = 4.0  # input scales move this much faster than weights

EARLY_STOPPING_TOLERANCE = 1.01  # an ensemble gains from members that fit slightly too long

SMOOTH_START = 0.15  # the first scale of bins in every other member, so that members differ
FIRST_GAIN = 0.2  # small first weights leave room for what is learnt


class Progress(NamedTuple):
    """The progress of one stack of members."""

    history: History
    done: float = 0.0
    time_limited: bool = False  # the deadline shortened the schedule


class Checkpoint(NamedTuple):
    epoch: int
    loss: float
    validation_loss: float | None
    error: float  # the criterion for early stopping


class History(NamedTuple):
    curve: tuple[Checkpoint, ...]  # from epoch 0, before any step
    kept: Checkpoint
    parameters: Array  # as they were at `kept`

    def add(self, point: Checkpoint, parameters: Array) -> History:
        """Early stopping: keep the parameters of the last checkpoint that validates well."""
        gains = self.kept.epoch == 0 or point.error < EARLY_STOPPING_TOLERANCE * self.kept.error
        if gains or point.validation_loss is None:
            return History((*self.curve, point), point, parameters.copy())
        return self._replace(curve=(*self.curve, point))


def train_members(
    setup: Setup, folds: Sequence[Fold], start: Array, rng: Generator, deadline: float
) -> Iterator[Progress]:
    """Train one member on each fold, by mini-batch gradient descent.

    It yields its progress often, so that a caller can report it or stop it, and last with `done` 1.
    """
    data, layout, config = setup
    objective = data.features.objective
    if bounds := monotone_bounds(data.features, layout):
        bounds.reflect(start)
    parameters, gradient, part = start.copy(), np.empty_like(start), np.empty_like(start)
    average = start.copy() if config.anneal else parameters
    network, gradients, parts = map(layout.view, (parameters, gradient, part))
    optimizer = rules(config, layout, gradient)
    mask = partial(dropout_mask, config.dropout, rng) if config.dropout else None
    rows = max(len(fold.train) for fold in folds)
    per_epoch = ceil(rows / batch_rows(config, rows))
    steps, measured = config.epochs * per_epoch, measured_epochs(config)

    first = checkpoint(setup, folds, start, 0)
    history, done, time_limited = History((first,), first, start), 0.0, False
    began = paused = monotonic()
    for step, pieces in enumerate(_batches(setup, folds, per_epoch, rng), start=1):
        for later, (inputs, targets, shares) in enumerate(pieces):
            z, backward = forward(network, config.activation, inputs, mask)
            backward(objective.delta(z, targets) * shares, parts if later else gradients)
            if later:
                gradient += part
            if monotonic() > paused + PAUSE_SECONDS:
                yield Progress(history, done, time_limited)
                paused = monotonic()

        rate = config.learning_rate * (_schedule(done + 0.5 / steps) if config.anneal else 1)
        for rule, its_gradient in optimizer:
            rule.step(its_gradient)
        _penalise_inputs(network, gradients, rows)
        if config.weight_decay:
            parameters *= 1 - rate * config.weight_decay
        gradient *= rate
        parameters -= gradient
        if bounds:
            bounds.project(parameters)

        before, done = done, max(step / steps, _clock(began, deadline))
        time_limited |= done > step / steps
        if config.anneal:  # a moving average over about a tenth of the training
            average += min(1.0, 10 * (done - before)) * (parameters - average)

        epoch = ceil(step / per_epoch)
        if done == 1 or (step % per_epoch == 0 and epoch in measured):
            history = history.add(checkpoint(setup, folds, average, epoch), average)
            if done == 1 or not isfinite(history.curve[-1].loss):
                yield Progress(history, 1.0, time_limited)
                return


def _batches(
    setup: Setup, folds: Sequence[Fold], per_epoch: int, rng: Generator
) -> Iterator[Iterable[Batch]]:
    """Yield mini-batches for ever, each in pieces for gradient accumulation."""
    rows, piece = max(len(fold.train) for fold in folds), setup.layout.piece_rows(len(folds))
    order = np.stack([np.resize(fold.train, rows) for fold in folds])

    def pieces(batch: Indices) -> Iterator[Batch]:
        for at in range(0, batch.shape[1], piece):
            inputs, targets, weights = setup.data.batch(batch[:, at : at + piece])
            yield Batch(inputs, targets, weights / batch.shape[1])

    width = setup.layout.widths[0] + setup.layout.widths[-1]
    if per_epoch == 1 and order.size * width <= MAX_CACHED_INPUTS:
        yield from repeat(list(pieces(order)))
    while True:
        for k in range(per_epoch):
            yield pieces(order[:, k * rows // per_epoch : (k + 1) * rows // per_epoch])
        rng.permuted(order, axis=1, out=order)


def _schedule(done: float) -> float:
    """The learning-rate schedule: warm up, hold, then decay linearly to zero."""
    return max(0.0, min(done / 0.05, 1.0, (1 - done) / 0.6))


def _penalise_inputs(network: Network, direction: Network, rows: int) -> None:
    """Decay the embeddings, and switch useless inputs off by an L1 penalty on their scales."""
    if network.embeddings is not None and direction.embeddings is not None:
        direction.embeddings[...] += EMBEDDING_DECAY * network.embeddings
    if network.scales is not None and direction.scales is not None:
        penalty = min(0.05 + 0.25 * network.scales.shape[-1] / rows, 0.35)
        direction.scales[...] = SCALE_RATE * (direction.scales + penalty * np.sign(network.scales))


def _clock(began: float, deadline: float) -> float:
    """The progress that the time demands. It takes over only when the steps lag well behind."""
    return min(1.25 * (monotonic() - began) / max(deadline - began, 1e-9) - 0.25, 1.0)


def measured_epochs(config: Config) -> set[int]:
    """Measure epochs 1 to 3 for an overshoot, then with an odd stride for an oscillation."""
    stride = ceil(config.epochs / config.checkpoints) | 1
    return {1, 2, 3, *range(stride, config.epochs, stride)}


def checkpoint(setup: Setup, folds: Sequence[Fold], parameters: Array, epoch: int) -> Checkpoint:
    data, objective = setup.data, setup.data.features.objective

    def loss_and_error(rows: list[Indices]) -> tuple[float, float]:
        z, every = member_outputs(setup, parameters, rows), np.concatenate(rows)
        t, weights = data.targets(every), data.features.weights[every]
        shares = weights / weights.sum()
        return float(objective.losses(z, t) @ shares), float(objective.errors(z, t) @ shares)

    if not len(folds[0].held_out):
        loss, _ = loss_and_error([fold.train[:4096] for fold in folds])
        return Checkpoint(epoch, loss, None, loss)
    loss, _ = loss_and_error([folds[0].train[:512]])  # it is only drawn, so a sample will do
    return Checkpoint(epoch, loss, *loss_and_error([fold.held_out for fold in folds]))


def member_outputs(setup: Setup, parameters: Array, rows: Sequence[Indices]) -> Array:
    """Return z as (outputs, rows), each member predicting its own rows in turn."""
    piece, z = setup.layout.piece_rows(1), []
    for member, own in enumerate(rows):
        network = setup.layout.view(parameters[member : member + 1])
        for at in range(0, len(own), piece):
            (inputs,) = with_embeddings(network, setup.data.inputs(own[None, at : at + piece]))
            z.append(outputs(network, setup.config.activation, inputs)[0])
    return np.hstack(z)


def initialiser(setup: Setup) -> Callable[[Sequence[Fold], Generator], Array]:
    """Return a function that draws the parameters of one member for each fold."""
    data, layout, config = setup
    if not config.learn_scales:
        return lambda folds, rng: initialise(layout, config.init, len(folds), rng)
    sample = data.sample(2048)
    (inputs,) = data.inputs(sample[None]).dense
    targets = data.targets(sample)
    directions = _unit_rows(inputs)
    mean = np.average(targets, 1, data.features.weights[sample], keepdims=True)

    def scales(fold: Fold) -> Array:
        """Scale inputs by their correlation with the target, on the training rows alone."""
        seen = (targets - mean) * np.isin(sample, fold.held_out, invert=True)
        correlation = np.abs(directions @ _unit_rows(seen).T).max(axis=1)
        sizes = np.sqrt(correlation / (correlation.mean() + 1e-12) + 0.2)
        sizes /= sizes.mean()
        if data.features.fold_of_row[fold.held_out[:1]].sum() % 2:
            sizes[data.features.encoding.piecewise] *= SMOOTH_START
        return np.asarray(sizes)

    def start(folds: Sequence[Fold], rng: Generator) -> Array:
        """Start with small weights, and at the baseline's prediction."""
        flat = initialise(layout, config.init, len(folds), rng)
        weights, biases, input_scales, *_ = layout.view(flat)
        assert input_scales is not None
        input_scales[:] = 1
        input_scales[:, 0, : len(inputs)] = [scales(fold) for fold in folds]
        weights[0][...] *= FIRST_GAIN
        weights[-1][...] = 0
        biases[-1][...] = data.features.objective.link(mean)
        return flat

    return start


def _unit_rows(matrix: Array) -> Array:
    return np.asarray(matrix / (np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None] + 1e-12))
