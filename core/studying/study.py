"""Looking a table over before the network learns from it: for its objective, ids and words."""

from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
from numpy.random import Generator

from core.inputs.encoding import Encoding, extremes, fit_encoding
from core.learning.examples import Study
from core.learning.folds import deal
from core.objectives import Objective, for_classes
from core.recipe import Recipe
from core.studying.amounts import for_numbers
from core.studying.ids import MOST_FLAGS, IdColumn, candidates, holidays, judged
from core.studying.linear_stage import FOLDS, Lesson, fit_stage
from core.studying.smooth import residuals, smooth_basis
from core.table import Array, Table, Target

GLANCE, SCRUTINY = 2_000, 50_000  # the rows on which text is judged at first, and if in doubt


def study(table: Table, target: Target, recipe: Recipe, rng: Generator) -> Study:
    cells, columns = table.values, table.columns
    weights = (target.shares() * len(cells)).astype(np.float32)
    rows = rng.permutation(len(cells)).astype(np.int32)
    part = deal(rows, target, recipe.folds or FOLDS)
    ends, sample = extremes(cells), cells[rows[: min(20_000, 2**22 // len(columns))]]
    encoding_without = partial(fit_encoding, columns, sample, ends, recipe.bins)
    many = [j for j, column in enumerate(columns) if recipe.ids and column.categories > MOST_FLAGS]
    encoding = encoding_without(many)
    objective: Objective
    if target.classes:
        objective = for_classes(recipe.loss, target.classes)
    else:
        objective = for_numbers(recipe, target.take(rows), sample, encoding)

    lesson = Lesson(table, _narrowed(objective, target), weights, part)
    found = _find_ids(lesson, encoding) if recipe.ids else []
    if bare := [ids.column for ids in found if ids.bare]:
        encoding = encoding_without(many + bare)
    stage = fit_stage(lesson, encoding, found)
    if not recipe.learn_scales:
        stage = stage._replace(vectors=())
    if not len(encoding.sources) + len(stage.inputs):  # nothing tells of the target
        encoding = replace(encoding, flag_column=np.array([0]), flag_value=np.array([[np.inf]]))
    return Study(cells, target.values, weights, rows, part, ends, objective, encoding, stage)


def useless_texts(table: Table, target: Target, recipe: Recipe, seed: int) -> list[int]:
    """Return the columns of text that do not help on held-out rows."""
    useless = [j for j, column in enumerate(table.columns) if column.kind == "text"]
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(table.values))
    for size in (GLANCE, SCRUTINY) if len(rows) > GLANCE else (GLANCE,):
        if useless and recipe.ids:
            some = rows[:size]
            plain = replace(recipe, loss="squared_error", amounts=False)
            helpful = study(table.take(some), target.take(some), plain, rng).stage.helpful
            useless = [j for j in useless if j not in helpful]
    return useless


def _find_ids(lesson: Lesson, encoding: Encoding) -> list[IdColumn]:
    """Categories are kept even if they show no effect, as they may still interact."""
    table, t, weights, _ = lesson
    kinds, possible = [column.kind for column in table.columns], candidates(table)
    first = list(islice(possible, 1))  # a wide table's are too many to hold at once
    if not first and "date" not in kinds:
        return []
    errors = residuals(smooth_basis(encoding, table.values, t), t) * np.sqrt(weights)
    every = (judged(ids, kinds[ids.column], t, errors) for ids in chain(first, possible))
    found = [ids for ids in every if ids.share or kinds[ids.column] == "category"]
    for j in encoding.dates.tolist():
        found += holidays(j, table.values[:, j], errors)
    return found


def _narrowed(objective: Objective, target: Target) -> Array:
    """Return what the linear stage fits. Of very many classes, that is a random projection."""
    most = min(max(2**22 // len(target.values), 4), 48)
    if objective.outputs <= most:
        return objective.levels(target.values)
    projection = np.random.default_rng(0).standard_normal((most, objective.outputs), np.float32)
    t = projection[:, target.values.astype(int)]
    return np.asarray((t - t.mean(axis=1, keepdims=True)) / most**0.5)
