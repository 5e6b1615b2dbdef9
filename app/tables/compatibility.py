"""Schema compatibility: a request that one version answers must mean the same to the next."""

from dataclasses import replace

import numpy as np

from app.tables.cells.amounts import unit_key
from app.tables.cells.spelling import fold, key, quote
from app.tables.schema import Feature, Schema
from app.tables.sheet import Header, Sheet
from core.notices import Notice
from core.table import Array, Table


def is_same_task(live: Schema, sheet: Sheet, target: int | None) -> bool:
    """Whether a table may be for the live version's job, and not for another under its name."""
    if live.named != (sheet.names is not None):
        return False
    if not live.named:
        return sheet.width - (target is not None) == len(live.inputs)
    return target is None or live.target is None or fold(sheet.header[target]) == fold(live.target)


def with_live_layout(live: Schema, schema: Schema, warnings: list[Notice]) -> Schema:
    """Keep the order of arrays, and require no column that the live version did without."""
    before = {each.name: live.find(each.name, schema.all_names) for each in schema.inputs}
    if any(before[each.name] is None and each.kind != "text" for each in schema.used):
        return schema  # callers have to change anyway
    places = {each.name: at for at, each in enumerate(live.inputs)}

    def place(feature: Feature) -> int:
        return places[old.name] if (old := before[feature.name]) else len(places)

    inputs = tuple(
        replace(each, optional=_is_optional(before[each.name]) and not each.exposure)
        for each in sorted(schema.inputs, key=place)
    )
    kept = replace(schema, inputs=inputs, inherited_layouts=tuple(live.layouts.values()))
    if schema.target_position is not None and live.target_position is not None:
        kept = replace(kept, target_position=min(live.target_position, len(inputs)))
    if kept.names != schema.names:
        message = (
            "The columns come in another order than the live version's. Rows that are sent as "
            f"arrays keep the earlier order: {quote(*places)}."
        )
        warnings.append(Notice("order_kept", message))
    return kept


def incompatibility(old: Schema, new: Schema) -> str | None:
    """Say how a request that `old` answers would fare otherwise with `new`."""
    if differs := _outcome_difference(old, new):
        return differs
    extra = []
    for feature in new.used:
        before = old.find(feature.name, new.all_names)
        if (before is None or _is_optional(before)) and not feature.optional:
            extra.append(feature.name)
        if before and before.kind != "ignored" and (change := _reading_change(before, feature)):
            return f"Column {quote(feature.name)} would be read {change}."
    if extra:
        return f"It needs columns that the live version does not: {quote(*extra)}."
    if not (old.named or len(old.inputs) == len(new.inputs)):
        return f"Its rows have {len(new.inputs)} unnamed columns in place of {len(old.inputs)}."
    for width, names in old.layouts.items():
        if list(map(fold, new.layouts.get(width, ()))) != list(map(fold, names)):
            return f"It does not take arrays as the live version does: {quote(*names)}."
    return None


def _outcome_difference(old: Schema, new: Schema) -> str | None:
    if bool(old.classes) != bool(new.classes):
        was, now = (("regression", "classification")[bool(each.classes)] for each in (old, new))
        return f"It does {now}, and the live version does {was}."
    if old.target and new.target and fold(old.target) != fold(new.target):
        return f"Its target is {quote(new.target)} in place of {quote(old.target)}."
    if repr(old.classes) != repr(new.classes):  # to Python, True is 1
        return f"Its labels are {quote(*new.classes or ())}, unlike the live version's."
    if not old.classes and old.outcome.unit and new.outcome.unit not in ("", old.outcome.unit):
        return f"Its target's unit is {quote(new.outcome.unit)}, not {quote(old.outcome.unit)}."
    return None


def _reading_change(old: Feature, new: Feature) -> str | None:
    if old.kind != new.kind:
        return f"as the type {new.kind} in place of {old.kind}"
    if unit_key(old.unit) != unit_key(new.unit):
        return f"in the unit {quote(new.unit)} in place of {quote(old.unit)}"
    changes = {
        "with another decimal mark": old.decimal_comma != new.decimal_comma,
        "with another order of day and month": old.day_first not in (None, new.day_first),
        "with other abbreviations": (old.abbreviated, old.clock) != (new.abbreviated, new.clock),
        "with other `gaps`": set(map(key, old.gaps)) != set(map(key, new.gaps)),
    }
    return next((change for change, is_made in changes.items() if is_made), None)


def _is_optional(feature: Feature | None) -> bool:
    """Whether callers know of a column, and are free to leave it out."""
    return feature is not None and (feature.kind == "ignored" or feature.optional)


def unshared(old: Schema, new: Schema) -> list[str]:
    """The columns that `old` reads and `new` does not."""
    found = (new.find(name, old.all_names) for name in old.names)
    pairs = zip(old.names, found, strict=True)
    return [name for name, feature in pairs if feature is None or feature.kind == "ignored"]


def recode_table(old: Schema, new: Schema, table: Table) -> Table:
    """A table of the `new` schema, as the `old` one would have read it. What it lacks is NaN."""
    cells = np.full((len(table.values), len(old.used)), np.nan)
    header = Header(new.names)
    for column, feature in zip(cells.T, old.used, strict=True):
        if (at := header.find(feature.name, old.all_names)) is not None:
            column[:] = _recoded(table.values[:, at], new.used[at], feature)
    return Table(old.columns, cells, table.texts)


def _recoded(cells: Array, feature: Feature, reader: Feature) -> Array:
    if feature.kind != "category":
        return cells
    codes, rows = np.unique(np.nan_to_num(cells, nan=-1).astype(int), return_inverse=True)
    spellings = (feature.categories[code] if code >= 0 else "" for code in codes.tolist())
    return np.asarray(np.array(list(map(reader.code_of, spellings)), float)[rows])
