"""The target: whether it is classes or numbers, and which rows have one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.spelling import BOOLEANS, Cell, fold, is_gap, quote, text
from app.tables.column import RawColumn
from app.tables.kinds import numbers
from app.tables.schema import Feature, Label
from app.tables.sheet import Header, Listed, Sheet
from core.table import Array

_MOST_GUESSED_CLASSES = 20


class Labels(NamedTuple):
    values: Array  # a class index or a number; NaN where a row has no label
    classes: list[Label] | None
    outcome: Feature


def find_labels(
    sheet: Sheet, y: Sequence[Any] | None, target: str | None
) -> tuple[RawColumn, int | None]:
    """The labels, and their position if they are one of the sheet's columns."""
    if (y is None) == (target is None):
        raise BadInput(
            "no_target" if y is None else "two_targets",
            "Give the labels either as `y`, or by naming their column in `target`.",
        )
    if y is None:
        position = Header(sheet.header).require(target or "", "target")
        return RawColumn(sheet.header[position], sheet.column(position), sheet), position
    if len(y) != sheet.height:
        raise BadInput(
            "length_mismatch",
            f"There are {sheet.height} rows and {len(y)} labels in `y`. Give one label to a row.",
        )
    return RawColumn("y", Listed(y), sheet), None


def read_labels(column: RawColumn, task: str | None, limits: Limits) -> Labels:
    if task == "regression":
        return _as_numbers(column, numbers.infer(column, forced=True))
    # Trying the labels as numbers may warn of what then does not happen.
    trial = RawColumn(column.name, column.cells, column.sheet)
    number = numbers.infer(trial)
    if column.sheet.typed and _is_text(column):
        many = len(column.grouping.keys) > max(_MOST_GUESSED_CLASSES, column.sheet.height // 20)
        if not (number and many and task is None):
            return _as_classes(column, [text(cell) for cell in column.grouping.spellings], limits)
        column.warn("task_guessed", "holds many numbers written as text, so this is a regression")
    elif number is None or ((number.words or number.unit) and (task or _few_kinds(column))):
        keys, spellings, _ = column.grouping
        booleans = BOOLEANS.keys() >= set(keys)
        labels: list[Label] = (
            [*map(BOOLEANS.__getitem__, keys)] if booleans else [*map(text, spellings)]
        )
        return _as_classes(column, labels, limits)

    trial.warnings = column.warnings = column.warnings + trial.warnings
    labelled = _as_numbers(trial, number)
    present = labelled.values[~np.isnan(labelled.values)]
    if task is None and not _look_like_classes(present):
        return labelled
    values = np.unique(present)
    _check_count(column, len(values), limits)
    if task is None and len(values) > 2:
        message = f"has {len(values)} repeating whole numbers, which are taken as classes. "
        column.warn("task_guessed", message + "If they are amounts, set `task` to regression")
    codes = np.where(np.isnan(labelled.values), np.nan, values.searchsorted(labelled.values))
    if values.size and np.abs(values).max() >= 2**53:  # past this, floats merge whole numbers
        keys = column.grouping.keys
        if all(key.removeprefix("-").isdecimal() and len(key) < 19 for key in keys):
            return _as_classes(column, list(map(int, keys)), limits)
    classes: list[Label] = [
        int(v) if v.is_integer() and abs(v) < 2**53 else v for v in values.tolist()
    ]
    return Labels(codes, classes, labelled.outcome)


def warn_of_blanks(column: RawColumn, values: Array) -> None:
    blank = np.flatnonzero(np.isnan(values))
    if blank.size == values.size:
        raise BadInput(
            "no_labels", f"No row has a label in {quote(column.name)}.", column=column.name
        )
    if blank.size:
        first = column.sheet.row_numbers()[blank[0]]
        message = (
            f"has no label in {blank.size:,} of the rows (first in row {first}): they are left out"
        )
        column.warn("blank_labels", message, count=blank.size)


def _is_text(column: RawColumn) -> bool:
    """Whether JSON or Parquet labels are text. They may not mix types, gaps apart."""
    if column.cells.native:
        return False
    cells = column.distinct.cells
    kinds = [_kind(cell) for cell in cells]
    if set(kinds) - {"text", ""}:
        kinds = ["" if is_gap(cell) else kind for cell, kind in zip(cells, kinds, strict=True)]
    found = sorted(
        (column.first_row([at for at, kind in enumerate(kinds) if kind == each]), each)
        for each in set(kinds) - {""}
    )
    if len(found) > 1:
        (_, usual), (index, odd) = found[:2]
        problem = f"has the {odd} label {quote(column.cell(index))} among {usual} labels"
        raise column.refuse("mixed_labels", index, f"{problem}. Give them all one type")
    return "text" in kinds


def _kind(cell: Cell) -> str:
    if not text(cell):
        return ""
    return "text" if isinstance(cell, str) else "boolean" if isinstance(cell, bool) else "number"


def _few_kinds(column: RawColumn) -> bool:
    return _repeat(len(column.grouping.keys), column.sheet.height)


def _repeat(distinct: int, rows: int) -> bool:
    return distinct <= min(_MOST_GUESSED_CLASSES, max(2, 2 * rows / 3))


def _look_like_classes(values: Array) -> bool:
    return bool((values == np.floor(values)).all()) and _repeat(len(np.unique(values)), len(values))


def _as_numbers(column: RawColumn, feature: Feature | None) -> Labels:
    feature = feature or Feature(column.name, "number")
    return Labels(numbers.read(column, feature), None, feature)


def _as_classes(column: RawColumn, labels: list[Label], limits: Limits) -> Labels:
    """`labels` stand for the column's groups, in their order."""
    _check_count(column, len(labels), limits)
    usual = set(map(text, column.grouping.spellings))
    others = [
        at
        for at, cell in enumerate(column.distinct.cells)
        if text(cell) not in usual and fold(cell) not in ("", *BOOLEANS)
    ]
    if others:
        message = "spells a label in more than one way, as with {cells}: they are one class"
        column.warn("labels_merged", message, others)
    classes = sorted(labels)
    ranks = {label: rank for rank, label in enumerate(classes)}
    codes = np.array([*map(ranks.__getitem__, labels), np.nan])[column.grouping.codes]
    return Labels(codes, classes, Feature(column.name, "category"))


def _check_count(column: RawColumn, count: int, limits: Limits) -> None:
    if count > limits.max_classes:
        raise BadInput(
            "too_many_classes",
            f"{quote(column.name)} has {count:,} different labels, past the limit of "
            f"{limits.max_classes:,} classes (MOONFIT_MAX_CLASSES). If they are amounts, set "
            "`task` to regression.",
            column=column.name,
        )
