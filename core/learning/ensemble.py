"""Training every member and every restart, on as many threads as are allowed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, pairwise
from math import inf, isfinite
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from core.judging.diagnosis import diverged
from core.learning.examples import Setup
from core.learning.folds import Fold
from core.learning.start import starter
from core.learning.training import Status, descend
from core.recipe import batch_rows
from core.table import Array

Curve = list[dict[str, Any]]
OnProgress = Callable[[float, Curve], None]

STACK_SIGNALS = 2**17  # values in a layer, from which NumPy calls are long enough for threads


class Ensemble(NamedTuple):
    parameters: Array  # (members, size), in the order of the folds
    curve: Curve  # from epoch 0
    hurried: bool


def train_ensemble(
    setup: Setup,
    folds: Sequence[Fold],
    rng: Generator,
    deadline: float,
    threads: int,
    on_progress: OnProgress | None,
) -> Ensemble:
    """Members train in stacks, which share their NumPy calls. Threads take whole stacks.

    The stacks depend on sizes alone, so the number of threads never changes the model.
    """
    recipe, start = setup.recipe, starter(setup)
    folds = list(islice(cycle(folds), recipe.members))
    inputs, *units = setup.layout.widths  # inputs count half, as fewer calls pass over them
    signals = max(inputs // 2, *units) * batch_rows(recipe, len(folds[0].learnt))
    count = min(max(1, round(len(folds) * signals / STACK_SIGNALS)), len(folds))
    cuts = [k * len(folds) // count for k in range(count + 1)]
    stacks = [folds[first:last] for first, last in pairwise(cuts)]
    best: list[Status] = []
    for restart in range(recipe.restarts):
        now = monotonic()
        if hurried := bool(best) and now > deadline:
            break
        due = now + (deadline - now) / (recipe.restarts - restart)
        descents = [
            descend(setup, stack, start(stack, own), own, due)
            for stack, own in zip(stacks, rng.spawn(len(stacks)), strict=True)
        ]
        for statuses in _take_turns(descents, threads):
            if on_progress:
                done = restart + sum(status.progress for status in statuses) / len(stacks)
                on_progress(done / recipe.restarts, _mean_curve(statuses)[1:])
        best = [min(pair, key=_error) for pair in zip(best or statuses, statuses, strict=True)]
    if any(_error(status) == inf for status in best):
        raise diverged(recipe.learning_rate)
    hurried = hurried or any(status.hurried for status in best + statuses)
    parameters = np.vstack([status.history.parameters for status in best])
    return Ensemble(parameters, _mean_curve(best), hurried)


def _take_turns(descents: Sequence[Iterator[Status]], threads: int) -> Iterator[list[Status]]:
    """Advance each descent in turn until all are done. Yield how they stand after every turn."""
    statuses: dict[int, Status] = {}
    waiting = deque(range(len(descents)))
    with ThreadPoolExecutor(threads) as pool:
        while waiting:
            turn = [waiting.popleft() for _ in range(min(threads, len(waiting)))]
            each = pool.map if len(turn) > 1 else map
            statuses.update(zip(turn, each(_advance, [descents[k] for k in turn]), strict=True))
            waiting.extend(k for k in turn if statuses[k].progress < 1)
            yield list(statuses.values())


def _advance(descent: Iterator[Status]) -> Status:
    with np.errstate(all="ignore"):  # divergence is read from the curve
        return next(descent)


def _error(status: Status) -> float:
    """The error of what was kept, or infinity if that is of no use."""
    curve, kept, parameters = status.history
    return (
        kept.error if kept.loss < 10 * curve[0].loss + 1 and np.abs(parameters).max() < 1e6 else inf
    )


def _mean_curve(statuses: Sequence[Status]) -> Curve:
    """Return the stacks' mean losses as JSON, for as long as they are finite."""
    curve = []
    for points in zip(*(status.history.curve for status in statuses), strict=False):
        loss = sum(point.loss for point in points) / len(points)
        held_out = [p.validation_loss for p in points if p.validation_loss is not None]
        validation = sum(held_out) / len(held_out) if held_out else None
        if not isfinite(loss + sum(held_out)):
            break
        curve.append({"epoch": points[0].epoch, "loss": loss, "validation_loss": validation})
    return curve
