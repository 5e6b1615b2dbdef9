"""From a sheet and the options of a training to what the fit learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.spelling import quote
from app.tables.column import capped
from app.tables.schema import Schema
from app.tables.shape import check_size
from app.tables.sheet import Sheet
from app.tables.training.inputs import read_input, without_counters
from app.tables.training.keys import with_keys
from app.tables.training.labels import find_labels, read_labels, warn_of_blanks
from app.tables.training.leaks import find_leaks
from app.tables.training.roles import ColumnOptions, Roles
from app.tables.training.target import weigh_rows
from core.notices import Notice
from core.table import Table, Target


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    table: Table
    target: Target
    warnings: list[Notice]


def read_for_training(
    sheet: Sheet,
    options: ColumnOptions,
    limits: Limits,
    y: Sequence[Any] | None = None,
    earlier: Schema | None = None,
) -> Dataset:
    """`earlier` is the version before, whose ways settle what this table leaves open."""
    check_size(sheet.height, sheet.width, limits)
    column, position = find_labels(sheet, y, options.target)
    roles, task = Roles(sheet, options, position, earlier), options.task
    if task is None and position in roles.kinds:
        task = "classification" if roles.kinds[position] == "category" else "regression"
    column = roles.prepared(column, position)
    labels = read_labels(column, task, limits)
    warn_of_blanks(column, labels.values)
    warnings = [*sheet.warnings, *column.warnings]
    rows, target, classes = weigh_rows(sheet, labels, roles.weight, options, warnings)
    if roles.exposure is not None and classes:
        detail = "`exposure` is for amounts, and the target has classes. Set `task` to regression."
        raise BadInput("conflicting_options", detail, column=roles.header.names[roles.exposure])

    sheet = sheet.take(rows)
    read = {
        at: read_input(sheet, at, roles, warnings) for at in range(sheet.width) if at != position
    }
    inputs = without_counters(read, rows, roles)
    features = tuple(each.feature for each in inputs)
    if not (columns := [each.values for each in inputs if each.values is not None]):
        why = "".join(f" {quote(each.name)}: {each.reason}" for each in features[:5])
        detail = f"No column is left to learn from.{why} Add one, or overrule this with `types`."
        raise BadInput("no_usable_column", detail)
    schema = Schema(features, sheet.names is not None, classes, labels.outcome, position)
    table = Table(schema.columns, np.column_stack(columns), roles.texts)
    del read, inputs, columns  # a second copy of the table
    target = with_keys(target, table, sheet, roles, options)
    return Dataset(schema, table, target, capped(warnings + find_leaks(table, target)))
