"""The options that name classes: how much each one counts, and which is looked for."""

from collections.abc import Mapping

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import key, quote
from app.tables.schema import Label
from core.table import Array, Target


def weigh_classes(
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


def choose_positive(positive: Label | None, classes: list[Label] | None, target: Target) -> int:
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
