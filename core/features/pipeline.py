"""The feature pipeline: planned once for a table, and fitted for each training on its rows."""

from collections.abc import Collection
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.config import Config, Loss
from core.features.categorical import (
    MATTERS,
    Id,
    find_ids,
    is_unordered,
    may_be_id,
)
from core.features.dates import CALENDAR, DAY, DAY_OF_MONTH, DAY_OF_YEAR, TREND, TWO_YEARS
from core.features.encoding import Encoding, encode, fit_encoding
from core.features.link import choose_loss, for_numbers
from core.features.ridge import MAX_DUAL_ROWS, additive_basis, additive_residuals
from core.features.target_encoding import (
    EncoderData,
    TargetEncoding,
    fit_target_encoding,
)
from core.folds import assign_folds, find_duplicates
from core.losses import Objective, for_classes
from core.table import MAX_ONE_HOT_CATEGORIES, Array, Indices, Table, Target, extremes

ENCODING_FOLDS = 5
SELECTION_SAMPLES = (2_000, 50_000)  # rows; the second is for texts that failed on the first
MIN_FOR_ENTITY = 100  # rows; of fewer, too few would be left to test on


class Features(NamedTuple):
    """The fitted feature pipeline of one training, with its target and its folds."""

    cells: Array
    values: Array | Indices  # of the target
    weights: Array  # with a mean of 1
    rows: Indices  # shuffled, so that the first are a fair sample
    fold_of_row: Indices
    ends: Array  # each column's least and greatest cell
    objective: Objective
    encoding: Encoding  # without the lookups of the target encoding
    target_encoding: TargetEncoding
    signs: Indices  # for each column: 1 or -1 if the output must rise or fall with it, or else 0

    @property
    def sources(self) -> Indices:
        """The column that each dense input comes from."""
        return replace(self.encoding, lookups=self.target_encoding.lookups).sources

    def dense(self, rows: Indices | slice) -> Array:
        encoded = encode(self.encoding, self.cells[rows])
        looked_up = self.target_encoding.inputs[:, rows]
        return np.vstack([encoded, looked_up]) if len(looked_up) else encoded


class Plan(NamedTuple):
    """What is decided once for a table, and holds for every training on some of its rows."""

    loss: Loss
    ids: tuple[Id, ...] = ()
    unordered: tuple[int, ...] = ()  # the ids that are numbers whose order means nothing
    entity: str | None = None  # the id that rows belong to, such as a patient; maybe ignored
    disabled: tuple[tuple[int, int], ...] = ()  # calendar features, as (column, part)

    def without(self, column: int) -> Plan:
        return self._replace(ids=tuple(each for each in self.ids if each.column != column))

    def without_trend(self) -> Plan:
        """Disable the trend of the dates that span too little for a yearly calendar."""
        short = [column for column, part in self.disabled if part == DAY_OF_YEAR]
        return self._replace(disabled=(*self.disabled, *product(short, [TREND])))


def make_plan(table: Table, target: Target, config: Config) -> Plan:
    if not config.ids:
        return Plan(config.loss)
    rows = np.random.default_rng(0).permutation(len(table.values))
    if target.duplicates is not None:  # a duplicate would vouch for any value of its original
        rows = rows[np.sort(np.unique(target.duplicates[rows], return_index=True)[1])]
    sample = table.values[rows[: _sample_size(table)]]
    short = _short_dates(table) if target.times else []
    plan = Plan(config.loss, disabled=tuple(product(short, (DAY_OF_MONTH, DAY_OF_YEAR))))
    encoding = _encoding(table, sample, config, plan)
    if not target.classes:
        plan = plan._replace(loss=choose_loss(config, target.take(rows), sample, encoding))
    if target.duplicates is not None:
        table, target = table.take(rows), target.take(rows)

    tables = [table, *filter(None, [target.ignored])]
    pairs = (pair for each in tables for pair in zip(each.columns, each.values.T, strict=True))
    if not any(column.kind == "date" or may_be_id(column, cells) for column, cells in pairs):
        return plan
    t = _linear_targets(_objective(plan.loss, target, config), target)
    residuals = additive_residuals(additive_basis(encoding, table.values, t), t) * np.sqrt(
        _weights(target)
    )
    found = [tuple(find_ids(each, residuals)) for each in tables]
    signs = _signs(table, target, config)
    found[0] = tuple(each for each in found[0] if not signs[each.column])  # a lookup has no order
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


