"""From a table and a recipe to a model, and an honest report on it."""

from dataclasses import replace
from math import inf
from time import monotonic

import numpy as np

from core.calibration import fit_errors
from core.ensemble import OnProgress
from core.held_out import HeldOut, Split, guesses
from core.learning import Allowance, learn
from core.model import Model, predict
from core.profile import fit_profile
from core.recipe import Recipe
from core.report import Report, report
from core.table import Table, Target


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
    rng = np.random.default_rng(seed)
    learnt = learn(table, _steered(target), recipe, rng, allowance, on_progress)
    split: Split = "random" if target.groups is None else "group"
    rows, answers = learnt.rows, learnt.answers
    own = HeldOut(
        split if learnt.validated else None, None, rows, answers, guesses(target, len(rows))
    )
    errors = None if target.classes else fit_errors(answers, target.values[rows])
    model = replace(learnt.model, errors=errors)
    profile = fit_profile(lambda t: predict(model, t).answers, table, answers, target.positive, rng)
    return replace(model, profile=profile), report(learnt, target, own, [])


def _steered(target: Target) -> Target:
    """Return the target as it is learnt, with the class weights in the rows' weights."""
    if target.class_weights is None:
        return target
    factors = target.class_weights[target.values.astype(np.intp)]
    return replace(target, weights=target.shares() * factors, class_weights=None)
