"""Predictions as a workbook, in which numbers are numbers, dates are dates, and text is text."""

import io
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import orjson

from app.errors import BadInput, TooLarge
from app.limits import Limits
from app.tables.column import RawColumn
from app.tables.formats.kept_cells import Formatted, for_excel, typed_cells
from app.tables.formats.writing import Values, kept_columns
from app.tables.schema import Schema
from app.tables.sheet import Sheet

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20, 2**14, 2**15 - 1  # that Excel opens
_CELL_BYTES = 200  # of memory, while a workbook is written


def check_excel_reply(sheet: Sheet, keep: Sequence[str], answers: int, limits: Limits) -> None:
    """Refuse a reply that is too large, given how many columns of answers it has."""
    kept = kept_columns(sheet, keep)
    height, width = sheet.height + 1, 1 + len(kept) + answers
    cells = chain.from_iterable(column.distinct.cells for column in kept if not column.cells.native)
    lengths = [len(cell) for cell in cells if isinstance(cell, str)]
    if height > _MOST_ROWS or width > _MOST_COLUMNS or max(lengths, default=0) > _LONGEST_TEXT:
        raise BadInput(
            "too_large_for_excel",
            f"Excel's limits are {_MOST_ROWS:,} rows, {_MOST_COLUMNS:,} columns and "
            f"{_LONGEST_TEXT:,} characters in a cell. Ask for CSV, with `Accept: text/csv`.",
        )
    if height * width * _CELL_BYTES + sum(lengths) > limits.max_train_bytes:
        raise TooLarge(
            "body_too_large",
            f"A workbook of {height * width:,} cells would take more than the limit of "
            f"{limits.max_train_bytes:,} bytes (MOONFIT_MAX_TRAIN_BYTES) to write. Keep fewer "
            "columns, or ask for CSV, with `Accept: text/csv`.",
        )


def write_excel(
    sheet: Sheet,
    kept: Sequence[RawColumn],
    names: Sequence[str],
    pieces: Iterable[Sequence[Values]],
    schema: Schema,
) -> bytes:
    """Write what `write_csv` does. It is built in memory, to leave nothing behind if stopped."""
    from xlsxwriter import Workbook

    header = ["row", *(column.name for column in kept), *names]
    own = [sheet.row_numbers().tolist(), *(typed_cells(column, schema) for column in kept)]
    answers = chain.from_iterable(
        zip(*chain(*map(_columns, piece)), strict=True) for piece in pieces
    )
    rows = map(tuple.__add__, zip(*own, strict=True), answers, strict=True)
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as workbook:
        style = cache(lambda shown: workbook.add_format({"num_format": shown}))
        worksheet = workbook.add_worksheet("Predictions")
        worksheet.freeze_panes(1, 0)
        worksheet.set_column(1, len(header) - 1, 19)  # a date that does not fit shows as ####
        for row, cells in enumerate(chain([header], rows)):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):  # `write` would take some for formulas and links
                    worksheet.write_string(row, column, cell)
                elif isinstance(cell, Formatted):
                    worksheet.write(row, column, cell.value, style(cell.format))
                else:
                    worksheet.write(row, column, cell)
    return file.getvalue()


def _columns(values: Values) -> Iterable[Sequence[Any]]:
    if isinstance(values, list):
        return [list(map(for_excel, values))]
    # By way of JSON, a single-precision 0.1 stays 0.1.
    columns = np.ascontiguousarray(values.reshape(len(values), -1).T)
    return list(orjson.loads(orjson.dumps(columns, option=orjson.OPT_SERIALIZE_NUMPY)))
