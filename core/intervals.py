"""Where a regression's true number is likely to lie."""

from collections.abc import Sequence

import numpy as np

from core.model import Model, by_id
from core.table import LARGEST, Array, Mask, Table


@np.errstate(over="ignore")
def quantiles(model: Model, table: Table, answers: Array, shares: Sequence[float]) -> Array:
    """Return, as (rows, shares), the numbers that the truth stays below in these shares of rows."""

    def of(own: Model, part: Table, rows: Mask | slice) -> list[Array]:
        if own.errors is None:
            raise ValueError("Only a regression has quantiles.")
        errors = own.errors.at(answers[rows], shares)
        if own.horizon:
            within = part.values[:, own.horizon.column, None] <= own.horizon.last
            errors = np.where(within, errors, own.horizon.errors.at(answers[rows], shares))
        if own.exposure is not None:
            errors[part.values[:, own.exposure] == 0] = 0  # nothing can have come about
        return [(answers[rows, None] + errors).clip(model.objective.floor, LARGEST)]

    return np.asarray(by_id(model, table, of)[0])


def intervals(model: Model, table: Table, answers: Array, coverage: float) -> Array:
    """Return (rows, 2) bounds that the truth passes as often on one side as on the other."""
    low, high = quantiles(model, table, answers, [0.5 - coverage / 2, 0.5 + coverage / 2]).T
    # The mean of a very skewed amount may lie beyond them, but an interval holds its answer.
    return np.stack([np.minimum(low, answers), np.maximum(high, answers)], axis=1)
