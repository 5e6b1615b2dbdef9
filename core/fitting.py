"""From a table and a recipe to a model, and an honest report on it."""

from dataclasses import replace
from math import inf
from time import monotonic

import numpy as np

from core.judging.copies import find_copies
from core.judging.held_out import own_rows, with_errors
from core.judging.later_rows import backtest, plans_to_try, replay, widened
from core.judging.new_ids import meet_new_ids, with_entity
from core.judging.report import Report, report
from core.judging.teacher import Teacher
from core.learning.ensemble import OnProgress
from core.learning.folds import MIN_ROWS_TO_HOLD_OUT
from core.learning.learn import Allowance, plan_for
from core.model import Model, predict
from core.recipe import Recipe
from core.remembering.memory import remember
from core.remembering.profile import fit_profile
from core.table import Table, Target

TRIAL_EFFORT = 0.25  # for later rows and new ids together, where the model's own training costs 1


def fit(
    table: Table,
    target: Target,
    recipe: Recipe,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    threads: int = 1,
    max_parameters: float = inf,
    max_work: float = inf,
    on_progress: OnProgress | None = None,
    whole: Table | None = None,
    since: float | None = None,
) -> tuple[Model, Report]:
    """Train a model, or raise FitError.

    `on_progress` gets the share done and the curve so far, and stops the fit by raising.
    `threads` never changes the model, and neither does a `time_limit` that is not reached.
    `whole` is a sample of all rows, if some had no label. `since` is the last time that an earlier
    model knows, to compare the two on what followed.
    """
    deadline = monotonic() + (inf if time_limit is None else 0.9 * time_limit)
    if recipe.folds:
        target = replace(target, copies=find_copies(table, target))
    recipe, plan = plan_for(table, target, recipe)
    if plan.entity and not target.ids:
        target = with_entity(table, target, plan.entity)
    holds_out = recipe.folds > 0 and len(target.values) >= MIN_ROWS_TO_HOLD_OUT
    times, ids = (target.times, target.ids) if holds_out else (None, None)
    plans, effort = plans_to_try(plan), TRIAL_EFFORT / (2 if times and ids else 1)
    teacher = Teacher(
        recipe, Allowance(deadline, threads, max_parameters, max_work), on_progress, 1
    )
    teacher.planned += effort * (bool(ids) + bool(times) * len(plans))
    teacher.planned += teacher.effort_of(1) if times and since is not None else 0
    rng = np.random.default_rng(seed)
    for_times, for_ids = (np.random.default_rng([seed, each]) for each in (1, 2))

    tested = times and backtest(table, target, times, teacher, plans, for_times, effort)
    plan = tested.plan if tested else plan
    learnt = teacher.in_full(table, target, plan, rng)
    own = own_rows(learnt, target)
    model, trials, replayed = with_errors(learnt.model, own, target), [], None
    if ids and learnt.validated:
        model, trial = meet_new_ids(model, table, target, ids, teacher, plan, for_ids, effort)
        trials.append(trial)
    if times and tested:
        model = widened(model, table, target, times, tested)
        trials.append(tested.later)
    if times and since is not None:
        replayed = replay(table, target, times, since, teacher, plan, for_times)

    profile = fit_profile(
        lambda t: predict(model, t).answers, table, target, own.answers, rng, whole
    )
    model = replace(model, profile=profile, seen=remember(table, target))
    learnt = learnt._replace(hurried=teacher.hurried)
    return model, report(learnt, target, own, list(filter(None, trials)), replayed)
