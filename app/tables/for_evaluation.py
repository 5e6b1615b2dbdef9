"""Rows with labels, read as a trained model reads them, to measure it on."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from app.tables.cells.spelling import is_missing, key, quote
from app.tables.column import BadCells, RawColumn
from app.tables.kinds import read
from app.tables.read import read_for_prediction, wrong_width
from app.tables.schema import Feature, Label, Schema
from app.tables.sheet import Sheet
from app.tables.training.labels import find_labels, warn_of_blanks, without_point
from core.notices import Notice
from core.table import Array, Table, Target


def read_for_evaluation(
    schema: Schema,
    sheet: Sheet,
    y: Sequence[Any] | None = None,
    target: str | None = None,
    bad_cells: BadCells = "refuse",
) -> tuple[Table, Target, list[Notice]]:
    """Rows to measure a model on. Those with no label, or one it cannot give, are left out."""
    if y is None and target is None:
        target = schema.target
    if y is None and sheet.names is None and schema.target_position is not None:
        names = [feature.name for feature in schema.inputs]
        names.insert(schema.target_position, schema.outcome.name)
        if sheet.width != len(names):
            raise wrong_width(sheet, names)
        sheet = replace(sheet, names=tuple(names))
    column, _ = find_labels(sheet, y, target)
    column.bad_cells = bad_cells
    if schema.classes is None:
        values = read(column, schema.outcome)
        warn_of_blanks(column, values)
    else:
        values = _class_codes(column.without(schema.outcome.gaps), schema.classes, schema.outcome)
    rows = np.flatnonzero(values >= 0 if schema.classes else ~np.isnan(values))
    table, warnings = read_for_prediction(schema, sheet.take(rows), bad_cells)
    kept = values[rows].astype(np.intp) if schema.classes else values[rows]
    return table, Target(kept, len(schema.classes or ())), warnings + column.warnings


def _class_codes(column: RawColumn, classes: list[Label], outcome: Feature) -> Array:
    """Each row's class: NaN if it has no label, and -1 if the model lacks it."""
    known = {key(label): float(code) for code, label in enumerate(classes)} | {"": np.nan}
    known = {without_point(label): code for label, code in known.items()} | known
    cells = column.distinct.cells
    if outcome.kind == "number":
        numbers = np.empty(len(cells))
        lenient = replace(column, warnings=[], bad_cells="gap")
        numbers[column.distinct.codes] = read(lenient, outcome)
        cells = [
            cell if key(cell) in known or (math.isnan(number) and not is_missing(cell)) else number
            for cell, number in zip(cells, numbers.tolist(), strict=True)
        ]
    codes = [known.get(key(cell), known.get(without_point(key(cell)), -1)) for cell in cells]
    values = np.array(codes, np.float64)[column.distinct.codes]
    warn_of_blanks(column, values)
    if unknown := [at for at, code in enumerate(codes) if code == -1]:
        if not (values >= 0).any():
            first = column.first_row(unknown)
            problem = f"has {quote(column.cell(first))}, and no row has one of the model's classes"
            raise column.refuse("unknown_labels", first, f"{problem}: {quote(*classes)}")
        message = (
            "has labels that the model never saw: {cells}. It is wrong on all of those rows, and "
            "the metrics leave them out"
        )
        column.warn("unknown_labels", message, unknown)
    return values
