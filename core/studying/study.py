"""Looking a table over before the network learns from it: for its objective, ids and words."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.inputs.dates import DAY, DAY_OF_MONTH, DAY_OF_YEAR, TREND, TWO_YEARS
from core.inputs.encoding import Encoding, extremes, fit_encoding
from core.judging.copies import find_copies
from core.learning.examples import Study
from core.learning.folds import deal
from core.objectives import Objective, for_classes
from core.recipe import Loss, Recipe
from core.studying.amounts import choose_loss, for_numbers
from core.studying.ids import MATTERS, MOST_FLAGS, Id, find_ids, is_unordered, may_be_id
from core.studying.linear_stage import FOLDS, Lesson, fit_stage
from core.studying.smooth import residuals, smooth_basis
from core.table import Array, Table, Target

GLANCE, SCRUTINY = 2_000, 50_000  # the rows on which text is judged at first, and if in doubt
FEWEST_FOR_ENTITY = 100  # rows; of fewer, too few would be left to score


class Plan(NamedTuple):
    """What is decided once for a table, and holds for every training on some of its rows."""

    loss: Loss
    ids: tuple[Id, ...] = ()
    unordered: tuple[int, ...] = ()  # those of them that are numbers in no telling order
    entity: str | None = None  # the id that says whose row it is; it may be an ignored column
    unread: tuple[tuple[int, int], ...] = ()  # parts of dates, each with its column

    def without(self, column: int) -> Plan:
        return self._replace(ids=tuple(each for each in self.ids if each.column != column))

    def without_trend(self) -> Plan:
        """Read no trend from the dates that span too little for a calendar."""
        short = [column for column, part in self.unread if part == DAY_OF_YEAR]
        return self._replace(unread=(*self.unread, *product(short, [TREND])))


def make_plan(table: Table, target: Target, recipe: Recipe) -> Plan:
    if not recipe.ids:
        return Plan(recipe.loss)
    rows = np.random.default_rng(0).permutation(len(table.values))
    if target.copies is not None:  # a copy would vouch for any value of its original
        rows = rows[np.sort(np.unique(target.copies[rows], return_index=True)[1])]
    sample = table.values[rows[: _sample_size(table)]]
    short = _short_dates(table) if target.times else []
    plan = Plan(recipe.loss, unread=tuple(product(short, (DAY_OF_MONTH, DAY_OF_YEAR))))
    encoding = _encoding(table, sample, recipe, plan)
    if not target.classes:
        plan = plan._replace(loss=choose_loss(recipe, target.take(rows), sample, encoding))
    if target.copies is not None:
        table, target = table.take(rows), target.take(rows)

    tables = [table, *filter(None, [target.ignored])]
    pairs = (pair for each in tables for pair in zip(each.columns, each.values.T, strict=True))
    if not any(column.kind == "date" or may_be_id(column, cells) for column, cells in pairs):
        return plan
    t = _narrowed(_objective(plan.loss, target, recipe), target)
    errors = residuals(smooth_basis(encoding, table.values, t), t) * np.sqrt(_weights(target))
    found = [tuple(find_ids(each, errors)) for each in tables]
    entities = [
        (each.share, own.columns[each.column].name)
        for own, ids in zip(tables, found, strict=True)
        for each in ids
        if _is_entity(each, own, target)
    ]
    numbers = (each.column for each in found[0] if table.columns[each.column].kind == "number")
    unordered = tuple(j for j in numbers if is_unordered(table.values[:, j], t))
    _, entity = max(entities, default=(0, None))
    return plan._replace(ids=found[0], unordered=unordered, entity=entity)


def study(table: Table, target: Target, recipe: Recipe, plan: Plan, rng: Generator) -> Study:
    cells, weights = table.values, _weights(target)
    rows = rng.permutation(len(cells)).astype(np.int32)
    part = deal(rows, target, recipe.folds or FOLDS)
    encoding = _encoding(table, cells[rows[: _sample_size(table)]], recipe, plan)
    objective = _objective(plan.loss, target, recipe)
    stage = fit_stage(
        Lesson(table, _narrowed(objective, target), weights, part), encoding, plan.ids
    )
    if not recipe.learn_scales:
        stage = stage._replace(vectors=())
    if not len(encoding.sources) + len(stage.inputs):  # nothing tells of the target
        encoding = replace(encoding, flag_column=np.array([0]), flag_value=np.array([[np.inf]]))
    ends = extremes(cells)
    return Study(cells, target.values, weights, rows, part, ends, objective, encoding, stage)


def useless_texts(table: Table, target: Target, recipe: Recipe, seed: int) -> list[int]:
    """Return the columns of text that do not help on held-out rows."""
    useless = [j for j, column in enumerate(table.columns) if column.kind == "text"]
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(table.values))
    target = replace(target, copies=find_copies(table, target), ignored=None)
    for size in (GLANCE, SCRUTINY) if len(rows) > GLANCE else (GLANCE,):
        if useless and recipe.ids:
            some = table.take(rows[:size]), target.take(rows[:size])
            plain = replace(recipe, loss="squared_error", amounts=False)
            helpful = study(*some, plain, make_plan(*some, plain), rng).stage.helpful
            useless = [j for j in useless if j not in helpful]
    return useless


def _short_dates(table: Table) -> list[int]:
    """The dates that span too little to tell a season from the weather of single days."""
    dates = [j for j, column in enumerate(table.columns) if column.kind == "date"]
    first, last = extremes(table.values[:, dates])
    return [j for j, span in zip(dates, last - first, strict=True) if span < TWO_YEARS * DAY]


def _is_entity(found: Id, table: Table, target: Target) -> bool:
    """A state or a product line has many rows to a value, and new values hardly ever come."""
    column, cells = table.columns[found.column], table.values[:, found.column]
    is_time = column.kind == "date" or (target.times and target.times.name == column.name)
    if is_time or found.share < MATTERS or len(cells) < FEWEST_FOR_ENTITY:
        return False
    _, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    is_fine = len(counts) > max(MOST_FLAGS, len(cells) ** 0.5) and counts.max() < len(cells) / 5
    return bool(is_fine and counts[counts > 1].sum() > len(cells) / 2)


def _sample_size(table: Table) -> int:
    return min(20_000, 2**22 // len(table.columns))


def _encoding(table: Table, sample: Array, recipe: Recipe, plan: Plan) -> Encoding:
    columns, ends = table.columns, extremes(table.values)
    many = [j for j, column in enumerate(columns) if recipe.ids and column.categories > MOST_FLAGS]
    return fit_encoding(columns, sample, ends, recipe.bins, many, plan.unordered, plan.unread)


def _objective(loss: Loss, target: Target, recipe: Recipe) -> Objective:
    if target.classes:
        return for_classes(loss, target.classes)
    return for_numbers(loss, target, recipe.amounts)


def _weights(target: Target) -> Array:
    return (target.shares() * len(target.values)).astype(np.float32)


def _narrowed(objective: Objective, target: Target) -> Array:
    """Return what the linear stage fits. Of very many classes, that is a random projection."""
    most = min(max(2**22 // len(target.values), 4), 48)
    if objective.outputs <= most:
        return objective.levels(target.values)
    projection = np.random.default_rng(0).standard_normal((most, objective.outputs), np.float32)
    t = projection[:, target.values.astype(int)]
    return np.asarray((t - t.mean(axis=1, keepdims=True)) / most**0.5)
