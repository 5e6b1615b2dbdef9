"""The columns that rows are split by: the time of each row, and the id that it belongs to."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import name_words, quote
from app.tables.cells.times import DAY
from app.tables.column import RawColumn
from app.tables.sheet import Sheet
from app.tables.training.inputs import infer
from app.tables.training.roles import ColumnOptions, Roles
from core.folds import groups_of
from core.table import Array, Column, Key, Kind, Table, Target

MIN_TO_SEARCH = 100  # rows; of fewer, too few would be left to score

_GENERATION = 25 * 365 * DAY
_MIN_DATES = 4
_DESCRIBES = re.compile(
    r"birth|\b(born|dob|d o b|bday|geb)\b|gebur|gebo[or]|naiss|nacim|nasci|f[öø]ds?el|urodz|рожд"
    r"|出生|生日|生年|\b(found(ed|ing)|built)"
)
_DEADLINE = re.compile(r"\b(until|before|due|deadline|expir\w*|warranty|maturity)\b")


def with_keys(
    target: Target, table: Table, sheet: Sheet, roles: Roles, options: ColumnOptions
) -> Target:
    if roles.group is not None:
        target = _with_group(target, RawColumn.at(sheet, roles.group))
    if roles.time is not None:
        target = _with_time(target, RawColumn.at(sheet, roles.time), roles.kinds.get(roles.time))
    if options.preset == "textbook" or sheet.height < MIN_TO_SEARCH:  # nothing is held out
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


def find_time(dates: Iterable[Key]) -> Key | None:
    return max(filter(_may_be_time, dates), key=_likelihood, default=None)


def _likelihood(date: Key) -> tuple[bool, bool, float, float]:
    """A table is sorted by its time, and cut by it: dates before or after it spread wider."""
    first, middle, last = np.nanquantile(date.values, [0.02, 0.5, 0.98]).tolist()
    is_deadline = _DEADLINE.search(name_words(date.name))
    return not is_deadline, _is_sorted(date.values), first - last, middle


def _may_be_time(date: Key) -> bool:
    known = date.values[~np.isnan(date.values)]
    moments, counts = np.unique(known, return_counts=True)
    if len(known) < 0.9 * len(date.values) or len(moments) < _MIN_DATES:
        return False
    if _DESCRIBES.search(name_words(date.name)):
        return False
    # Birthdays, whatever they are called, are whole days strewn over more than a generation.
    first, last = np.quantile(known, [0.01, 0.99])
    days = len(np.unique(moments % DAY)) <= 2  # midnight, in summer and in winter
    regular = _mostly_alike(np.diff(moments)) and _mostly_alike(counts.astype(float))
    return last - first < _GENERATION or not days or regular or _is_sorted(known)


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(rises, falls) <= (rises + falls) / 10)


def _mostly_alike(values: Array) -> bool:
    return bool(np.mean(np.abs(values / np.median(values) - 1) < 0.12) > 0.7)
