"""The target: whether it is classes or numbers, and which rows have one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables import kinds
from app.tables.cells.amounts import EXACT
from app.tables.cells.spelling import BOOLEANS, Cell, fold, is_missing, key, quote, text
from app.tables.column import RawColumn
from app.tables.kinds import dates, numbers, texts
from app.tables.schema import Feature, Label, MissingValue, Schema, Task
from app.tables.sheet import Header, Listed, Sheet
from app.tables.training.inputs import reuse
from app.tables.training.suspect_targets import refuse_markers, warn_of_cap, warn_of_id
from core.table import Array

_MAX_GUESSED_CLASSES = 20
_MIN_TO_A_CLASS = 2  # rows on average, among more classes than that
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Labels(NamedTuple):
    values: Array  # a class index or a number; NaN where a row has no label
    classes: list[Label] | None
    outcome: Feature

    @property
    def numbers(self) -> Array:
        """The labels of a column of numbers, whether or not they are classes."""
        return self.values if self.classes is None else self.mapped(self.classes)

    def mapped(self, by_class: Sequence[Any]) -> Array:
        codes = np.nan_to_num(self.values, nan=-1).astype(np.intp)
        return np.asarray(np.array([*by_class, np.nan], np.float64)[codes])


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
        return RawColumn.at(sheet, position), position
    if len(y) != sheet.height:
        raise BadInput(
            "length_mismatch",
            f"There are {sheet.height} rows and {len(y)} labels in `y`. Give one label to a row.",
        )
    return RawColumn("y", Listed(y), sheet), None


def read_labels(
    column: RawColumn,
    task: Task | None,
    limits: Limits,
    gaps: tuple[MissingValue, ...] | None,
    live: Schema | None,
) -> Labels:
    """`gaps` are the caller's, if given. The `live` version's stand otherwise, as do its ways."""
    before = live.outcome if live else Feature(column.name, "number")
    missing = before.gaps if gaps is None else gaps
    column = column.without(missing)
    if live and not live.classes and task != "classification" and (same := reuse(column, before)):
        labels = Labels(kinds.read(column, replace(same, gaps=missing)), None, same)
    else:
        labels = _infer(column, task, limits, missing)
    is_given = gaps is not None or before.gaps_given
    if not is_given and task != "classification" and labels.outcome.kind == "number":
        refuse_markers(column.name, labels.numbers, missing)
    if labels.classes is None:
        warn_of_cap(column, labels.values)
        warn_of_id(column, labels.values)
    elif live and live.classes:
        labels = _in_order_of(live.classes, labels)
    return labels._replace(outcome=replace(labels.outcome, gaps=missing, gaps_given=is_given))


def _infer(
    column: RawColumn, task: Task | None, limits: Limits, gaps: tuple[MissingValue, ...]
) -> Labels:
    if task == "regression":
        feature = numbers.infer(column, forced=True) or Feature(column.name, "number")
        return Labels(kinds.read(column, replace(feature, gaps=gaps)), None, feature)
    # Trying the labels as numbers may warn of what then does not happen.
    trial = replace(column, warnings=[])
    number, height = numbers.infer(trial), column.sheet.height
    if column.sheet.typed and _is_text(column):
        different = len(set(column.keys) - {""})
        many = different > max(_MAX_GUESSED_CLASSES, height // 20)
        amounts = column.plain is None and not _repeat(different, height) and 2 * different > height
        if not (number and (many or amounts) and task is None):
            return _as_classes(column, limits, text)
        column.warn("task_guessed", "holds many numbers written as text, so this is a regression")
    elif number is None or (
        _is_dressed(number) and (task or _repeat(len(set(column.keys) - {""}), height))
    ):
        return _as_classes(column, limits, _label_type(column))

    column.warnings += trial.warnings
    trial.warnings = column.warnings
    values = kinds.read(trial, replace(number, gaps=gaps))
    present = values[~np.isnan(values)]
    if task is None and not _look_like_classes(present):
        return Labels(values, None, number)
    distinct = np.unique(present)
    if distinct.size and np.abs(distinct).max() >= EXACT and _label_type(column) is _whole:
        return _as_classes(column, limits, _whole)
    _check_count(column, len(distinct), len(present), limits)
    if task is None and len(distinct) > 2:
        message = f"has {len(distinct)} repeating whole numbers, which are taken as classes. "
        column.warn("task_guessed", message + "If they are amounts, set `task` to regression")
    codes = np.where(np.isnan(values), np.nan, distinct.searchsorted(values))
    classes: list[Label] = [
        int(v) if v.is_integer() and abs(v) < EXACT else v for v in distinct.tolist()
    ]
    return Labels(codes, classes, number)


def _in_order_of(classes: list[Label], labels: Labels) -> Labels:
    """Take over the live version's order and spelling of the classes, if they are the same."""
    places = {key(label): at for at, label in enumerate(classes)}
    own = list(map(key, labels.classes or ()))
    if places.keys() != set(own):
        return labels
    return labels._replace(values=labels.mapped([places[each] for each in own]), classes=classes)


