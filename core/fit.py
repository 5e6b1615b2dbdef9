"""`fit`: feature selection, the final training and its evaluation, in that order."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.config import Config
from core.evaluation.backtest import backtest, plans_to_try, replay, with_future_residuals
from core.evaluation.compare import gather_evidence
from core.evaluation.holdout import evaluate_new_ids, out_of_fold, with_entity, with_residuals
from core.evaluation.report import Report, report
from core.features.pipeline import helpful_texts
from core.features.text import Corpus
from core.folds import MIN_ROWS_TO_HOLD_OUT, find_duplicates, stratified_sample
from core.model import Model, predict
from core.profile import fit_profile, fit_row_filter
from core.table import Table, Target
from core.training.ensemble import OnProgress
from core.training.quantile_model import with_quantile_model
from core.training.trainer import UNLIMITED, Budget, Trainer, affordable_rows, plan_for, weighted

EVALUATION_EFFORT = 0.25  # of the backtest and the cold-start model, if the final training's is 1


class Selection(NamedTuple):
    """Columns of text that the model reads only if they help."""

    candidates: Collection[int] = ()
    withheld: Collection[int] = ()  # candidates that are tested, but left out even if they help


NO_SELECTION = Selection()


def fit(
    table: Table,
    target: Target,
    config: Config,
    *,
    seed: int = 0,
    budget: Budget = UNLIMITED,
    on_progress: OnProgress | None = None,
    selection: Selection = NO_SELECTION,
    whole: Table | None = None,
    since: float | None = None,
) -> tuple[Model, Report]:
    """Train a model, or raise FitError.

    `on_progress` gets the share done and the loss curve so far, and stops the fit by raising.
    The budget's threads never change the model, and neither does a deadline that is not reached.
    `whole` is a sample of all rows, if some had no label. `since` is the last time that the live
    model was trained on, to compare the two on what followed.
    """
    table = replace(table, texts=Corpus(table.texts, len(table.values)))
    rows = affordable_rows(table, target, config, budget.deadline)
    if is_sampled := rows < len(table.values):
        table, target = stratified_sample(table, target, rows)
    helpful = helpful_texts(*weighted(table, target)[:2], config, selection.candidates, seed)
    helpful_names = [table.columns[j].name for j in sorted(helpful)]
    dropped = [j for j in selection.candidates if j not in helpful or j in selection.withheld]
    if len(dropped) == len(table.columns):  # a model needs one
        del dropped[0]
    table, whole = table.without(dropped), whole and whole.without(dropped)

    if config.folds:
        target = replace(target, duplicates=find_duplicates(table, target))
    config, plan = plan_for(table, target, config)
    if plan.entity and not target.ids:
        target = with_entity(table, target, plan.entity)
    holds_out = config.folds > 0 and len(target.values) >= MIN_ROWS_TO_HOLD_OUT
    times, ids = (target.times, target.ids) if holds_out else (None, None)

    plans, effort = plans_to_try(plan), EVALUATION_EFFORT / (2 if times and ids else 1)
    trainer = Trainer(config, budget, on_progress, 1)
    trainer.planned += effort * (bool(ids) + bool(times) * len(plans))
    trainer.planned += trainer.effort_of(1) if times and since is not None else 0
    rng = np.random.default_rng(seed)
    time_rng, id_rng = (np.random.default_rng([seed, each]) for each in (1, 2))

    # The backtest comes first, as it chooses between the plans.
    tested = times and backtest(table, target, times, trainer, plans, time_rng, effort)
    plan = tested.plan if tested else plan
    result = trainer.train_final(table, target, plan, rng)
    validation = out_of_fold(result, target)
    model = with_residuals(result.model, validation, target)
    if config.amounts:
        model = with_quantile_model(
            model, result, table, target, np.random.default_rng([seed, 3]), budget
        )

    new_ids = replayed = None
    if ids and result.validated:
        model, new_ids = evaluate_new_ids(model, table, target, ids, trainer, plan, id_rng, effort)
    if times and tested:
        model = with_future_residuals(model, table, target, times, tested)
    if times and since is not None:
        replayed = replay(table, target, times, since, trainer, plan, time_rng)

    profile = fit_profile(
        lambda rows: predict(model, rows).scores, table, target, validation.predictions, rng, whole
    )
    model = replace(model, profile=profile, row_filter=fit_row_filter(table, target))
    other_splits = [each for each in (new_ids, tested.later if tested else None) if each]
    evidence = gather_evidence(table, target, validation, replayed, since)
    result = result._replace(time_limited=trainer.time_limited or is_sampled)
    reported = report(result, target, validation, other_splits, evidence, helpful_names)
    return model, replace(reported, sampled_rows=len(table.values) if is_sampled else None)
