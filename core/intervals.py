"""Prediction intervals, from the quantiles of out-of-fold residuals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np

from core.losses import NORMAL_SCORES
from core.table import Array, Indices, unit_of

MAX_BANDS = 16
ROWS_FOR_SIZE, ROWS_FOR_SHAPE = 200, 1500  # the tails of the errors take more rows than their mean
RAREST = 1e-5  # the share of errors that the outermost quantile stands for
SHARES = 0.5 + 0.5 * np.sin(np.linspace(-np.pi / 2, np.pi / 2, 101))  # dense in the tails
SHARE_SCORES = np.array([NormalDist().inv_cdf(share) for share in SHARES.clip(RAREST, 1 - RAREST)])


@dataclass(frozen=True, slots=True)
class Residuals:
    """Quantiles of the residuals, actual less predicted, at some levels of the prediction."""

    unit: float  # of the levels and the quantiles
    levels: Annotated[Array, "levels"]  # rising
    shares: Annotated[Array, "shares"]  # rising from 0 to 1
    quantiles: Annotated[Array, "levels", "shares"]

    def at(self, predictions: Array, shares: Any) -> Array:
        """Return, as (rows, shares), the residuals that these shares of such rows stay below.

        The shares are the same for all rows, or (rows, shares).
        """
        row, down = _between(predictions[:, None] / self.unit, self.levels)
        column, across = _between(np.asarray(shares), self.shares)
        lower, upper = (
            (1 - across) * self.quantiles[at, column] + across * self.quantiles[at, column + 1]
            for at in (row, np.minimum(row + 1, len(self.levels) - 1))
        )
        return np.asarray((lower + down * (upper - lower)) * self.unit)

    def normal_scores(self, predictions: Array, actual: Array | Indices) -> Array:
        """The inverse of `at`: each residual's rank among those of such rows, as a normal score."""
        excess = self.at(predictions, SHARES) - (actual - predictions)[:, None]
        places = (len(SHARES) - 1 - np.sign(excess).sum(axis=1)) / 2
        return np.asarray(np.interp(places, np.arange(len(SHARES)), SHARE_SCORES))

    def spread(self, factor: float) -> Residuals:
        """Return errors so many times as wide as these, that lean to neither side."""
        return replace(self, quantiles=factor * (self.quantiles - self.quantiles[:, ::-1]) / 2)

    def plus(self, spread: Residuals) -> Residuals:
        """Return the sum of these errors and independent ones, whose widths add as squares."""
        middle = self.quantiles[:, len(self.shares) // 2, None]
        with np.errstate(over="ignore"):
            added = np.nan_to_num(spread.at(self.levels * self.unit, self.shares) / self.unit)
        reach = np.hypot(self.quantiles - middle, added)
        return replace(self, quantiles=middle + np.where(self.shares < 0.5, -reach, reach))


def _between(values: Array, knots: Array) -> tuple[Indices, Array]:
    """Return the knot below each value, and how far it lies on the way to the next."""
    places = np.interp(values, knots, np.arange(len(knots)))
    below = np.minimum(places.astype(np.intp), max(len(knots) - 2, 0))
    return below, places - below


def fit_residuals(predictions: Array, actual: Array | Indices) -> Residuals:
    """Measure the errors, whose size and skew may differ between low and high answers."""
    unit = float(unit_of(float(max(np.abs(predictions).max(), np.abs(actual).max()))))
    order = np.argsort(predictions)
    predicted = predictions[order] / unit
    residuals = actual[order] / unit - predicted
    rows = np.arange(len(residuals))
    bands = np.array_split(rows, np.clip(len(rows) // ROWS_FOR_SIZE, 1, MAX_BANDS))
    levels = np.array([predicted[band].mean() for band in bands])
    sizes = np.array([np.abs(residuals[band]).mean() for band in bands]) + 1e-30
    levels, sizes = _grown(levels, sizes)
    ratios = residuals / np.interp(predicted, levels, sizes)
    shapes = [_quantiles(ratios[_around(band, len(rows))]) for band in bands]
    return Residuals(unit, levels, SHARES, sizes[:, None] * np.array([*shapes, shapes[-1]]))


def _quantiles(residuals: Array) -> Array:
    """Past the largest of n errors, which one new error in n + 1 passes, tails are exponential."""
    # Weibull's rule: a new error is as likely to fall in any of the n + 1 gaps that n leave.
    within = np.quantile(residuals, SHARES, method="weibull")
    low, high = np.quantile(residuals, [0.2, 0.8])
    excess = np.maximum(low - residuals, residuals - high)
    scale = excess[excess > 0].mean() if (excess > 0).any() else np.abs(residuals).mean()
    tail = np.minimum(SHARES, 1 - SHARES).clip(RAREST) * (len(residuals) + 1)
    return np.asarray(within + np.sign(SHARES - 0.5) * 2 * scale * np.maximum(-np.log(tail), 0))


def _grown(levels: Array, sizes: Array) -> tuple[Array, Array]:
    """Add a level far above the rest: errors that grow with the answer go on growing."""
    middle = len(levels) // 2
    run, rise = levels[-1] - levels[middle], max(sizes[-1] - sizes[middle], 0)
    return np.append(levels, levels[-1] + 20 * run), np.append(sizes, sizes[-1] + 20 * rise)


def _around(band: Indices, rows: int) -> slice:
    """Return a band's rows, and enough of its neighbours' to show the shape of its errors."""
    width = max(len(band), ROWS_FOR_SHAPE)
    start = max(min(band[len(band) // 2] - width // 2, rows - width), 0)
    return slice(start, start + width)


def interpolate_quantiles(quantiles: Array, levels: Sequence[float]) -> Array:
    """Map (rows, QUANTILE_LEVELS) to (rows, levels), linearly in the normal scores of levels."""
    scores = np.array(
        [NormalDist().inv_cdf(min(max(level, RAREST), 1 - RAREST)) for level in levels]
    )
    lower = (NORMAL_SCORES.searchsorted(scores) - 1).clip(0, len(NORMAL_SCORES) - 2)
    way = (scores - NORMAL_SCORES[lower]) / np.diff(NORMAL_SCORES)[lower]
    return np.asarray(quantiles[:, lower] + way * (quantiles[:, lower + 1] - quantiles[:, lower]))


def widen(quantiles: Array, factor: float) -> Array:
    """Scale (rows, QUANTILE_LEVELS) around their median."""
    median = quantiles[:, len(NORMAL_SCORES) // 2, None]
    return np.asarray(median + factor * (quantiles - median))
