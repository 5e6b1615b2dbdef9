"""Whether a model's losses on real outcomes are worse than its training promised."""

from typing import NamedTuple

import numpy as np

from core.table import Array

MIN_OUTCOMES = 30
SURE = 3.3  # standard errors; a year of days holds many chances for a false alarm
# What a model may lose unremarked: the less of these shares of its gain, and of its loss.
OF_GAIN, OF_LOSS = 0.1, 0.25


class Promise(NamedTuple):
    """A version's mean log loss or squared error on held-out rows."""

    loss: float
    error: float  # its standard error
    baseline: float

    @property
    def limit(self) -> float:
        return self.loss + min(OF_GAIN * max(self.baseline - self.loss, 0), OF_LOSS * self.loss)


def has_decayed(losses: Array, promise: Promise) -> bool:
    """A one-sided test that allows for the chance in both these losses and the promise."""
    if len(losses) < MIN_OUTCOMES:
        return False
    error = np.sqrt(losses.var() / len(losses) + promise.error**2)
    return bool(losses.mean() - promise.limit > SURE * error)
