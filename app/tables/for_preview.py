"""A table as training would read it, to look at before a target is chosen."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables.cells.spelling import Cell, text
from app.tables.column import RawColumn, capped
from app.tables.for_training import ColumnOptions, counts_rows, read_for_training, set_aside
from app.tables.infer_types import ignored, infer
from app.tables.kinds import READERS
from app.tables.likely_target import likely_target
from app.tables.schema import Feature
from app.tables.sheet import Header, NestedCellError, Sheet
from core.table import Array

_FIRST_ROWS = 10
_LONGEST_CELL = 200
_LISTED_SKIPS = 100


def read_for_preview(sheet: Sheet, options: ColumnOptions, limits: Limits) -> dict[str, Any]:
    """What was found in the table. Whatever would stop a training is its `problem`."""
    problem, chosen, reasons = None, {}, {}
    try:
        header = Header(sheet.header)
        chosen = {header.require(name, "types"): to for name, to in (options.types or {}).items()}
        reasons = set_aside(header, chosen, options, None)
    except BadInput as error:
        problem = error
    features, shown, warnings = [], [], list(sheet.warnings)
    for at, name in enumerate(sheet.header):
        column = RawColumn(name, sheet.column(at), sheet)
        try:
            feature, values = _infer(column, chosen.get(at), reasons.get(at))
        except BadInput as error:
            problem, feature, values = problem or error, ignored(name, error.detail), None
        features.append(feature.describe() | _counts(values))
        shown.append(_first_cells(column, feature, values))
        warnings += column.warnings
    found = {
        "columns": sheet.header,
        "rows": sheet.height,
        "features": features,
        "likely_target": likely_target(features, sheet.height),
        "first_rows": list(zip(*shown, strict=True)),
        "warnings": capped(warnings),
        "problem": problem and problem.to_json(),
    }
    if options.target is not None and problem is None:
        found |= _as_trained(sheet, options, limits, features)
    return found | _layout(sheet)


def _infer(column: RawColumn, kind: str | None, reason: str | None) -> tuple[Feature, Array | None]:
    if reason:
        return ignored(column.name, reason), None
    feature, values = infer(column, kind)
    is_guessed_number = feature.kind == "number" and not kind and column.sheet.width > 2
    if values is not None and is_guessed_number and counts_rows(values, np.arange(len(values))):
        return ignored(column.name, "It counts the rows."), None
    return feature, values


def _counts(values: Array | None) -> dict[str, int]:
    if values is None:
        return {}
    present = values[~np.isnan(values)]
    return {"distinct": len(np.unique(present)), "empty": len(values) - len(present)}


def _first_cells(column: RawColumn, feature: Feature, values: Array | None) -> list[Cell]:
    """Numbers, dates and times as they were understood, and text as it stands."""
    rows = np.arange(min(_FIRST_ROWS, column.sheet.height))
    if values is not None and feature.kind in ("number", "date", "time"):
        spell = READERS[feature.kind].spell
        return [
            None if np.isnan(value) else spell(feature, value) for value in values[rows].tolist()
        ]
    with suppress(NestedCellError, BadInput):
        cells, codes = column.cells.take(rows).distinct()
        return [text(cells[code])[:_LONGEST_CELL] or None for code in codes]
    return [None] * len(rows)


def _as_trained(
    sheet: Sheet, options: ColumnOptions, limits: Limits, features: list[dict[str, Any]]
) -> dict[str, Any]:
    """What the choice of a target adds, or changes: rows that have no label count for nothing."""
    try:
        dataset = read_for_training(sheet, options, limits)
    except BadInput as problem:
        return {"problem": problem.to_json()}
    schema = dataset.schema
    trained = {each["name"]: each for each in schema.features()}
    return {
        "features": [
            {key: own[key] for key in ("distinct", "empty") if key in own}
            | trained.get(own["name"], own)
            for own in features
        ],
        "target": schema.target,
        "task": "classification" if schema.classes else "regression",
        "classes": schema.classes,
        "warnings": dataset.warnings,
    }


def _layout(sheet: Sheet) -> dict[str, Any]:
    return {
        "sheet": sheet.origin.sheet,
        "sheets": sheet.origin.sheets,
        "header": sheet.names is not None,
        "header_row": sheet.origin.header_row,
        "skipped_rows": sorted(_skipped(sheet), key=lambda each: each["row"]),
        "separator": sheet.separator or None,
        "decimal": sheet.decimal or None,
    }


def _skipped(sheet: Sheet) -> Iterator[dict[str, Any]]:
    for reason, rows in {
        "title": range(1, sheet.origin.header_row or 0),
        **sheet.origin.skipped,
    }.items():
        yield from ({"row": int(row), "reason": reason} for row in islice(rows, _LISTED_SKIPS))
