"""Choosing a regression's objective: an identity or a log link, and a floor at zero."""

import numpy as np

from core.config import Config, Loss
from core.features.encoding import Encoding
from core.features.ridge import additive_basis, additive_residuals
from core.losses import Objective, Pinball, Poisson, SquaredError, Tweedie
from core.notices import FitError
from core.table import LARGEST, Array, Target, unit_of

LINK_SAMPLE_ROWS = 3000
ADDITIVE_ERROR_RATIO = 0.85  # the ratio of squared errors at which effects count as adding up


def choose_loss(config: Config, target: Target, cells: Array, encoding: Encoding) -> Loss:
    """Give a log link to a skewed amount whose effects multiply. The rows come in random order."""
    if "loss" in config.pinned or config.loss != "squared_error" or not config.bins:
        return config.loss
    plain = for_numbers("squared_error", target, config.amounts)
    if not (isinstance(plain, SquaredError) and plain.floor == 0 < plain.centre < 2 * plain.spread):
        return "squared_error"
    t = for_numbers("poisson", target, True).targets(
        target.values[: min(LINK_SAMPLE_ROWS, len(cells))]
    )
    return "squared_error" if _is_additive(encoding, cells[:LINK_SAMPLE_ROWS], t) else "poisson"


def for_numbers(loss: Loss, target: Target, may_floor: bool) -> Objective:
    if loss == "quantile":
        return Pinball()
    lowest, unit = target.values.min(), float(unit_of(float(np.abs(target.values).max())))
    if loss == "cross_entropy":
        raise FitError("loss", "The loss cross_entropy needs classes: use squared_error.")
    if loss != "squared_error" and lowest < 0:
        problem = f"A {loss} loss needs a target that is never negative, and one is"
        raise FitError("loss", f"{problem} {lowest:g}. Use the loss squared_error.")
    if lowest == target.values.max():
        return SquaredError(float(lowest), 0.0)
    y, shares = target.values / unit, target.shares()
    mean = float(y @ shares)
    spread = float(np.sqrt((y - mean) ** 2 @ shares))
    if loss == "squared_error" or not mean * unit:
        piled = may_floor and lowest >= 0 and _piles_up(y, shares, mean, spread)
        return SquaredError(mean * unit, spread * unit, 0.0 if piled else -LARGEST)
    kind = Tweedie if loss == "tweedie" else Poisson
    return kind(mean * unit, min(max(spread / mean, 1e-3), 1.0))


def _piles_up(y: Array, shares: Array, mean: float, spread: float) -> bool:
    """Whether the target is zero-inflated, or skewed to the right and close to zero."""
    skewed = (y - mean) ** 3 @ shares > 0.25 * spread**3
    return bool((y == 0) @ shares > 0.02 or (skewed and spread > 0.25 * mean))


def _is_additive(encoding: Encoding, cells: Array, t: Array) -> bool:
    """Whether a sum of the columns' effects fits clearly better than a product of them."""
    additive = additive_basis(encoding, cells, t - t.mean())
    X, (target,) = additive.basis.astype(float), t
    y = (target + 1) / 2
    z = np.log(y)
    for _ in range(5):  # Poisson regression, by Newton's method
        curvature = X * y @ X.T + np.diag(0.01 * additive.penalties)
        z = (np.linalg.solve(curvature, X @ (y * z + target - y)) @ X).clip(-10, 10)
        y = np.exp(z)
    summed = np.maximum(t - additive_residuals(additive, t), 0)
    return bool(np.square(summed - t).sum() < ADDITIVE_ERROR_RATIO * np.square(y - t).sum())
