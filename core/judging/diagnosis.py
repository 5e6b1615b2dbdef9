"""Reading a loss curve for a learning rate that is too high or too low."""

from collections.abc import Sequence

import numpy as np

from core.notices import FitError, Notice
from core.recipe import Recipe


def diverged(rate: float) -> FitError:
    return FitError("learning_rate_too_high", f"The loss diverged: {_too_high(rate)}")


def diagnose(losses: Sequence[float], recipe: Recipe, beats_baseline: bool) -> list[Notice]:
    """Judge the training losses, the first of which was taken before any step."""
    rate, first, last = recipe.learning_rate, losses[0], losses[-1]
    if recipe.anneal and "learning_rate" not in recipe.pinned:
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
