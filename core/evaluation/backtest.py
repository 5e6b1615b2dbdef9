"""Backtesting: scoring on rows later than the training rows, and widening intervals to match."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.evaluation.holdout import HeldOut, score_splits
from core.evaluation.metrics import row_losses
from core.features.pipeline import Plan
from core.intervals import Residuals
from core.model import FutureResiduals, Model
from core.table import Array, Indices, Key, Mask, Table, Target
from core.training.trainer import Trainer

CUTS = (6 / 8, 7 / 8)  # shares of the rows, by time; one odd season would mislead a single cut
CUTS_WITH_TEXT = (5 / 6,)  # with text, a split's target encoding costs more than its network
CLEARLY_BETTER = 0.8  # as a ratio of losses; a backtest is short, and a trend is easily lucky
COVERAGE = 0.9  # of the intervals by which the extra error of later rows is measured


class Backtest(NamedTuple):
    plan: Plan  # the one that did best
    later: HeldOut | None
    splits: list[tuple[Mask, Mask]]


def plans_to_try(plan: Plan) -> list[Plan]:
    """The simplest first. On a short table, a trend mostly extrapolates the last days' noise."""
    return list(dict.fromkeys([plan.without_trend(), plan]))


def backtest(
    table: Table,
    target: Target,
    times: Key,
    trainer: Trainer,
    plans: Sequence[Plan],
    rng: Generator,
    effort: float,
) -> Backtest:
    """Rolling-origin backtest of each plan. A more complex plan must do clearly better to win."""
    shares = CUTS_WITH_TEXT if any(column.kind == "text" for column in table.columns) else CUTS
    splits = list(_time_splits(times.values, shares, target.groups, rng))
    effort *= len(shares) / len(CUTS)
    tried = []
    for plan in plans:  # with the same random numbers, and so on the same rows
        later = score_splits(
            "time", times.name, splits, table, target, trainer, plan, deepcopy(rng), effort
        )
        if later is None:
            return Backtest(plans[-1], None, splits)
        tried.append(later)
    truth = target.take(tried[0].rows)
    losses = row_losses(truth, *(each.predictions for each in tried))[1] @ truth.shares()
    best = int(np.argmin(losses / CLEARLY_BETTER ** np.arange(len(plans))))
    return Backtest(plans[best], tried[best], splits)


def replay(
    table: Table,
    target: Target,
    times: Key,
    since: float,
    trainer: Trainer,
    plan: Plan,
    rng: Generator,
) -> HeldOut | None:
    """Train one member on the rows up to `since`, the live model's last, and predict the rest."""
    earlier, later = times.values <= since, times.values > since
    if earlier.mean() < 0.5:
        return None  # it would have far fewer rows than the model itself
    effort = trainer.effort_of(1)
    return score_splits(
        "time", times.name, [(earlier, later)], table, target, trainer, plan, rng, effort
    )


def with_future_residuals(
    model: Model, table: Table, target: Target, times: Key, tested: Backtest
) -> Model:
    """Return the model with the wider intervals that later rows need."""
    _, later, splits = tested
    if later is None or model.residuals is None:
        return model
    misses = target.values[later.rows] - later.predictions
    needed = _drift_needed(model.residuals, model.residuals, later.predictions, misses)
    if model.cold_start and (residuals := model.cold_start.model.residuals):
        ids = table.values[:, model.cold_start.column]
        new = np.ones(len(misses), bool)
        for train, test in splits:
            new &= ~(test[later.rows] & np.isin(ids[later.rows], ids[train]))
        needed[new] = _drift_needed(residuals, model.residuals, later.predictions[new], misses[new])
    drift = model.residuals.spread(float(np.quantile(needed, COVERAGE)))
    return _with_drift(model, times, drift)


def _time_splits(
    times: Array, shares: Sequence[float], groups: Indices | None, rng: Generator
) -> Iterator[tuple[Mask, Mask]]:
    """Yield train and test masks: the rows before each cut, and those up to the next."""
    known = times[~np.isnan(times)]
    second = known.min(where=known > known.min(), initial=known.max())
    cuts = np.unique(np.maximum(np.quantile(known, shares, method="higher"), second))
    for cut, end in pairwise([*cuts, np.inf]):
        earlier, later = times < cut, (cut <= times) & (times < end)
        if groups is not None:  # a third of the groups that span the cut are tested as new
            unseen = rng.permutation(groups.max() + 1)[groups] % 3 == 0
            later &= unseen | ~np.isin(groups, groups[earlier])
            earlier &= ~np.isin(groups, groups[later])
        yield earlier, later


@np.errstate(all="ignore")
def _drift_needed(
    residuals: Residuals, usual: Residuals, predictions: Array, misses: Array
) -> Array:
    """Return how much extra spread, in units of the usual residuals, just covers each miss."""
    shares = [0.5 - COVERAGE / 2, 0.5, 0.5 + COVERAGE / 2]
    low, middle, high = residuals.at(predictions, shares).T
    spread = usual.spread(1).at(predictions, shares[-1:])[:, 0]
    miss = (misses - middle) / spread
    reach = (np.where(misses > middle, high, low) - middle) / spread
    return np.asarray(np.sqrt(np.nan_to_num(miss**2 - reach**2).clip(0, 1e12)))


def _with_drift(model: Model, times: Key, drift: Residuals) -> Model:
    if model.cold_start:
        theirs = _with_drift(model.cold_start.model, times, drift)
        model = replace(model, cold_start=model.cold_start._replace(model=theirs))
    assert model.residuals is not None
    residuals, names = model.residuals.plus(drift), [column.name for column in model.columns]
    if times.name not in names:  # without the time as a feature, every row counts as a later one
        return replace(model, residuals=residuals)
    last = float(np.nanmax(times.values))
    return replace(model, future=FutureResiduals(names.index(times.name), last, residuals))
