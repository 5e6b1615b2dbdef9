"""From a sheet and the options of a training to what the fit learns from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.spelling import quote
from app.tables.class_options import choose_positive, weigh_classes
from app.tables.column import FEWEST_TO_JUDGE, RawColumn, capped, stack
from app.tables.exposure import read_exposure
from app.tables.infer_types import ignored, infer
from app.tables.keys import with_found_keys, with_group, with_time
from app.tables.kinds import numbers
from app.tables.labels import find_labels, read_labels, warn_of_blanks
from app.tables.leaks import find_leaks
from app.tables.schema import Feature, Gap, Label, Schema, Task
from app.tables.sheet import UNNAMED, Header, Sheet, check_size
from core.notices import Notice
from core.recipe import Preset
from core.table import Array, Indices, Kind, Mask, Table, Target

_RARE = 5  # rows of a class


class ColumnOptions(Protocol):
    """What reading needs of a training's options, which `app.work.options` declares."""

    target: str | None
    task: Task | None
    ignore: list[str] | None
    types: dict[str, Kind] | None
    gaps: dict[str, list[Gap]] | None
    weight: str | None
    class_weight: Literal["balanced"] | dict[str, float] | None
    group: str | None
    exposure: str | None
    positive: Label | None
    time: str | Literal[False] | None
    preset: Preset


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
    task, weight = options.task, options.weight
    check_size(sheet.height, sheet.width, limits)
    header = Header(sheet.header)
    labelling, target_position = find_labels(sheet, y, options.target)
    kinds = {header.require(name, "types"): kind for name, kind in (options.types or {}).items()}
    if task is None and target_position in kinds:
        task = "classification" if kinds[target_position] == "category" else "regression"
    reasons = set_aside(header, kinds, options, target_position)

    gaps = {
        None if y is not None and name == "y" else header.require(name, "gaps"): given
        for name, given in (options.gaps or {}).items()
    }
    texts: list[str] = []

    def prepared(column: RawColumn, position: int | None) -> RawColumn:
        column.texts, column.earlier = texts, earlier.find(column.name) if earlier else None
        return column.without(gaps[position]) if position in gaps else column

    labelling = prepared(labelling, target_position)
    labels, classes, outcome = read_labels(labelling, task, limits)
    warn_of_blanks(labelling, labels)
    rows: Indices = np.flatnonzero(~np.isnan(labels))
    warnings = [*sheet.warnings, *labelling.warnings]
    weights = None
    if weight is not None:
        weights = _row_weights(
            _column(_only(sheet, rows), header.require(weight, "weight")), warnings
        )
        counted = _counted(weights, warnings)
        rows, weights = rows[counted], weights[counted]
    goal = Target(labels[rows], len(classes or ()), weights)
    if options.class_weight:
        factors = weigh_classes(options.class_weight, classes, goal)
        counted = _counted(factors[goal.values.astype(np.intp)], warnings)
        rows, goal = rows[counted], replace(goal.take(counted), class_weights=factors)
    sheet = _only(sheet, rows)
    if classes is not None:
        classes, goal = _present_classes(classes, goal, labelling.name, warnings)
    goal = replace(goal, positive=choose_positive(options.positive, classes, goal))

    positions = [at for at in range(sheet.width) if at != target_position]
    columns = ((at, prepared(_column(sheet, at), at)) for at in positions)
    given = {}
    if options.exposure is not None:
        at = _other_than_target(header, options.exposure, "exposure", target_position)
        given[at] = read_exposure(column := prepared(_column(sheet, at), at), goal)
        warnings += column.warnings
    inputs, matrix = _read_inputs(columns, rows, kinds, reasons, given, warnings)
    schema = Schema(inputs, sheet.names is not None, classes, outcome, target_position)
    table = Table(schema.columns, matrix, texts)
    goal = _with_keys(goal, table, sheet, options, kinds, target_position)
    return Dataset(schema, table, goal, capped(warnings + find_leaks(table, goal)))


def _only(sheet: Sheet, rows: Indices) -> Sheet:
    return sheet if len(rows) == sheet.height else sheet.take(rows)


def _column(sheet: Sheet, position: int) -> RawColumn:
    name = sheet.names[position] if sheet.names else f"x{position}"
    return RawColumn(name, sheet.column(position), sheet)


def set_aside(
    header: Header, kinds: Mapping[int, str], options: ColumnOptions, target_position: int | None
) -> dict[int, str]:
    """Why columns are left out before a look at their cells."""
    reasons = {
        position: "It has no name, like the row labels that pandas and R write."
        for position, name in enumerate(header.names)
        if name.startswith(UNNAMED)
    }
    for option, name in {"weight": options.weight, "group": options.group}.items():
        if name is not None:
            position = _other_than_target(header, name, option, target_position)
            reasons[position] = f"It is each row's {option}."
    reasons = {position: reason for position, reason in reasons.items() if position not in kinds}
    return reasons | {
        header.require(name, "ignore"): "`ignore` names it." for name in options.ignore or ()
    }


