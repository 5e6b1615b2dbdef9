"""A table as training would read it, to look at before a target is chosen."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.tables import kinds
from app.tables.cells.spelling import Cell, name_words, text
from app.tables.column import RawColumn, capped
from app.tables.sheet import NestedCellError, Sheet
from app.tables.training.dataset import read_for_training
from app.tables.training.inputs import Input, ignored, infer, read_input, without_counters
from app.tables.training.roles import ColumnOptions, Roles
from app.tables.training.series import looks_like_series
from core.notices import Notice
from core.table import Array

_FIRST_ROWS = 10
_LONGEST_CELL = 200
_LISTED_SKIPS = 100

_MAX_CLASSES = 100
# Endings of names, from the surest sign of a target to a sign that it is none.
_SIGNS = {
    9: "target|label|outcome|^(class|response|result)",
    2: "churn(ed)?|default(ed)?|fraud|surviv(ed|al)|attrition|left|exited|converted|approved"
    "|cancell?ed|diagnosis|disease|died|death|species|sentiment|spam|price|prix|preis|precio",
    1: "y|class|status|sales|sold|revenue|profit|salary|wage|income|cost|charges|amount|value|total"
    "|count|demand|quality|rating|score|grade|risk|yield|ventes|umsatz|ventas",
    -1: "id|key|code|zip|name|year|month|day|lat|lon|lng|latitude|longitude|sex|gender",
}


def read_for_preview(sheet: Sheet, options: ColumnOptions, limits: Limits) -> dict[str, Any]:
    """What was found in the table. Whatever would stop a training is its `problem`."""
    problems: list[BadInput] = []
    warnings = list(sheet.warnings)
    inputs = _inputs(sheet, options, problems, warnings)
    features = [feature.describe() | _counts(values) for feature, values in inputs]
    shown = (_first_cells(sheet, at, each) for at, each in enumerate(inputs))
    found = {
        "columns": sheet.header,
        "rows": sheet.height,
        "features": features,
        "likely_target": likely_target(features, sheet.height),
        "looks_like_series": looks_like_series(dict(enumerate(inputs))),
        "first_rows": list(zip(*shown, strict=True)),
        "warnings": capped(warnings),
        "problem": problems[0].to_json() if problems else None,
    }
    if options.target is not None and not problems:
        found |= _as_trained(sheet, options, limits, features)
    return found | _layout(sheet)


def _inputs(
    sheet: Sheet, options: ColumnOptions, problems: list[BadInput], warnings: list[Notice]
) -> list[Input]:
    """Every column, read as an input. What is wrong with one, or with the options, stops none."""
    roles, read = None, {}
    try:
        roles = Roles(sheet, options)
    except BadInput as problem:
        problems.append(problem)
    for at, name in enumerate(sheet.header):
        try:
            read[at] = (
                read_input(sheet, at, roles, warnings)
                if roles
                else infer(RawColumn.at(sheet, at), None)
            )
        except BadInput as problem:
            problems.append(problem)
            read[at] = ignored(name, problem.detail)
    if roles and sheet.width > 2:  # of two, one is the target and the other all that is left
        read = without_counters(read, np.arange(sheet.height), roles)
    return list(read.values())


def _counts(values: Array | None) -> dict[str, int]:
    if values is None:
        return {}
    present = values[~np.isnan(values)]
    return {"distinct": len(np.unique(present)), "empty": len(values) - len(present)}


def _first_cells(sheet: Sheet, position: int, read: Input) -> list[Cell]:
    """Numbers, dates and times as they were understood, and text as it stands."""
    rows, (feature, values) = np.arange(min(_FIRST_ROWS, sheet.height)), read
    if values is not None and feature.kind in ("number", "date", "time"):
        first = values[rows].tolist()
        return [None if np.isnan(value) else kinds.spell(feature, value) for value in first]
    with suppress(NestedCellError, BadInput):
        cells, codes = sheet.column(position).take(rows).distinct()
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
        "forecast": dataset.shape and dataset.shape.forecast,
        "warnings": dataset.warnings,
    }


def _layout(sheet: Sheet) -> dict[str, Any]:
    reasons = {"title": range(1, sheet.origin.header_row or 0), **sheet.origin.skipped}
    skipped = [(row, why) for why, rows in reasons.items() for row in islice(rows, _LISTED_SKIPS)]
    return {
        "sheet": sheet.origin.sheet,
        "sheets": sheet.origin.sheets,
        "header": sheet.names is not None,
        "header_row": sheet.origin.header_row,
        "skipped_rows": [{"row": int(row), "reason": why} for row, why in sorted(skipped)],
        "separator": sheet.separator or None,
        "decimal": sheet.decimal or None,
    }


def likely_target(features: Sequence[Mapping[str, Any]], rows: int) -> str | None:
    """Judge by names, then by missing values. Tables also tend to end in their target."""
    candidates = [each for each in reversed(features) if _can_be_learnt(each, rows)]

    def promise(feature: Mapping[str, Any]) -> tuple[int, bool]:
        weight = 3 if feature is candidates[0] else 1
        return weight * _sign(feature["name"]), feature["empty"] < rows / 5

    best = max(candidates, key=promise, default=None)
    return best["name"] if best else None


def _can_be_learnt(feature: Mapping[str, Any], rows: int) -> bool:
    if feature["type"] == "category":
        return bool(feature["distinct"] <= min(_MAX_CLASSES, rows / 2))
    return bool(feature["type"] == "number")


def _sign(name: str) -> int:
    words = name_words(name).rstrip("0123456789 ")
    return next((sign for sign, ends in _SIGNS.items() if re.search(rf"\b({ends})$", words)), 0)
