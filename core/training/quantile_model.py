"""Conformalised quantile regression, which gives each row an interval of its own.

`Residuals` knows the errors by the size of the prediction alone. A second, small network learns by
the pinball loss where a row's out-of-fold error ranks among those, as a normal score. So heavy
tails and the target's unit are no concern of it, and where it learns nothing it is left out.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from core.config import for_quantiles
from core.features.categorical import Id
from core.features.pipeline import Plan
from core.losses import NORMAL_SCORES, QUANTILE_LEVELS, pinball
from core.model import Model, with_predictions
from core.table import MAX_ONE_HOT_CATEGORIES, Array, Table, Target
from core.training.trainer import Budget, FitResult, train_model

MIN_ROWS, MAX_ROWS = 200, 20_000
ID_SHARE = 0.05  # of the variance of scores, that is assumed to lie between the values of an id
CENSORED = 2.0  # how much lower the score of a row at the floor is put


def with_quantile_model(
    model: Model, result: FitResult, table: Table, target: Target, rng: Generator, budget: Budget
) -> Model:
    if not (model.residuals and result.validated and len(result.rows) >= MIN_ROWS):
        return model
    some = rng.permutation(len(result.rows))[:MAX_ROWS]
    predictions, known = result.predictions[some], target.take(result.rows[some])
    scores = model.residuals.normal_scores(predictions, known.values)
    # Any quantile below the floor is served as the floor. Aim below it, to land on it exactly.
    scores -= CENSORED * (known.values <= model.objective.floor)
    # From a time it would learn the errors of that very week, which later rows do not share.
    time = target.times.name if target.times else None
    read = [c for c in table.columns if c.kind not in ("text", "date") and c.name != time]
    inputs = with_predictions(table.take(result.rows[some]), predictions, read)
    ids = (j for j, c in enumerate(inputs.columns) if c.categories > MAX_ONE_HOT_CATEGORIES)
    plan = Plan("quantile", tuple(Id(j, ID_SHARE) for j in ids))
    config = for_quantiles(result.config, len(table.values), len(some))
    labels = Target(scores, groups=known.groups, duplicates=known.duplicates)
    fitted = train_model(inputs, labels, config, plan, rng, budget)

    quantiles, scores = fitted.predictions[:, 1:], scores[fitted.rows]
    gains = pinball(NORMAL_SCORES[:, None], scores) - pinball(quantiles.T, scores)
    if gains.mean() <= gains.std() / len(gains) ** 0.5:
        return model
    return replace(model, quantile_model=_conformalised(fitted.model, quantiles, scores))


def _conformalised(model: Model, quantiles: Array, scores: Array) -> Model:
    """Shift each output so that its share of the held-out scores lies below it."""
    misses = scores - quantiles.T
    shifts = [
        np.quantile(*pair, method="weibull") for pair in zip(misses, QUANTILE_LEVELS, strict=True)
    ]
    *hidden, last = model.network.biases
    last = last + np.array([0, *shifts], np.float32)[:, None] / len(last)
    return replace(model, network=model.network._replace(biases=(*hidden, last)))
