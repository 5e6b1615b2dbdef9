"""From labels to the target: how much each row and class counts, and which class is looked for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import key, quote
from app.tables.column import RawColumn
from app.tables.kinds import numbers
from app.tables.schema import Feature, Label
from app.tables.sheet import Sheet
from app.tables.training.labels import Labels
from app.tables.training.roles import ColumnOptions
from core.notices import Notice
from core.table import Array, Indices, Mask, Target

_RARE = 5  # rows of a class


def weigh_rows(
    sheet: Sheet, labels: Labels, weight: int | None, options: ColumnOptions, warnings: list[Notice]
) -> tuple[Indices, Target, list[Label] | None]:
    """The rows that count for something, their target, and the classes among them."""
    rows, classes, weights = np.flatnonzero(~np.isnan(labels.values)), labels.classes, None
    if weight is not None:
        column = RawColumn.at(sheet.take(rows), weight)
        weights = numbers.read(column, Feature(column.name, "number"))
        column.refuse_negatives(weights, "invalid_weight", "a weight")
        warnings += column.warnings
        counted = _counted(weights, warnings)
        rows, weights = rows[counted], weights[counted]
    target = Target(labels.values[rows], len(classes or ()), weights)
    if options.class_weight:
        factors = _weigh_classes(options.class_weight, classes, target)
        counted = _counted(factors[target.values.astype(np.intp)], warnings)
        rows, target = rows[counted], replace(target.take(counted), class_weights=factors)
    if classes is not None:
        classes, target = _present_classes(classes, target, labels.outcome.name, warnings)
    return rows, replace(target, positive=_positive(options.positive, classes, target)), classes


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


def _weigh_classes(
    class_weight: str | Mapping[str, float], classes: list[Label] | None, target: Target
) -> Array:
    """A factor for each class, the greatest of which is 1."""
    if classes is None:
        detail = (
            "`class_weight` is for classes, and this is a regression. Leave it out, or set `task`."
        )
        raise BadInput("conflicting_options", detail)
    if isinstance(class_weight, str):
        shares = target.class_shares()
        return np.asarray(shares[shares > 0].min() / np.where(shares > 0, shares, np.inf))
    factors = np.ones(len(classes))
    for label, factor in class_weight.items():
        factors[_find(label, classes, "class_weight", "invalid_weight")] = factor
    return np.asarray(factors / (factors.max() or 1))


def _positive(positive: Label | None, classes: list[Label] | None, target: Target) -> int:
    """The class that is named, or else the rarer one."""
    if classes is not None and len(classes) == 2:
        if positive is None:
            return rarer(*target.class_shares())
        return _find(positive, classes, "positive", "unknown_class")
    if positive is not None:
        this = f"the target has {len(classes)}" if classes else "this is a regression"
        detail = f"`positive` is for two classes, and {this}. Leave it out."
        raise BadInput("conflicting_options", detail)
    return target.positive


def rarer(first: float, second: float) -> int:
    """Which of two classes has less weight; of equals, the second."""
    return 0 if first < second * (1 - 1e-9) else 1


def _find(label: Label, classes: list[Label], option: str, code: str) -> int:
    if key(label) not in (known := [key(each) for each in classes]):
        detail = f"`{option}` names {quote(label)}, and the classes are {quote(*classes)}."
        raise BadInput(code, detail)
    return known.index(key(label))