def without_point(label: str) -> str:
    """A label without its final point: `yes.` is `yes`."""
    return label.rstrip(".\N{IDEOGRAPHIC FULL STOP} ") or label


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
    """Whether JSON or Parquet labels are text. They may not mix types, missing ones apart."""
    if column.cells.native:
        return False
    cells = column.distinct.cells
    types = [_type_of(cell) for cell in cells]
    if set(types) - {"text", ""}:
        types = ["" if is_missing(cell) else each for cell, each in zip(cells, types, strict=True)]
    found = sorted(
        (column.first_row([at for at, own in enumerate(types) if own == each]), each)
        for each in set(types) - {""}
    )
    if len(found) > 1:
        (_, usual), (index, odd) = found[:2]
        problem = f"has the {odd} label {quote(column.cell(index))} among {usual} labels"
        raise column.refuse("mixed_labels", index, f"{problem}. Give them all one type")
    return "text" in types


def _type_of(cell: Cell) -> str:
    return {str: "text", bool: "boolean"}.get(type(cell), "number") if text(cell) else ""


def _repeat(distinct: int, rows: int) -> bool:
    return distinct <= min(_MAX_GUESSED_CLASSES, max(2, 2 * rows / 3))


def _look_like_classes(values: Array) -> bool:
    return bool((values == np.floor(values)).all()) and _repeat(len(np.unique(values)), len(values))


def _is_dressed(number: Feature) -> bool:
    """Whether the labels are more than bare numbers, as the names of classes may be."""
    return bool(number.words or number.unit or number.abbreviated or number.clock)


def _label_type(column: RawColumn) -> Callable[[Cell], Label]:
    """Labels are booleans or whole numbers only if all of them are."""
    keys = set(column.keys) - {""}
    if BOOLEANS.keys() >= set(map(without_point, keys)):
        return lambda cell: BOOLEANS[without_point(key(cell))]
    whole = all(_WHOLE.fullmatch(each) and -(2**63) <= int(each) < 2**63 for each in keys)
    return _whole if whole else text


def _whole(cell: Cell) -> int:
    return int(key(cell))


def _as_classes(column: RawColumn, limits: Limits, typed: Callable[[Cell], Label]) -> Labels:
    keys, spellings, codes = column.grouped_by(list(map(without_point, column.keys)))
    # Of `yes` and `yes.`, the class is spelled without the point.
    plain = dict(zip(*column.grouped_by(column.keys)[:2], strict=True))
    spellings = [plain.get(each, spelling) for each, spelling in zip(keys, spellings, strict=True)]
    _check_count(column, len(keys), int(np.count_nonzero(codes >= 0)), limits)
    usual = set(map(text, spellings))
    others = [
        at
        for at, cell in enumerate(column.distinct.cells)
        if text(cell) not in usual and fold(cell) not in ("", *BOOLEANS)
    ]
    if others:
        message = "spells a label in more than one way, as with {cells}: they are one class"
        column.warn("labels_merged", message, others)
    labels = list(map(typed, spellings))
    classes = sorted(labels)
    ranks = {label: rank for rank, label in enumerate(classes)}
    values = np.array([*map(ranks.__getitem__, labels), np.nan])[codes]
    return Labels(values, classes, Feature(column.name, "category"))


def _check_count(column: RawColumn, count: int, rows: int, limits: Limits) -> None:
    has = f"{quote(column.name)} has {count:,} different labels"
    if count > limits.max_classes:
        detail = f"{has}, past the limit of {limits.max_classes:,} classes (MOONFIT_MAX_CLASSES)."
        raise BadInput("too_many_classes", f"{detail} {_likely_cause(column)}", column=column.name)
    if count > max(_MAX_GUESSED_CLASSES, rows / _MIN_TO_A_CLASS):
        detail = f"{has} in {rows:,} rows, and classes that hardly repeat cannot be learnt."
        raise BadInput("unique_labels", f"{detail} {_likely_cause(column)}", column=column.name)


def _likely_cause(column: RawColumn) -> str:
    sample = column.sample
    words = sample.words_among(sample.numbers_at)
    if not words and len({number.unit for number in sample.numbers_at.values()}) < 2:
        return "If they are amounts, set `task` to regression; if ids, choose another `target`."
    if dates.infer(replace(column, warnings=[])):
        return "They look like dates. Predict a number instead, such as the days until then."
    if texts.infer(sample):
        return "They look like free text, which can be an input. Choose another `target`."
    if sample.share(words) < 0.8:
        odd = quote(*(sample.distinct.cells[at] for at in words[:3])) or "several units"
        return (
            f"They look like amounts, mixed with {odd}. Correct those, or set `task` to "
            "regression, which leaves their rows out."
        )
    return "They look like ids or names. Choose the column to be predicted as the `target`."
