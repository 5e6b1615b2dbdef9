"""From a table to a model, with the answers that its members gave for the rows they held out."""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.budget import afford
from core.checkpoints import member_outputs
from core.ensemble import Curve, OnProgress, train_ensemble
from core.examples import Setup, prepare, split
from core.finishing import far_bounds, serving_form, sharpness, trend
from core.importance import importance
from core.model import Model
from core.network import Layout
from core.recipe import Recipe, adapt
from core.table import Array, Indices, Table, Target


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
    rng: Generator,
    allowance: Allowance,
    on_progress: OnProgress | None = None,
) -> Learnt:
    deadline, threads, max_parameters, max_work = allowance
    recipe = adapt(recipe, len(table.values), target.classes)
    examples = prepare(table, target, recipe, rng)
    encoding, objective = examples.encoding, examples.objective
    layout = Layout((len(encoding.sources), *recipe.hidden, objective.outputs), recipe.learn_scales)
    recipe = afford(recipe, layout, len(examples.rows), max_parameters, max_work)
    setup = Setup(examples, layout, recipe)
    folds = split(examples, target.groups, recipe, rng)
    parameters, curve, hurried = train_ensemble(setup, folds, rng, deadline, threads, on_progress)

    validated = len(folds[0].held_out) > 0
    own = [f.held_out if validated else f.learnt[: 2**22 // objective.outputs] for f in folds]
    z, rows = member_outputs(setup, parameters, own), np.concatenate(own)
    factor = sharpness(examples, rows, z) if validated and target.classes else 1.0
    network = serving_form(layout.view(parameters), examples.input_means, factor)
    slopes = None if target.classes else trend(examples)
    low, high = far_bounds(table.columns, examples.ends)
    model = Model(table.columns, encoding, network, recipe.activation, objective, low, high, slopes)
    answers, shares = objective.answers(factor * z), importance(setup, parameters)
    return Learnt(model, rows, answers, validated, recipe, curve, hurried, shares)
