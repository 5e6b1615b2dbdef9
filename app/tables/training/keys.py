"""The columns that rows are held out by: when each row came about, and whose it is."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import quote
from app.tables.column import RawColumn
from app.tables.sheet import Sheet
from app.tables.training.find_time import find_time
from app.tables.training.inputs import infer
from app.tables.training.roles import ColumnOptions, Roles
from core.judging.new_ids import groups_of
from core.table import Array, Column, Key, Kind, Table, Target

FEWEST_TO_SEARCH = 100  # rows; of fewer, too few would be left to score


def with_keys(
    target: Target, table: Table, sheet: Sheet, roles: Roles, options: ColumnOptions
) -> Target:
    if roles.group is not None:
        target = _with_group(target, RawColumn.at(sheet, roles.group))
    if roles.time is not None:
        target = _with_time(target, RawColumn.at(sheet, roles.time), roles.kinds.get(roles.time))
    if options.preset == "textbook" or sheet.height < FEWEST_TO_SEARCH:  # nothing is held out
        return target
    ignored = _read_ignored(sheet, roles)
    if options.time is None:
        target = replace(target, times=find_time([*_dates(table), *_dates(ignored)]))
    return replace(target, ignored=ignored)


def _with_group(target: Target, column: RawColumn) -> Target:
    codes = column.grouping.codes
    ids = Key(column.name, np.where(codes < 0, np.nan, codes))
    if np.ptp(groups := groups_of(ids)) == 0:
        detail = f"`group` column {quote(column.name)} has one value, so no rows can be held out."
        raise BadInput("one_group", detail, column=column.name)
    return replace(target, ids=ids, groups=groups)


def _with_time(target: Target, column: RawColumn, kind: Kind | None) -> Target:
    feature, values = infer(column, kind)
    if values is None or feature.kind not in ("date", "number"):
        why = feature.reason or f"Its type is {feature.kind}."
        detail = f"`time` column {quote(column.name)} must hold differing dates or numbers. {why}"
        raise BadInput("invalid_time", detail, column=column.name)
    return replace(target, times=Key(column.name, values))


def _read_ignored(sheet: Sheet, roles: Roles) -> Table:
    """The columns in `ignore`, any of which may still be the time or the id."""
    columns: list[Column] = []
    cells: list[Array] = [np.empty((sheet.height, 0))]
    for at in sorted(roles.ignored - {roles.target}):
        with suppress(BadInput):  # it may be ignored for its very cells
            feature, values = infer(RawColumn.at(sheet, at), roles.kinds.get(at))
            if values is not None and feature.kind != "ignored":
                columns.append(Column(feature.name, feature.kind, len(feature.categories)))
                cells.append(values[:, None])
    return Table(tuple(columns), np.hstack(cells))


def _dates(table: Table) -> list[Key]:
    pairs = zip(table.columns, table.values.T, strict=True)
    return [Key(column.name, values) for column, values in pairs if column.kind == "date"]
