"""From a table and a recipe to a model, and an honest report on it."""

from dataclasses import replace
from math import inf
from time import monotonic

import numpy as np

from core.judging.copies import find_copies
from core.judging.held_out import own_rows, with_errors
from core.judging.later_rows import meet_later_rows
from core.judging.new_ids import meet_new_ids, with_entity
from core.judging.report import Report, report
from core.judging.teacher import Teacher
from core.learning.ensemble import OnProgress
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
) -> tuple[Model, Report]:
    """Train a model, or raise FitError.

    `on_progress` gets the share done and the curve so far, and stops the fit by raising.
    `threads` never changes the model, and neither does a `time_limit` that is not reached.
    """
    deadline = monotonic() + (inf if time_limit is None else 0.9 * time_limit)
    allowance = Allowance(deadline, threads, max_parameters, max_work)
    if recipe.folds:
        target = replace(target, copies=find_copies(table, target))
    plan = plan_for(table, target, recipe)
    if plan.entity and not target.ids:
        target = with_entity(table, target, plan.entity)
    keys = [(target.ids, meet_new_ids), (target.times, meet_later_rows)]
    meetings = [(key, meet) for key, meet in keys if key]
    rng = np.random.default_rng(seed)
    teacher = Teacher(recipe, plan, rng, allowance, on_progress, 1 + TRIAL_EFFORT * bool(meetings))

    learnt = teacher.in_full(table, target)
    own = own_rows(learnt, target)
    model, trials = with_errors(learnt.model, own, target), []
    for key, meet in meetings if learnt.validated else ():
        model, trial = meet(model, table, target, key, teacher, TRIAL_EFFORT / len(meetings))
        trials += [trial] if trial else []
    time = target.times.name if target.times else None
    profile = fit_profile(
        lambda t: predict(model, t).answers, table, own.answers, target.positive, rng, time
    )
    learnt = learnt._replace(hurried=teacher.hurried)
    honest = slice(len(own.rows) * learnt.validated)
    memory = remember(table, target, own.rows[honest], own.answers[honest])
    return replace(model, profile=profile, memory=memory), report(learnt, target, own, trials)
