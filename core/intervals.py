"""Where a regression's true number is likely to lie."""

from collections.abc import Sequence

import numpy as np

from core.model import Model
from core.table import LARGEST, Array, Table


@np.errstate(over="ignore")
def quantiles(model: Model, table: Table, answers: Array, shares: Sequence[float]) -> Array:
    """Return, as (rows, shares), the numbers that the truth stays below in these shares of rows."""
    if model.errors is None:
        raise ValueError("Only a regression has quantiles.")
    return np.asarray((answers[:, None] + model.errors.at(answers, shares)).clip(-LARGEST, LARGEST))


def intervals(model: Model, table: Table, answers: Array, coverage: float) -> Array:
    """Return (rows, 2) bounds that the truth passes as often on one side as on the other."""
    low, high = quantiles(model, table, answers, [0.5 - coverage / 2, 0.5 + coverage / 2]).T
    # The mean of a very skewed amount may lie beyond them, but an interval holds its answer.
    return np.stack([np.minimum(low, answers), np.maximum(high, answers)], axis=1)
