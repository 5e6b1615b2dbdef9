"""The column that multiplies the expected amount, such as years insured."""

from dataclasses import replace

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import quote
from app.tables.column import RawColumn
from app.tables.infer_types import infer
from app.tables.kinds import check_exposures
from app.tables.schema import Feature
from core.table import Array, Target


def read_exposure(column: RawColumn, target: Target) -> tuple[Feature, Array]:
    if target.classes:
        detail = "`exposure` is for amounts, and the target has classes. Set `task` to regression."
        raise BadInput("conflicting_options", detail, column=column.name)
    feature, values = infer(column if column.gaps else column.without([]), "number")
    values = np.full(len(target.values), np.nan) if values is None else values
    check_exposures(column, values)
    if not values.any():
        detail = f"`exposure` column {quote(column.name)} is 0 in every row."
        raise BadInput("invalid_exposure", detail, column=column.name)
    if count := int(np.count_nonzero(values == 0)):
        message = f"is 0 in {count:,} rows, which tell nothing of the rate and are not learnt"
        column.warn("zero_exposure", message, count=count)
    return replace(feature, exposure=True), values