def _with_keys(
    target: Target,
    table: Table,
    sheet: Sheet,
    options: ColumnOptions,
    kinds: Mapping[int, Kind],
    target_position: int | None,
) -> Target:
    header = Header(sheet.header)
    if options.group is not None:
        target = with_group(target, _column(sheet, header.require(options.group, "group")))
    if isinstance(options.time, str):
        at = _other_than_target(header, options.time, "time", target_position)
        target = with_time(target, _column(sheet, at), kinds.get(at))
    if options.preset == "textbook":  # it holds nothing out
        return target
    left_out = {header.require(name, "ignore") for name in options.ignore or ()} - {target_position}
    columns = [(_column(sheet, at), kinds.get(at)) for at in sorted(left_out)]
    return with_found_keys(target, table, columns, time=options.time is None)


def _other_than_target(header: Header, name: str, option: str, target_position: int | None) -> int:
    if (position := header.require(name, option)) == target_position:
        detail = f"{quote(name)} is the target, and cannot be the `{option}` as well."
        raise BadInput("conflicting_options", detail, column=name)
    return position


def _read_inputs(
    raw: Iterable[tuple[int, RawColumn]],
    rows: Indices,
    kinds: Mapping[int, str],
    reasons: Mapping[int, str],
    given: Mapping[int, tuple[Feature, Array]],
    warnings: list[Notice],
) -> tuple[tuple[Feature, ...], Array]:
    features: dict[int, Feature] = {}
    columns: dict[int, Array] = {}
    for position, column in raw:
        if position in reasons and position not in given:
            features[position] = ignored(column.name, reasons[position])
            continue
        features[position], values = given.get(position) or infer(column, kinds.get(position))
        warnings += column.warnings
        if values is not None:
            columns[position] = values

    counters = [
        position
        for position, values in columns.items()
        if features[position].kind == "number"
        and position not in {*kinds, *given}
        and counts_rows(values, rows)
    ]
    if len(counters) < len(columns):
        for position in counters:
            features[position] = ignored(features[position].name, "It counts the rows.")
            del columns[position]
    if not columns:
        why = "".join(f" {quote(f.name)}: {f.reason}" for f in list(features.values())[:5])
        detail = f"No column is left to learn from.{why} Add one, or overrule this with `types`."
        raise BadInput("no_usable_column", detail)
    return tuple(features.values()), stack(list(columns.values()))


def counts_rows(values: Array, rows: Indices) -> bool:
    """Whether a column counts up from 0 or 1; `rows` are the indices of the rows still here."""
    start = values[0] - rows[0]
    return len(rows) >= FEWEST_TO_JUDGE and start in (0, 1) and np.array_equal(values, rows + start)


def _row_weights(column: RawColumn, warnings: list[Notice]) -> Array:
    weights = numbers.read(column, Feature(column.name, "number"))
    warnings += column.warnings
    if not (valid := weights >= 0).all():
        problem = "has a weight that is missing or negative. Give each row a weight of 0 or more"
        raise column.refuse("invalid_weight", int(valid.argmin()), problem)
    return weights


def _counted(weights: Array, warnings: list[Notice]) -> Mask:
    counted = weights > 0
    if not counted.any():
        raise BadInput("invalid_weight", "Every row has a weight of 0. Give some rows more.")
    if count := int(np.count_nonzero(~counted)):
        message = f"{count:,} of the rows have a weight of 0, and are left out."
        warnings.append(Notice("zero_weights", message, count=count))
    return counted


def _present_classes(
    classes: list[Label], target: Target, name: str, warnings: list[Notice]
) -> tuple[list[Label], Target]:
    codes = target.values.astype(np.intp)
    counts = np.bincount(codes, minlength=len(classes))
    present = [label for label, count in zip(classes, counts, strict=True) if count]
    if len(present) < 2:
        raise BadInput(
            "one_class",
            f"Every row has the label {quote(*present)}, and a classifier needs two classes. Add "
            "rows of another, or set `task` to regression if it is an amount.",
            column=name,
        )
    rare = (counts > 0) & (counts < _RARE) & (_RARE * counts <= counts.max())
    if rare.any():
        listed = quote(*(classes[code] for code in np.flatnonzero(rare)))
        message = (
            f"Fewer than {_RARE} rows have the class {listed}: it is kept, but hardly learned."
        )
        warnings.append(Notice("rare_class", message, name, int(counts[rare].sum())))
    factors = None if target.class_weights is None else target.class_weights[counts > 0]
    codes = (np.cumsum(counts > 0) - 1)[codes]
    return present, replace(target, values=codes, classes=len(present), class_weights=factors)
