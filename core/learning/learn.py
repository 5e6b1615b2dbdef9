"""From a table to a model, with the answers that its members gave for the rows they held out."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.learning.budget import afford
from core.learning.checkpoints import member_outputs
from core.learning.ensemble import Curve, OnProgress, train_ensemble
from core.learning.examples import Setup, prepare
from core.learning.finishing import finish, sharpness
from core.learning.folds import split
from core.learning.importance import importance
from core.learning.pruning import FEWEST_ROWS, prune
from core.model import Model, to_answers
from core.network import VECTOR_WIDTH, Layout
from core.notices import FitError
from core.recipe import Recipe, adapt
from core.studying.study import Plan, make_plan, study
from core.table import LARGEST, Array, Indices, Table, Target


class Allowance(NamedTuple):
    """What a training may spend."""

    deadline: float = inf  # by `time.monotonic`
    threads: int = 1
    max_parameters: float = inf
    max_work: float = inf


class Learnt(NamedTuple):
    model: Model
    rows: Indices  # of the table: those held out, or if none were, some of those learnt
    answers: Array  # for these rows: (rows, classes) probabilities, or numbers
    validated: bool  # whether they were held out
    recipe: Recipe  # as it was suited to the table
    curve: Curve  # from epoch 0
    hurried: bool
    importance: Array  # each column's share


def learn(
    table: Table,
    target: Target,
    recipe: Recipe,
    plan: Plan,
    rng: Generator,
    allowance: Allowance,
    on_progress: OnProgress | None = None,
) -> Learnt:
    deadline, threads, max_parameters, max_work = allowance
    exposure = _exposure(table)
    table, target, counted = _as_learnt(table, target)
    studied = study(table, target, recipe, plan, rng)
    examples, objective = prepare(studied), studied.objective
    vectors = [len(keys) + 1 for _, keys in studied.stage.vectors]
    inputs = len(examples.input_means) + VECTOR_WIDTH * len(vectors)
    layout = Layout((inputs, *recipe.hidden, objective.outputs), recipe.learn_scales, sum(vectors))
    recipe = replace(recipe, loss=objective.loss)
    recipe = afford(recipe, layout, len(counted), max_parameters, max_work)
    setup, folds = Setup(examples, layout, recipe), split(studied.rows, studied.part, recipe)
    parameters, curve, hurried = train_ensemble(setup, folds, rng, deadline, threads, on_progress)

    validated = len(folds[0].held_out) > 0
    own = [f.held_out if validated else f.learnt[: 2**22 // objective.outputs] for f in folds]
    z, rows = member_outputs(setup, parameters, own), np.concatenate(own)
    factor = sharpness(examples, rows, z) if validated and target.classes else 1.0
    model = replace(finish(setup, table.columns, parameters, factor), exposure=exposure)
    if validated and len(counted) >= FEWEST_ROWS:
        error = objective.errors(factor * z, examples.targets(rows)).mean()
        model = prune(model, table.take(examples.sample(1024)), float(error))
    with np.errstate(over="ignore"):
        answers = to_answers(model, factor * z, table.values[rows])
    shares = importance(setup, parameters, exposure)
    return Learnt(model, counted[rows], answers, validated, recipe, curve, hurried, shares)


def plan_for(table: Table, target: Target, recipe: Recipe) -> tuple[Recipe, Plan]:
    """Return the recipe as it suits the table, and the plan for all trainings on it."""
    recipe = adapt(recipe, len(table.values), target.classes, _exposure(table) is not None)
    return recipe, make_plan(*_as_learnt(table, target)[:2], recipe)


def _exposure(table: Table) -> int | None:
    return next((j for j, column in enumerate(table.columns) if column.exposure), None)


def _as_learnt(table: Table, target: Target) -> tuple[Table, Target, Indices]:
    """Return the rows that count, with class weights and exposure in their weights and values."""
    if target.class_weights is not None:
        factors = target.class_weights[target.values.astype(np.intp)]
        target = replace(target, weights=target.shares() * factors, class_weights=None)
    if (exposure := _exposure(table)) is not None:
        target = _as_rates(target, table.values[:, exposure])
    counted = _counted(target)
    if len(counted) < len(table.values):
        table, target = table.take(counted), target.take(counted)
    return table, target, counted


@np.errstate(over="ignore")
def _as_rates(target: Target, exposures: Array) -> Target:
    """Learn the amount for each unit of exposure, trusting a row by its number of units."""
    known = exposures > 0
    if not known.any():
        raise FitError("exposure", "No row has an exposure above 0.")
    rates = (target.values / np.where(known, exposures, 1)).clip(-LARGEST, LARGEST)
    return replace(target, values=rates, weights=target.shares() * np.where(known, exposures, 0))


def _counted(target: Target) -> Indices:
    """Return the rows whose weight is not too small to count."""
    if target.weights is not None and not target.weights.any():
        raise FitError("weight", "Every row has a weight of 0: give some rows more.")
    return np.flatnonzero(target.shares() > 1e-30)
