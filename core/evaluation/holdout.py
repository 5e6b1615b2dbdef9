"""Predictions for held-out rows: out of fold, from a brief training on a split, or for new ids."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from core.features.pipeline import Plan
from core.folds import MIN_ROWS_TO_HOLD_OUT, groups_of
from core.intervals import fit_residuals
from core.model import ColdStart, Model, predict
from core.table import Array, Indices, Key, Mask, Table, Target, unit_of
from core.training.trainer import FitResult, Trainer, weighted

Split = Literal["random", "time", "group"]

MIN_TRAIN_ROWS, MIN_TEST_ROWS, MAX_TEST_ROWS = 20, 5, 10_000


class HeldOut(NamedTuple):
    split: Split | None  # None if nothing could be held out, so these are training rows
    column: str | None  # of the times, or of the ids
    rows: Indices  # of the table
    predictions: Array  # (rows, classes) probabilities, or numbers
    baseline: Array  # the baseline's predictions

    def take(self, some: Indices) -> HeldOut:
        return self._replace(
            rows=self.rows[some], predictions=self.predictions[some], baseline=self.baseline[some]
        )


def out_of_fold(result: FitResult, target: Target) -> HeldOut:
    """Return the cross-validated predictions: each member's, for the fold that it held out."""
    found = result.rows, result.predictions, baseline_predictions(target, len(result.rows))
    if not result.validated:
        return HeldOut(None, None, *found)
    if target.groups is None or target.ids is None:
        return HeldOut("random", None, *found)
    return HeldOut("group", target.ids.name, *found)


def with_residuals(model: Model, held: HeldOut, target: Target) -> Model:
    if target.classes:
        return model
    # A tiny table is memorised, so only the baseline's residuals say anything of new rows.
    predictions = held.baseline if len(target.values) < MIN_ROWS_TO_HOLD_OUT else held.predictions
    return replace(model, residuals=fit_residuals(predictions, target.values[held.rows]))


def baseline_predictions(known: Target, rows: int) -> Array:
    """Return the class frequencies or the mean of `known`, as predictions for so many rows."""
    if known.classes:
        return np.broadcast_to(known.class_shares(), (rows, known.classes))
    unit = unit_of(float(np.abs(known.values).max()))
    y = known.values / unit
    return np.full(rows, np.clip(known.shares() @ y, y.min(), y.max()) * unit)


def score_splits(
    split: Split,
    column: str | None,
    splits: Sequence[tuple[Mask, Mask]],
    table: Table,
    target: Target,
    trainer: Trainer,
    plan: Plan,
    rng: Generator,
    effort: float,
) -> HeldOut | None:
    """For each pair of masks, train briefly on the first and predict the second."""
    most, parts = min(MAX_TEST_ROWS, 2**21 // (target.classes or 1)), []
    counts = np.isin(np.arange(len(table.values)), weighted(table, target)[2])
    for train, test in splits:
        if (train & counts).sum() < MIN_TRAIN_ROWS or (test & counts).sum() < MIN_TEST_ROWS:
            continue
        rows, known = rng.permutation(np.flatnonzero(test))[:most], target.take(train)
        brief = trainer.train_briefly(
            table.take(train), known, plan, rng, effort / len(splits), alone=True
        )
        predictions = predict(brief.model, table.take(rows)).scores
        parts.append((rows, predictions, baseline_predictions(known, len(rows))))
    if not parts:
        return None
    return HeldOut(split, column, *map(np.concatenate, zip(*parts, strict=True)))


def evaluate_new_ids(
    model: Model,
    table: Table,
    target: Target,
    ids: Key,
    trainer: Trainer,
    plan: Plan,
    rng: Generator,
    effort: float,
) -> tuple[Model, HeldOut | None]:
    """Score the kind of id, known or new, that cross-validation did not cover.

    A model with random folds learns to recognise people by any column that is theirs, such as an
    income, and mistakes a new person for a known one. So new ids get a cold-start model, which is
    trained with grouped folds.
    """
    if target.groups is not None:
        rows = np.arange(len(target.values)) if target.duplicates is None else target.duplicates
        test = rng.random(len(rows))[rows] < 0.2
        return model, score_splits(
            "random", None, [(~test, test)], table, target, trainer, plan, rng, effort
        )
    column = [each.name for each in table.columns].index(ids.name)
    grouped = replace(target, groups=groups_of(ids))
    result = trainer.train_briefly(table, grouped, plan.without(column), rng, effort)
    held, known = out_of_fold(result, grouped), np.unique(ids.values[~np.isnan(ids.values)])
    cold_start = ColdStart(column, known, with_residuals(result.model, held, target))
    return replace(model, cold_start=cold_start), held


def with_entity(table: Table, target: Target, name: str) -> Target:
    """Set the id that rows belong to. If it is no feature, folds are grouped by it."""
    for own in filter(None, [table, target.ignored]):
        for column, cells in zip(own.columns, own.values.T, strict=True):
            if column.name == name:
                ids = Key(name, cells)
                return replace(target, ids=ids, groups=None if own is table else groups_of(ids))
    return target
