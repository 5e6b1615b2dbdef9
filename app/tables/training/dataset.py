"""From a sheet and the options of a training to what the fit learns from."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.spelling import quote
from app.tables.column import RawColumn, capped, sample_rows
from app.tables.compatibility import is_same_task, with_live_layout
from app.tables.read import read_for_prediction
from app.tables.schema import Schema
from app.tables.sheet import Sheet
from app.tables.sizes import check_size
from app.tables.training.inputs import Input, are_codes, infer, read_input, without_counters
from app.tables.training.keys import with_keys
from app.tables.training.labels import find_labels, read_labels, warn_of_blanks
from app.tables.training.roles import ColumnOptions, Roles
from app.tables.training.series import Shape, find_shape
from app.tables.training.target import weigh_rows
from core.notices import Notice
from core.table import Indices, Table, Target

_MIN_ROWS_FOR_LEAK = 20
_LEAK_SAMPLE_ROWS = 1_000
_UNEXPLAINED = 0.005


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    table: Table
    target: Target
    warnings: list[Notice]
    whole: Table | None = None  # a sample of all rows, if some were left out
    shape: Shape | None = None  # of a table to forecast


def read_for_training(
    sheet: Sheet,
    options: ColumnOptions,
    limits: Limits,
    y: Sequence[Any] | None = None,
    live: Schema | None = None,
) -> Dataset:
    """The columns that the `live` version reads keep their features. Only others are inferred."""
    check_size(sheet.height, sheet.width, limits)
    column, position = find_labels(sheet, y, options.target)
    live = live if live and is_same_task(live, sheet, position) else None
    roles, task = Roles(sheet, options, position), options.task
    if task is None and position in roles.kinds:
        task = "classification" if roles.kinds[position] == "category" else "regression"
    labels = read_labels(column, task, limits, roles.gaps.get(position), live)
    warn_of_blanks(column, labels.values)
    warnings = [*sheet.warnings, *column.warnings]
    rows, target, classes = weigh_rows(sheet, labels, roles.weight, options, warnings)
    if roles.exposure is not None and classes:
        detail = "`exposure` is for amounts, and the target has classes. Set `task` to regression."
        raise BadInput("conflicting_options", detail, column=roles.header.names[roles.exposure])

    everything, sheet = sheet, sheet.take(rows)
    inputs = _read_inputs(sheet, rows, roles, target, live, warnings)
    shape = None
    if options.horizon:
        shape = find_shape(inputs, sheet, roles, options, target.values, warnings)
    features = tuple(each.feature for each in inputs.values())
    if all(each.values is None for each in inputs.values()):
        why = "".join(f" {quote(each.name)}: {each.reason}" for each in features[:5])
        detail = f"No column is left to learn from.{why} Add one, or overrule this with `types`."
        raise BadInput("no_usable_column", detail)
    schema = Schema(features, sheet.names is not None, classes, labels.outcome, position)
    if live:
        schema = with_live_layout(live, schema, warnings)
    table = _stacked(schema, inputs, roles.texts)
    if shape:
        kept = slice(None) if shape.rows.all() else shape.rows
        return Dataset(schema, table.take(kept), target.take(kept), capped(warnings), shape=shape)
    target = with_keys(target, table, sheet, roles, options)
    whole = _sample_of(everything, schema) if len(rows) < everything.height else None
    return Dataset(schema, table, target, capped(warnings + find_leaks(table, target)), whole)


def _sample_of(sheet: Sheet, schema: Schema) -> Table | None:
    some = replace(sheet.take(np.sort(sample_rows(sheet.height))), names=sheet.header)
    with suppress(BadInput):  # a row without a label may lack its exposure too
        return read_for_prediction(schema, some, "gap")[0]
    return None


def _read_inputs(
    sheet: Sheet,
    rows: Indices,
    roles: Roles,
    target: Target,
    live: Schema | None,
    warnings: list[Notice],
) -> dict[int, Input]:
    """Every column but the target, by position. `rows` are the places of the sheet's rows."""
    names = set(sheet.header)
    known = (live and live.find(name, names) for name in sheet.header)
    frozen = {at: each for at, each in enumerate(known) if each and each.kind != "ignored"}
    inputs = {}
    for at in (at for at in range(sheet.width) if at != roles.target):
        feature, values = inputs[at] = read_input(sheet, at, roles, warnings, frozen.get(at))
        is_guess = at not in frozen and at not in roles.kinds and not feature.exposure
        if is_guess and feature.kind == "number" and values is not None:
            column = RawColumn.at(sheet, at)
            if are_codes(column, values, target):
                inputs[at] = infer(column, "category", feature.gaps)
    return without_counters(inputs, rows, roles, frozen)


def _stacked(schema: Schema, inputs: dict[int, Input], texts: list[str]) -> Table:
    """Empties `inputs`, which would be a second copy of the table."""
    columns = {each.name: values for each, values in inputs.values() if values is not None}
    inputs.clear()
    return Table(schema.columns, np.column_stack([columns[name] for name in schema.names]), texts)


def find_leaks(table: Table, target: Target) -> list[Notice]:
    """Sort the rows by each column: if neighbours then share their target, it tells it all."""
    rows = sample_rows(len(target.values))[:_LEAK_SAMPLE_ROWS]
    if len(rows) < _MIN_ROWS_FOR_LEAK or len(table.columns) < 2:
        return []
    _, codes, counts = np.unique(target.values[rows], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    # How far apart the targets of two rows are when the rows are picked at random.
    by_chance = 1 - np.sum((counts / len(rows)) ** 2) if target.classes else 2 * ranks.var()
    if counts.max() > len(rows) - _MIN_ROWS_FOR_LEAK // 4:
        return []

    leaks = []
    for column, values in zip(table.columns, table.values[rows].T, strict=True):
        if column.kind == "text":
            continue
        order = np.argsort(values, kind="stable")
        steps = np.diff(ranks[order])
        unavoidable = len(counts) - 1  # changes of class in a perfect sorting
        if column.kind == "category":  # the order of codes means nothing
            steps, unavoidable = steps[np.diff(np.nan_to_num(values[order], nan=-1)) == 0], 0
        apart = np.count_nonzero(steps) - unavoidable if target.classes else steps @ steps
        can_tell = 2 * len(steps) > len(rows) and (
            not target.classes or len(rows) > 2 * unavoidable
        )
        if can_tell and apart <= _UNEXPLAINED * by_chance * len(steps):
            message = (
                f"Column {quote(column.name)} gives the target away on its own. If it is not known "
                "at the time of predicting, the metrics are too good: `ignore` it."
            )
            leaks.append(Notice("target_leak", message, column.name))
    return leaks
