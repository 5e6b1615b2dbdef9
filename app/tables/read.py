"""New rows, read by a trained model's schema: to predict, or with labels to evaluate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import is_missing, key, quote, text
from app.tables.column import BadCells, RawColumn, capped
from app.tables.kinds import read, read_alone, read_alone_with_point
from app.tables.schema import Feature, Label, Schema
from app.tables.sheet import Header, Listed, Sheet
from app.tables.training.labels import find_labels, warn_of_blanks, without_point
from core.notices import Notice
from core.table import Array, Table, Target

_FEW_ROWS = 8  # up to here, reading cell by cell is quicker than setting up each column
_SHORT_HEADER = 50_000  # characters


def read_for_prediction(
    schema: Schema, sheet: Sheet, bad_cells: BadCells = "refuse"
) -> tuple[Table, list[Notice]]:
    if schema.inherited_layouts:
        sheet = _as_earlier_versions_took(schema, sheet)
    positions = _positions(schema, sheet)
    cells, warnings = sheet.cells, list(sheet.warnings)
    if isinstance(cells, np.ndarray) and schema.all_numbers:
        in_place = sheet.names is None and sheet.width == len(positions)
        return Table(schema.columns, cells if in_place else cells.take(positions, 1)), warnings
    if not schema.named and sheet.names and _by_position(schema, sheet):
        message = "The model's columns have no names, so the file's are taken in their order."
        warnings.append(Notice("matched_by_position", message))
    if sheet.height <= _FEW_ROWS and (table := _cell_by_cell(schema, sheet, positions)):
        return table, warnings

    texts: list[str] = []
    columns = []
    if isinstance(cells, list):  # one transposition is quicker than a pass for each column
        sheet = replace(sheet, cells=tuple(map(Listed, zip(*cells, strict=True))))
    for feature, at in zip(schema.used, positions, strict=True):
        column = RawColumn(feature.name, sheet.column(at), sheet, warnings, texts)
        column.bad_cells, column.is_request = bad_cells, True
        columns.append(read(column, feature))
    return Table(schema.columns, np.column_stack(columns), texts), capped(warnings)


def _cell_by_cell(schema: Schema, sheet: Sheet, positions: Sequence[int]) -> Table | None:
    """Read a few rows, unless a cell needs its column or a warning."""
    if isinstance(cells := sheet.cells, tuple):
        return None
    rows = cells if isinstance(cells, list) else cells.tolist()
    is_point_text = sheet.decimal == "." and isinstance(cells, list)
    read_cell = read_alone_with_point if is_point_text else read_alone
    alone = [
        list(map(read_cell, schema.used, map(row.__getitem__, positions), strict=True))
        for row in rows
    ]
    if any(None in row for row in alone):
        return None
    texts: list[str] = []
    for at in schema.text_positions:
        for values, row in zip(alone, rows, strict=True):
            values[at] = len(texts) if values[at] == 0 else np.nan
            texts.append(text(row[positions[at]]))
    return Table(schema.columns, np.array(alone, np.float64), texts)


def _as_earlier_versions_took(schema: Schema, sheet: Sheet) -> Sheet:
    """Name the values of arrays as those did, and add the optional columns as missing."""
    names = schema.layouts.get(sheet.width)
    if not sheet.names and names != schema.own_layouts.get(sheet.width):
        sheet = replace(sheet, names=names)
    if not (sheet.names and schema.optional) or _by_position(schema, sheet):
        return sheet
    header = Header(sheet.names)
    if not (absent := [n for n in schema.optional if header.find(n, schema.all_names) is None]):
        return sheet
    gaps = [Listed([None] * sheet.height)] * len(absent)
    cells = (*map(sheet.column, range(sheet.width)), *gaps)
    return replace(sheet, names=(*sheet.names, *absent), width=len(cells), cells=cells)


def _positions(schema: Schema, sheet: Sheet) -> Sequence[int]:
    """Where each column that the model uses stands in the sheet."""
    if sheet.names is None or _by_position(schema, sheet):
        return _in_order(schema, sheet)
    match = _match_remembered if len("".join(sheet.names)) < _SHORT_HEADER else _match
    return match(schema.names, schema.all_names, sheet.names)


def _match(
    wanted: tuple[str, ...], known: tuple[str, ...], names: tuple[str, ...]
) -> tuple[int, ...]:
    header, taken = Header(names), set(known)
    found = {header.find(name, taken): name for name in wanted}
    found.pop(None, None)
    if len(found) < len(wanted):
        missing = sorted({*wanted} - {*found.values()}, key=wanted.index)
        raise BadInput(
            "missing_column",
            f"The model needs {quote(*missing)}, and the rows have only {quote(*names)}. "
            "Add what is missing, with null or an empty cell where a value is not known.",
            column=missing[0],
        )
    return tuple(at for at in found if at is not None)


_match_remembered = lru_cache(maxsize=128)(_match)


def _by_position(schema: Schema, sheet: Sheet) -> bool:
    """Whether this is a spreadsheet for a model of unnamed columns, under a header of its own."""
    if schema.named or sheet.typed:
        return False
    header = Header(sheet.header)
    return all(header.find(feature.name) is None for feature in schema.inputs)


def _in_order(schema: Schema, sheet: Sheet) -> Sequence[int]:
    if sheet.width == len(schema.inputs):
        return schema.used_positions
    if sheet.width == len(schema.used):
        return range(sheet.width)
    raise wrong_width(sheet, [feature.name for feature in schema.inputs])


def wrong_width(sheet: Sheet, names: Sequence[str]) -> BadInput:
    row = int(sheet.row_numbers()[0])
    return BadInput(
        "wrong_width",
        f"Row {row} has {sheet.width} values where the model expects {len(names)}: "
        f"{quote(*names)}. Send those in that order, or name the columns.",
        row=row,
    )


def read_known_labels(
    schema: Schema,
    sheet: Sheet,
    y: Sequence[Any] | None = None,
    target: str | None = None,
    bad_cells: BadCells = "refuse",
) -> tuple[Sheet, Target, list[Notice]]:
    """The rows that have a label that the model can give, and those labels."""
    if y is None and target is None:
        target = schema.target or ("y" if "y" in sheet.header else None)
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
    kept = values[rows].astype(np.intp) if schema.classes else values[rows]
    return sheet.take(rows), Target(kept, len(schema.classes or ())), column.warnings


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
