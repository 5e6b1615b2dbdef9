"""How far off a regression's answers tend to be, judged by those for held-out rows."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from core.encoding import unit_of
from core.table import LARGEST, Array, Indices


@dataclass(frozen=True, slots=True)
class Errors:
    unit: float  # of the levels and the sizes
    levels: Annotated[Array, "levels"]  # rising answers, and the mean size of the error at each
    sizes: Annotated[Array, "levels"]
    quantiles: Annotated[Array, "quantiles"]  # of errors in that size, evenly spaced from 0 to 1

    @np.errstate(over="ignore")
    def bounds(self, values: Array, coverage: float) -> Array:
        shares = np.linspace(0, 1, len(self.quantiles))
        size = np.interp(values / self.unit, self.levels, self.sizes)
        reach = size * np.interp(coverage, shares, self.quantiles) * self.unit
        return np.stack([values - reach, values + reach], axis=1).clip(-LARGEST, LARGEST)


def fit_errors(answers: Array, actual: Array | Indices) -> Errors:
    """Measure the errors, whose size may differ between low and high answers."""
    unit = float(unit_of(float(max(np.abs(answers).max(), np.abs(actual).max()))))
    predicted = answers / unit
    errors = np.abs(actual / unit - predicted)
    bands = np.array_split(np.argsort(predicted), min(max(len(errors) // 200, 1), 8))
    levels = np.array([predicted[band].mean() for band in bands])
    sizes = np.array([errors[band].mean() for band in bands]) + 1e-30
    ratios = np.sort(errors / np.interp(predicted, levels, sizes))
    # A new error is as likely to fall in any of the n + 1 gaps that n known ones leave.
    shares = np.arange(1, len(ratios) + 1) / (len(ratios) + 1)
    return Errors(unit, levels, sizes, np.interp(np.linspace(0, 1, 1001), shares, ratios))
