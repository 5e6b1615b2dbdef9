"""A request that one version answers must mean the same to the next.

The next version adopts the ways of the earlier one where it can. What remains is a difference.
"""

from dataclasses import replace

import numpy as np

from app.tables.cells.spelling import fold, key, quote
from app.tables.changes import reading_change
from app.tables.schema import Feature, Schema
from app.tables.training.dataset import Dataset
from core.notices import Notice
from core.table import UNSEEN, Array, Table


def adopt(dataset: Dataset, earlier: Schema, positive: int | None) -> Dataset:
    """Take over the order of columns and of classes, unless this is another model anyway."""
    adopted = _with_columns_of(earlier, _with_classes_of(earlier, positive, dataset))
    return dataset if difference(earlier, adopted.schema) else adopted


def difference(old: Schema, new: Schema) -> str | None:
    """Say how a request that `old` answers would fare otherwise with `new`."""
    if differs := outcome_difference(old, new):
        return differs
    # These come first: they prevent `adopt`, and the differences below may be only for want of it.
    for before in old.used:
        if (after := new.find(before.name)) and (change := reading_change(before, after)):
            return change
    if extra := [each.name for each in new.used if not (each.optional or _is_required(old, each))]:
        return f"It needs columns that the live version does not: {quote(*extra)}."
    if not (old.named or len(old.inputs) == len(new.inputs)):
        return f"Its rows have {len(new.inputs)} unnamed columns in place of {len(old.inputs)}."
    for width, names in old.layouts.items():
        if list(map(fold, new.layouts.get(width, ()))) != list(map(fold, names)):
            return f"It does not take arrays as the live version does: {quote(*names)}."
    return None


def outcome_difference(old: Schema, new: Schema) -> str | None:
    if bool(old.classes) != bool(new.classes):
        was, now = (("regression", "classification")[bool(each.classes)] for each in (old, new))
        return f"It does {now}, and the live version does {was}."
    if old.target and new.target and fold(old.target) != fold(new.target):
        return f"Its target is {quote(new.target)} in place of {quote(old.target)}."
    if repr(old.classes) != repr(new.classes):  # to Python, True is 1
        before, after = quote(*old.classes or ()), quote(*new.classes or ())
        return f"Its labels are {after} in place of {before}."
    if not old.classes and old.outcome.unit and new.outcome.unit not in ("", old.outcome.unit):
        return f"Its target's unit is {quote(new.outcome.unit)}, not {quote(old.outcome.unit)}."
    return None


def as_read_by(reader: Schema, schema: Schema, table: Table) -> Table:
    """A table of `schema` in the columns and the codes of another. What it lacks is a gap."""
    cells = np.full((len(table.values), len(reader.used)), np.nan)
    places = {(fold(each.name), each.kind): at for at, each in enumerate(schema.used)}
    for column, feature in zip(cells.T, reader.used, strict=True):
        if (at := places.get((fold(feature.name), feature.kind))) is not None:
            column[:] = _recoded(table.values[:, at], schema.used[at], feature)
    return Table(reader.columns, cells, table.texts)


def _recoded(cells: Array, feature: Feature, reader: Feature) -> Array:
    if feature.kind != "category":
        return cells
    codes, rows = np.unique(np.nan_to_num(cells, nan=-1).astype(int), return_inverse=True)
    spellings = (feature.categories[code] if code >= 0 else "" for code in codes.tolist())
    known = np.array([reader.codes.get(key(each), UNSEEN) for each in spellings], float)
    return np.asarray(known[rows])


def _is_required(schema: Schema, feature: Feature) -> bool:
    found = schema.find(feature.name)
    return bool(found and found.kind != "ignored" and not found.optional)


def _with_classes_of(earlier: Schema, positive: int | None, dataset: Dataset) -> Dataset:
    places = {key(label): at for at, label in enumerate(earlier.classes or ())}
    own = list(map(key, dataset.schema.classes or ()))
    if not own or places.keys() != set(own):
        return dataset
    moved, target = np.array([places[label] for label in own]), dataset.target
    weights = None if target.class_weights is None else target.class_weights[moved.argsort()]
    reordered = replace(
        target,
        values=moved[target.values.astype(np.intp)],
        class_weights=weights,
        positive=int(moved[target.positive]) if positive is None else positive,
    )
    schema = replace(dataset.schema, classes=earlier.classes)
    return replace(dataset, schema=schema, target=reordered)


def _with_columns_of(earlier: Schema, dataset: Dataset) -> Dataset:
    """A column that the earlier version knew and did without may still be left out."""
    own = dataset.schema
    places = {fold(each.name): at for at, each in enumerate(earlier.inputs)}
    spared = {fold(each.name) for each in earlier.inputs if not _is_required(earlier, each)}
    inputs = tuple(
        replace(each, optional=fold(each.name) in spared and not each.exposure)
        for each in sorted(own.inputs, key=lambda each: places.get(fold(each.name), len(places)))
    )
    schema = replace(own, inputs=inputs, inherited_layouts=tuple(earlier.layouts.values()))
    if None not in (own.target_position, earlier.target_position):
        schema = replace(schema, target_position=min(earlier.target_position or 0, len(inputs)))
    table, warnings = dataset.table, dataset.warnings
    if schema.names != own.names:
        order = [own.names.index(name) for name in schema.names]
        table = Table(schema.columns, table.values[:, order], table.texts)
        message = (
            "The columns come in another order than the live version's. Rows that are sent as "
            f"arrays keep the earlier order: {quote(*(each.name for each in earlier.inputs))}."
        )
        warnings = [*warnings, Notice("order_kept", message)]
    return replace(dataset, schema=schema, table=table, warnings=warnings)
