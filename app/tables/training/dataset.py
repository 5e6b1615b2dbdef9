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
from app.tables.for_prediction import read_for_prediction
from app.tables.schema import Schema
from app.tables.shape import check_size
from app.tables.sheet import Sheet
from app.tables.succession import is_successor, laid_out_like
from app.tables.training.codes import are_codes
from app.tables.training.inputs import Input, infer, read_input, without_counters
from app.tables.training.keys import with_keys
from app.tables.training.labels import find_labels, read_labels, warn_of_blanks
from app.tables.training.leaks import find_leaks
from app.tables.training.roles import ColumnOptions, Roles
from app.tables.training.target import weigh_rows
from core.notices import Notice
from core.table import Indices, Table, Target


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    table: Table
    target: Target
    warnings: list[Notice]
    whole: Table | None = None  # a sample of all rows, if some were left out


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
    live = live if live and is_successor(live, sheet, position) else None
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
    features = tuple(each.feature for each in inputs.values())
    if all(each.values is None for each in inputs.values()):
        why = "".join(f" {quote(each.name)}: {each.reason}" for each in features[:5])
        detail = f"No column is left to learn from.{why} Add one, or overrule this with `types`."
        raise BadInput("no_usable_column", detail)
    schema = Schema(features, sheet.names is not None, classes, labels.outcome, position)
    if live:
        schema = laid_out_like(live, schema, warnings)
    table = _stacked(schema, inputs, roles.texts)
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
