"""Codes that pass for fractions, such as the diagnoses 250.1 and 250.10."""

import numpy as np

from app.tables.cells.spelling import has_padded_fractions
from app.tables.column import RawColumn, sample_rows
from core.studying.ids import tells_apart
from core.table import Array, Target

_LEAST_SHARE = 0.1  # of what the number leaves unexplained


def are_codes(column: RawColumn, values: Array, target: Target) -> bool:
    """Whether a number's spellings differ in their target, as a price's 2.5 and 2.50 do not."""
    some = values[sample_rows(len(values))]
    if column.cells.native or not np.nansum(some % 1) or 2 * len(np.unique(some)) > len(some):
        return False
    if not has_padded_fractions(column.sample.distinct.cells):
        return False
    return tells_apart(column.distinct.codes, values, target) > _LEAST_SHARE