def fit_features(
    table: Table, target: Target, config: Config, plan: Plan, rng: Generator
) -> Features:
    cells, weights = table.values, _weights(target)
    rows = rng.permutation(len(cells)).astype(np.int32)
    fold_of_row = assign_folds(rows, target, config.folds or ENCODING_FOLDS)
    encoding = _encoding(table, cells[rows[: _sample_size(table)]], config, plan)
    objective = _objective(plan.loss, target, config)
    t = _linear_targets(objective, target)
    labels = target.values.astype(np.intp) if len(t) == target.classes else None
    data = EncoderData(table, t, weights, _encoding_folds(rows, target, fold_of_row), labels)
    target_encoding = fit_target_encoding(data, encoding, plan.ids)
    if not config.learn_scales:
        target_encoding = target_encoding._replace(embeddings=())
    # A network needs an input, even a useless one.
    if not len(encoding.sources) + len(target_encoding.inputs):
        encoding = replace(
            encoding, one_hot_column=np.array([0]), one_hot_value=np.array([[np.inf]])
        )
    ends, signs = extremes(cells), _signs(table, target, config)
    return Features(
        cells,
        target.values,
        weights,
        rows,
        fold_of_row,
        ends,
        objective,
        encoding,
        target_encoding,
        signs,
    )


def helpful_texts(
    table: Table, target: Target, config: Config, candidates: Collection[int], seed: int
) -> set[int]:
    """Feature selection: which of these text columns help out of fold, on a sample of the rows."""
    if not (candidates and config.ids):
        return set()
    rng, helpful = np.random.default_rng(seed), set[int]()
    rows = rng.permutation(len(table.values))
    target = replace(target, duplicates=find_duplicates(table, target), ignored=None)
    config = replace(config, loss="squared_error", amounts=False)
    for size in SELECTION_SAMPLES:
        sample = table.take(rows[:size]), target.take(rows[:size])
        features = fit_features(*sample, config, make_plan(*sample, config), rng)
        helpful |= {*features.target_encoding.helpful} & {*candidates}
        if len(helpful) == len(candidates) or size >= len(rows):
            break
    return helpful


def _signs(table: Table, target: Target, config: Config) -> Indices:
    """Constraints speak of `positive`, and the output is the logit of the second class."""
    signs = dict(config.monotone)
    flip = -1 if target.classes and target.positive == 0 else 1
    return flip * np.array([signs.get(column.name, 0) for column in table.columns])


def _encoding_folds(rows: Indices, target: Target, fold_of_row: Indices) -> Indices:
    """With few rows to a class, a fold that takes more of one class favours the others."""
    if target.classes > 2:
        folds = min(max(len(rows) // target.classes, 2), ENCODING_FOLDS)
        return assign_folds(rows, target, folds) % folds
    return fold_of_row % ENCODING_FOLDS


def _short_dates(table: Table) -> list[int]:
    """The dates that span too little to tell a yearly season from the noise of single days."""
    dates = [j for j, column in enumerate(table.columns) if column.kind == "date"]
    first, last = extremes(table.values[:, dates])
    return [j for j, span in zip(dates, last - first, strict=True) if span < TWO_YEARS * DAY]


def _is_entity(found: Id, table: Table, target: Target) -> bool:
    """Whether new values of an id keep coming, as patients do, and states do not."""
    column, cells = table.columns[found.column], table.values[:, found.column]
    is_time = column.kind == "date" or (target.times and target.times.name == column.name)
    if is_time or found.share < MATTERS or len(cells) < MIN_FOR_ENTITY:
        return False
    _, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    is_fine = (
        len(counts) > max(MAX_ONE_HOT_CATEGORIES, len(cells) ** 0.5)
        and counts.max() < len(cells) / 5
    )
    return bool(is_fine and counts[counts > 1].sum() > len(cells) / 2)


def _sample_size(table: Table) -> int:
    return min(20_000, 2**22 // len(table.columns))


def _encoding(table: Table, sample: Array, config: Config, plan: Plan) -> Encoding:
    columns, ends = table.columns, extremes(table.values)
    many = [
        j
        for j, column in enumerate(columns)
        if config.ids and column.categories > MAX_ONE_HOT_CATEGORIES
    ]
    monotone = [j for j, column in enumerate(columns) if column.name in dict(config.monotone)]
    # A calendar goes round, so a monotone date has only its trend.
    disabled = {*plan.disabled, *product(monotone, CALENDAR)} - {*product(monotone, [TREND])}
    return fit_encoding(columns, sample, ends, config.bins, many, plan.unordered, disabled)


def _objective(loss: Loss, target: Target, config: Config) -> Objective:
    if target.classes:
        return for_classes(loss, target.classes)
    return for_numbers(loss, target, config.amounts)


def _weights(target: Target) -> Array:
    return (target.shares() * len(target.values)).astype(np.float32)


def _linear_targets(objective: Objective, target: Target) -> Array:
    """Return what the target encoding fits. Of very many classes, that is a random projection."""
    rows = len(target.values)
    most = 256 if rows <= MAX_DUAL_ROWS else min(max(2**22 // rows, 4), 128)
    if objective.classes <= max(most, 2):
        return objective.levels(target.values)
    projection = np.random.default_rng(0).standard_normal((most, objective.outputs), np.float32)
    t = projection[:, target.values.astype(int)]
    return np.asarray((t - t.mean(axis=1, keepdims=True)) / most**0.5)
