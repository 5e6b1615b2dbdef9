"""The ids of a request's rows, and a table of outcomes that is to be joined by them."""

import re

import numpy as np
from pydantic import BaseModel, Field

from app import tables
from app.errors import BadInput
from app.handlers.options import OutcomeOptions
from app.handlers.payload import Payload
from app.limits import Limits
from app.monitoring.ids import hash_spans, hash_texts
from app.store.description import Warnings
from app.tables.cells.spelling import Cell, quote, text
from app.tables.column import RawColumn
from app.tables.sheet import Header
from core import Notice
from core.table import Array, Indices

FEW_ROWS = 100
# pandas writes whole numbers with `.0` once one is missing, and days with their midnight.
_PADDED = re.compile(r"(\d+)\.0|(\d{4}-\d\d-\d\d)[T ]00:00:00(?:\.0+)?")


class OutcomesReply(BaseModel):
    model: str
    matched: int = Field(description="Rows whose id has a logged prediction.")
    unmatched: int
    warnings: Warnings


def read_ids(sheet: tables.Sheet, name: str) -> list[str] | Indices:
    """A column of ids, alike in every format: as texts if they are few, and otherwise hashed."""
    names, cells = sheet.header, sheet.cells
    at = names.index(name) if name in names else Header(names).require(name, "id")
    if isinstance(cells, list) and sheet.height <= FEW_ROWS:
        return [_as_id(row[at], name) for row in cells]
    if (hashes := sheet.column(at).hashed(hash_spans)) is not None:
        return hashes
    distinct, codes = RawColumn.at(sheet, at).distinct
    return hash_texts(_as_id(cell, name) for cell in distinct)[codes]


def read_outcomes(
    payload: Payload, schema: tables.Schema, limits: Limits
) -> tuple[Indices, Array, list[Notice]]:
    """A worker's task. It returns the ids and labels of the rows that have a label."""
    options = payload.options(OutcomeOptions)
    sheet = payload.sheet(options, [options.id], limits, verbatim=True)
    labelled, target, warnings = tables.read_known_labels(
        schema, sheet, payload.labels(), options.target, options.bad_cells
    )
    if isinstance(ids := read_ids(labelled, options.id), list):
        ids = hash_texts(ids)
    if repeated := int(np.sum(np.diff(np.sort(ids)) == 0)):
        message = (
            f"{repeated:,} rows repeat the id of an earlier one. Only an id's last row counts."
        )
        warnings.append(Notice("repeated_ids", message, options.id, repeated))
    return ids, target.values.astype(float), [*sheet.warnings, *warnings]


def _as_id(cell: Cell, name: str) -> str:
    if type(cell) is int:
        return str(cell)
    if isinstance(cell, list | dict):
        raise BadInput("nested_cell", f"`id` column {quote(name)} holds a list or an object.")
    spelled = text(cell)
    return (padded[1] or padded[2]) if (padded := _PADDED.fullmatch(spelled)) else spelled
