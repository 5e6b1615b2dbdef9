"""Training an ensemble, one member to each cross-validation fold, within a budget."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle, islice, pairwise
from math import ceil, inf, isfinite
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from core.config import Config, batch_rows
from core.folds import Fold
from core.network import Layout
from core.notices import FitError, Notice
from core.table import Array
from core.training.batches import Setup
from core.training.loop import Progress, initialiser, train_members

Curve = list[dict[str, Any]]
OnProgress = Callable[[float, Curve], None]

STACK_SIGNALS = 2**17  # values in a layer, from which NumPy calls are long enough for threads

# What takes as long as so many multiply-adds:
CALLS_PER_LAYER = 2e6  # the NumPy calls that one layer makes in one step
PER_SIGNAL = 50  # the passes over one unit's value for one row
PER_PARAMETER = 100  # the update of one parameter


class Ensemble(NamedTuple):
    parameters: Array  # (members, size), in the order of the folds
    curve: Curve  # from epoch 0
    time_limited: bool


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
    config, start = setup.config, initialiser(setup)
    folds = list(islice(cycle(folds), config.members))
    inputs, *units = setup.layout.widths  # inputs count half, as fewer calls pass over them
    signals = max(inputs // 2, *units) * batch_rows(config, len(folds[0].train))
    count = min(max(1, round(len(folds) * signals / STACK_SIGNALS)), len(folds))
    cuts = [k * len(folds) // count for k in range(count + 1)]
    stacks = [folds[first:last] for first, last in pairwise(cuts)]
    best: list[Progress] = []
    for restart in range(config.restarts):
        now = monotonic()
        if time_limited := bool(best) and now > deadline:
            break
        due = now + (deadline - now) / (config.restarts - restart)
        runs = [
            train_members(setup, stack, start(stack, own), own, due)
            for stack, own in zip(stacks, rng.spawn(len(stacks)), strict=True)
        ]
        for latest in _round_robin(runs, threads):
            if on_progress:
                finished = restart + sum(progress.done for progress in latest) / len(stacks)
                on_progress(finished / config.restarts, _mean_curve(latest)[1:])
        best = [min(pair, key=_error) for pair in zip(best or latest, latest, strict=True)]
    if any(_error(progress) == inf for progress in best):
        raise diverged(config.learning_rate)
    time_limited = time_limited or any(progress.time_limited for progress in best + latest)
    parameters = np.vstack([progress.history.parameters for progress in best])
    return Ensemble(parameters, _mean_curve(best), time_limited)


def _round_robin(runs: Sequence[Iterator[Progress]], threads: int) -> Iterator[list[Progress]]:
    """Advance each stack in turn until all are done, and yield their progress after every turn."""
    latest: dict[int, Progress] = {}
    waiting = deque(range(len(runs)))
    with ThreadPoolExecutor(threads) as pool:
        while waiting:
            turn = [waiting.popleft() for _ in range(min(threads, len(waiting)))]
            each = pool.map if len(turn) > 1 else map
            latest.update(zip(turn, each(_advance, [runs[k] for k in turn]), strict=True))
            waiting.extend(k for k in turn if latest[k].done < 1)
            yield list(latest.values())


def _advance(run: Iterator[Progress]) -> Progress:
    with np.errstate(all="ignore"):  # divergence is read from the curve
        return next(run)


def _error(progress: Progress) -> float:
    """The error of the kept checkpoint, or infinity if the training diverged."""
    curve, kept, parameters = progress.history
    return (
        kept.error if kept.loss < 10 * curve[0].loss + 1 and np.abs(parameters).max() < 1e6 else inf
    )


def _mean_curve(latest: Sequence[Progress]) -> Curve:
    """Return the stacks' mean losses as JSON, for as long as they are finite."""
    curve = []
    for points in zip(*(progress.history.curve for progress in latest), strict=False):
        loss = sum(point.loss for point in points) / len(points)
        held_out = [p.validation_loss for p in points if p.validation_loss is not None]
        validation = sum(held_out) / len(held_out) if held_out else None
        if not isfinite(loss + sum(held_out)):
            break
        curve.append({"epoch": points[0].epoch, "loss": loss, "validation_loss": validation})
    return curve


def within_budget(
    config: Config, layout: Layout, rows: int, max_parameters: float, max_work: float
) -> Config:
    """Return the config, with a preset's own epochs cut if need be, or raise FitError."""
    networks = config.members * config.restarts
    if (parameters := networks * layout.size) > max_parameters:
        raise FitError(
            "max_parameters",
            f"The network has {parameters:,} parameters, over max_parameters"
            f" ({max_parameters:,.0f}). Use smaller hidden layers, or fewer members or restarts.",
        )
    update = PER_PARAMETER * layout.size
    if config.optimizer == "muon":
        matrices = layout.shapes[: len(config.hidden)]
        update += sum(12 * min(shape) ** 2 * max(shape) for shape in matrices)
    step = networks * update + config.restarts * CALLS_PER_LAYER * len(layout.widths)
    row = networks * (3 * layout.size + PER_SIGNAL * sum(layout.widths))
    epoch = rows * row + ceil(rows / batch_rows(config, rows)) * step
    if config.epochs * epoch <= max_work:
        return config
    if not config.pinned and epoch <= max_work:
        return replace(config, epochs=int(max_work / epoch))
    raise FitError(
        "max_work",
        f"The training would take {config.epochs * epoch:.1e} multiply-adds, over max_work"
        f" ({max_work:.1e}). Use fewer epochs, members or restarts, smaller hidden layers, or a"
        " larger batch_size.",
    )


def diverged(rate: float) -> FitError:
    return FitError("learning_rate_too_high", f"The loss diverged: {_too_high(rate)}")


def diagnose(losses: Sequence[float], config: Config, beats_baseline: bool) -> list[Notice]:
    """Warn of a learning rate that is too high or too low, by the loss curve from epoch 0."""
    rate, first, last = config.learning_rate, losses[0], losses[-1]
    if config.anneal and "learning_rate" not in config.pinned:
        return []  # the presets' own rates are sound, so a poor curve has another cause
    late = np.diff(losses[len(losses) // 2 :])
    swings = late.clip(0).sum() > 0.25 * first
    # A step that overshoots may also kill every unit, after which the curve is flat.
    overshot = max(losses) > 1.5 * first and last > 0.5 * first
    if swings or overshot or last > 1.05 * first:
        return [Notice("learning_rate_too_high", f"The loss swung or grew: {_too_high(rate)}")]
    # A curve that has not begun to level off was cut short, not finished.
    still_falling = -late.sum() >= 0.2 * (first - last) - 1e-6 and late.max(initial=0) <= 1e-6
    if len(late) and still_falling and (last > 0.6 * first or not beats_baseline):
        message = (
            f"The loss barely moved: learning_rate {rate:g} is too low."
            f" Raise it, say to {rate * 10:g}, or train for more epochs."
        )
        return [Notice("learning_rate_too_low", message)]
    return []


def _too_high(rate: float) -> str:
    return f"learning_rate {rate:g} is too high. Lower it, say to {min(rate / 10, 0.1):g}."
