"""The columns that rows are held out by: when each row came about, and whose it is."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import quote
from app.tables.column import RawColumn
from app.tables.sheet import Sheet
from app.tables.training.find_ids import find_ids
from app.tables.training.find_time import find_time
from app.tables.training.inputs import infer
from app.tables.training.roles import ColumnOptions, Roles
from core.judging.new_ids import groups_of
from core.remembering.memory import fingerprints
from core.table import Indices, Key, Kind, Table, Target

FEWEST_TO_SEARCH = 100  # rows; of fewer, too few would be left to score
MANY_COPIES = 0.15  # as a share of the rows


def with_keys(
    target: Target, table: Table, sheet: Sheet, roles: Roles, options: ColumnOptions
) -> Target:
    if roles.group is not None:
        target = _with_group(target, RawColumn.at(sheet, roles.group))
    if roles.time is not None:
        target = _with_time(target, RawColumn.at(sheet, roles.time), roles.kinds.get(roles.time))
    if options.preset == "textbook" or sheet.height < FEWEST_TO_SEARCH:  # nothing is held out
        return target
    target = _with_found_keys(target, table, sheet, roles, time=options.time is None)
    return target if target.ids else replace(target, groups=_copies(table, target))


def _copies(table: Table, target: Target) -> Indices | None:
    """Group the copies of each row, as of a load that ran twice, if chance cannot explain them."""
    first = Table(table.columns[:2], table.values[:, :2], table.texts)  # mostly enough to tell
    for columns in first, table:
        prints = fingerprints(columns, target.values)
        if np.mean(np.diff(np.sort(prints)) == 0) < MANY_COPIES:
            return None
    rows, groups = np.unique(prints, return_inverse=True)
    shuffled = replace(table, values=np.random.default_rng(0).permuted(table.values, axis=0))
    inputs, by_chance = (len(np.unique(fingerprints(each))) for each in (table, shuffled))
    # Rows that are alike by nature also come with different labels.
    return groups if by_chance > 0.95 * len(groups) and inputs > 0.95 * len(rows) else None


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


def _with_found_keys(
    target: Target, table: Table, sheet: Sheet, roles: Roles, time: bool
) -> Target:
    """Look for ids, and for the `time` if that is open, among the inputs and ignored columns."""
    pairs = zip(table.columns, table.values.T, strict=True)
    typed = [
        (str(column.kind), Key(column.name, values))
        for column, values in pairs
        if not column.exposure
    ]
    for at in sorted(roles.ignored - {roles.target}):
        with suppress(BadInput):  # it may be ignored for its very cells
            feature, values = infer(RawColumn.at(sheet, at), roles.kinds.get(at))
            typed += [] if values is None else [(feature.kind, Key(feature.name, values))]

    def of_kind(wanted: Kind) -> list[Key]:
        taken = target.times and target.times.name
        return [key for kind, key in typed if kind == wanted and key.name != taken]

    if time:
        target = replace(target, times=find_time(of_kind("date")))
    if target.ids or not (ids := find_ids(of_kind("category"), of_kind("number"), target)):
        return target
    # A model that is not told the id must take every row for a new one's, as with `group`.
    told = any(column.name == ids.name for column in table.columns)
    return replace(target, ids=ids, groups=None if told else groups_of(ids))
